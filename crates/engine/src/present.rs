//! Feeds stored results to their charts, reports and texts.

use crate::{Product, Result, Results};
use model::job::{Job, Labelled};
use model::row::Filter;
use report::article::Article;
use report::chart::{Drawing, Gathering, Plot, Stack, Theme, View};
use report::{Format, html};

impl Results {
    pub fn is_program(&self) -> bool {
        self.sweep.spec.program.is_some()
    }

    /// Whether it is drawn as a forest plot: a program's sweep, or one whose points are a list of
    /// names that no curve joins.
    pub fn is_forest(&self) -> bool {
        self.is_program() || self.sweep.curve_points == 1 && (7..=100).contains(&self.sweep.points)
    }

    /// The curves of a generator's sweep.
    pub async fn plot(&self, view: View, filter: &Filter) -> Result<Plot> {
        let in_ns = view.in_ns;
        let mut gathering = Gathering::new(&self.summary, &self.sweep, view)?;
        self.each_point(filter, |number, point| gathering.place(number, &point)).await?;
        self.each_plotted(filter, in_ns, |row| gathering.add(row)).await?;
        Ok(gathering.finish())
    }

    /// The chart of any sweep, as one picture.
    pub async fn drawing(&self, view: View, filter: &Filter) -> Result<Box<dyn Drawing + Send>> {
        Ok(match self.is_forest() {
            true => Box::new(Stack::new(
                report::program::charts(
                    &self.summary,
                    &self.all_rows(filter.clone()).await?,
                    &view,
                ),
                view.theme,
            )),
            false => Box::new(self.plot(view, filter).await?),
        })
    }
}

impl Product {
    /// What is laid out as an article, and not by a template of its own.
    fn article(&self, theme: Theme) -> Option<Article> {
        match self {
            Self::Attribution(found) => Some(report::attribution::article(found, theme)),
            Self::Split(split) => Some(report::split::article(split, theme)),
            Self::Audit(found) => Some(report::audit::article(found, theme)),
            Self::Detection(found) => Some(report::detection::article(found, theme)),
            Self::Entropy(found) => Some(report::entropy::article(found, theme)),
            Self::Odds(found) => Some(report::odds::article(found, theme)),
            Self::Sweep(_) | Self::Explanation(_) | Self::Study(_) => None,
        }
    }

    /// One HTML file that needs no other.
    pub async fn report(&self) -> Result<String> {
        Ok(match self {
            Self::Sweep(results) if results.is_forest() => {
                html::program(&results.summary, &results.all_rows(Filter::default()).await?)
            }
            Self::Sweep(results) => html::sweep(
                &results.summary,
                &results.plot(View::default(), &Filter::default()).await?,
            ),
            Self::Explanation(explanation) => html::explanation(explanation),
            Self::Study(study) => html::study(study),
            other => html::article(&other.article(Theme::Light).expect("the rest are articles")),
        }?)
    }

    /// The body of its page. A sweep's page is made of more than that.
    pub fn part(&self) -> Result<String> {
        Ok(match self {
            Self::Explanation(explanation) => html::explanation_part(explanation),
            Self::Study(study) => html::study_part(study),
            other => {
                other.article(Theme::Light).as_ref().map_or(Ok(String::new()), html::article_part)
            }
        }?)
    }

    pub async fn drawing(&self, view: View, filter: &Filter) -> Result<Box<dyn Drawing + Send>> {
        Ok(match self {
            Self::Sweep(results) => {
                filter.check(&results.sweep)?;
                results.drawing(view, filter).await?
            }
            Self::Explanation(explanation) => {
                Box::new(report::explanation::figure(explanation, view.theme))
            }
            Self::Study(study) => Box::new(report::study::figure(&study.hypotheses, view.theme)),
            Self::Detection(found) => Box::new(Stack::new(
                report::detection::picture(found, view.theme).into_charts(),
                view.theme,
            )),
            other => Box::new(Stack::new(
                other.article(view.theme).map(Article::into_charts).unwrap_or_default(),
                view.theme,
            )),
        })
    }

    /// The result of any job but a sweep, whose rows are streamed.
    pub fn text(&self, job: &Job, format: Format, is_whole: bool) -> String {
        match self {
            _ if format == Format::Json => {
                serde_json::to_string_pretty(&Labelled::new(job, self)).expect("a result is JSON")
                    + "\n"
            }
            Self::Detection(found) if format == Format::Csv => {
                report::detection::cells(found).render(format)
            }
            Self::Explanation(found) => report::explanation::text(found, format, is_whole),
            Self::Study(found) => report::study::text(found, format),
            other => other
                .article(Theme::Light)
                .map(|article| article.text(format, is_whole))
                .unwrap_or_default(),
        }
    }
}
