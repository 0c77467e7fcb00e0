//! Sets two stored sweeps side by side.

use crate::{Engine, Result, Results, blocking};
use analysis::compare::Matching;
use futures_util::TryStreamExt;
use model::input::InputError;

use model::limits;
use model::sweep::comparison::Comparison;
use model::sweep::filter::Filter;
use model::sweep::row::Row;
use model::units::count;

impl Engine {
    pub async fn compare(&self, a: &str, b: &str) -> Result<Comparison> {
        let a = self.side("a", a).await?;
        let b = self.side("b", b).await?;
        let differences =
            analysis::compare::differences(&a.summary.sweep.spec, &b.summary.sweep.spec);
        let mut matching = Matching::new([a.summary.clone(), b.summary.clone()]);
        for_each_row(&a, |row| matching.add_of_a(row)).await?;
        for_each_row(&b, |row| matching.add_of_b(row)).await?;
        let found = blocking(move || analysis::compare::compare(matching)).await;
        if found.results.is_empty() {
            let why = if differences.is_empty() {
                "Rows match by point, profile and level, and by compiler unless each sweep has just one.".to_owned()
            } else {
                differences.join(" ")
            };
            let message = format!(
                "sweeps {} (A) and {} (B) have no row in common. {why}",
                found.a.id, found.b.id
            );
            return Err(InputError::field("b", message).into());
        }
        Ok(found)
    }

    async fn side(&self, field: &str, id: &str) -> Result<Results> {
        let (job, _) = self.sweep(id).await?;
        if job.variants > limits::COMPARED {
            let message = format!(
                "sweep {} has {} variants, and the limit for a comparison is {}",
                job.id,
                count(job.variants),
                count(limits::COMPARED)
            );
            return Err(InputError::field(field, message).into());
        }
        self.results_to_share(id).await
    }
}

async fn for_each_row(results: &Results, mut take: impl FnMut(&Row)) -> Result<()> {
    let mut pages = std::pin::pin!(results.rows_from(Filter::default(), 0));
    while let Some(rows) = pages.try_next().await? {
        rows.iter().for_each(&mut take);
    }
    Ok(())
}
