//! Feeds stored results to their charts and reports.

use crate::{Product, Result, Results};
use model::row::Filter;
use report::chart::{Gathering, Plot, View};
use report::html;

impl Results {
    pub async fn plot(&self, view: View, filter: &Filter) -> Result<Plot> {
        let (in_ns, mut gathering) =
            (view.in_ns, Gathering::new(&self.summary, &self.sweep, view)?);
        self.each_point(filter, |number, point| gathering.place(number, &point)).await?;
        self.each_plotted(filter, in_ns, |row| gathering.add(row)).await?;
        Ok(gathering.finish())
    }
}

impl Product {
    /// One HTML file that needs no other.
    pub async fn report(&self) -> Result<String> {
        Ok(match self {
            Self::Sweep(results) => html::sweep(
                &results.summary,
                &results.plot(View::default(), &Filter::default()).await?,
            ),
            Self::Explanation(explanation) => html::explanation(explanation),
            Self::Study(study) => html::study(study),
        }?)
    }

    /// The body of its page. A sweep's page is made of more than that.
    pub fn part(&self) -> Result<String> {
        Ok(match self {
            Self::Sweep(_) => Ok(String::new()),
            Self::Explanation(explanation) => html::explanation_part(explanation),
            Self::Study(study) => html::study_part(study),
        }?)
    }
}
