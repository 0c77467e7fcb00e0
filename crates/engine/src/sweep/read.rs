//! Reads a sweep's results.

use crate::sweep::plan::commands;
use crate::sweep::privacy;
use crate::{Engine, Error, Result, blocking};
use futures_util::{Stream, TryStreamExt, stream};
use model::ids::BuildId;
use model::jobs::sweep::{Commands, Summary, SweepInfo};
use model::jobs::{FORMAT_VERSION, Job};
use model::subject::param::Point;
use model::sweep::Sweep;
use model::sweep::filter::{Filter, SortOrder};
use model::sweep::redact::Redactor;
use model::sweep::row::Row;
use model::sweep::source::SourcesJson;
use model::sweep::variant::Samples;
use serde::Serialize;
use std::sync::Arc;
use store::Store;
use utoipa::ToSchema;

/// Rows held in memory at a time.
const PAGE: usize = 500;

/// A sweep's summary, and the way to its rows.
#[derive(Clone)]
pub struct Results {
    pub summary: Summary,
    /// As it is stored, which is how filters name its parts.
    pub sweep: Arc<Sweep>,
    pub(super) store: Store,
    /// The summary and every row go through this.
    pub(super) redactor: Redactor,
}

impl Engine {
    pub async fn results(&self, id: &str) -> Result<Results> {
        self.redacted_results(id, privacy::for_showing).await
    }

    /// The same for an export, in which the user's home folder is `~`.
    pub async fn results_to_share(&self, id: &str) -> Result<Results> {
        self.redacted_results(id, privacy::for_sharing).await
    }

    async fn redacted_results(
        &self,
        id: &str,
        redactor: fn(&Sweep) -> Redactor,
    ) -> Result<Results> {
        let (job, sweep) = self.sweep(id).await?;
        let key = job.key;
        let hosts = self.store.hosts(key).await?;
        let engine = self.clone();
        blocking(move || {
            let conclusions = engine.conclusions(&job, &sweep)?;
            let summary = Summary {
                format_version: FORMAT_VERSION,
                sweep: describe(job, &sweep),
                hosts,
                gate: None,
                conclusions,
            };
            let redactor = redactor(&sweep);
            let mut summary = redactor.value(summary).map_err(store::Error::from)?;
            summary.sweep.job.key = key;
            Ok(Results { summary, sweep: Arc::new(sweep), store: engine.store, redactor })
        })
        .await
    }

    pub async fn variant(&self, id: &str, variant: &str) -> Result<Detail> {
        let (job, sweep) = self.sweep(id).await?;

        let number = variant.parse().map_err(|_| no_such_variant(variant))?;
        let filter = Filter { variant: Some(number), ..Filter::default() };
        let mut row = self
            .store
            .rows(job.key, &sweep, &filter, number, 1)
            .await?
            .pop()
            .ok_or_else(|| no_such_variant(variant))?;
        privacy::for_showing(&sweep).row(&mut row);
        let (point, build) = sweep.locate(number);
        let baseline = sweep.builds[build].baseline;
        Ok(Detail {
            source: source_at(&sweep, &row.params),
            commands: commands(&sweep, &sweep.builds[build]),
            samples: self.samples(&job, &sweep, build, point).await?,
            baseline_samples: self.samples(&job, &sweep, baseline, point).await?,
            row,
        })
    }

    async fn samples(
        &self,
        job: &Job,
        sweep: &Sweep,
        build: BuildId,
        point: u32,
    ) -> Result<Option<Samples>> {
        let stored = self.store.variants(job.key, sweep, build, point..point + 1).await?;
        Ok(stored.first().and_then(|stored| stored.variant.samples().cloned()))
    }
}

fn no_such_variant(id: &str) -> Error {
    Error::NotFound { kind: "variant", id: id.to_owned() }
}

/// A row, with its source, commands and samples.
#[derive(Serialize, ToSchema)]
#[schema(as = Variant)]
pub struct Detail {
    #[serde(flatten)]
    pub row: Row,
    /// The generator's C at this point.
    pub source: Option<String>,
    pub commands: Commands,
    pub samples: Option<Samples>,
    pub baseline_samples: Option<Samples>,
}

/// A generator's C at a point.
fn source_at(sweep: &Sweep, point: &Point) -> Option<String> {
    // A template is code too, so an imported one is not rendered.
    sweep.check_may_run().ok()?;
    let generator = sweep.generator()?.parse().ok()?;
    Some(generator.render(point, "subject").ok()?.body)
}

pub fn describe(job: Job, sweep: &Sweep) -> SweepInfo {
    let SourcesJson { snapshot, sources } = sweep.sources().to_vec().into();
    SweepInfo {
        job,
        seed: sweep.seed().0,
        spec: sweep.spec.clone(),
        generator_source: sweep
            .generator()
            .map(|generator| generator.source.clone())
            .unwrap_or_default(),
        params: sweep.params.clone(),
        numeric: sweep.numeric.clone(),
        swept: sweep.swept().cloned(),
        varied: sweep.varied().to_vec(),
        compilers: sweep.listed_compilers(),
        builds: sweep.builds.iter().map(|build| commands(sweep, build)).collect(),
        coalmine_version: sweep.harness.coalmine_version.clone(),
        harness_digest: sweep.harness.digest.clone(),
        source_digest: snapshot,
        sources,
        revision: sweep.revision().cloned(),
        measured_seconds: sweep.survey().map(|survey| survey.schedule.spent_seconds),
        imported: sweep.imported,
    }
}

impl Results {
    /// Up to `limit` rows from the variant numbered `from`, and the id of the last if more follow.
    pub async fn page(
        &self,
        filter: &Filter,
        from: u32,
        limit: usize,
    ) -> Result<(Vec<Row>, Option<String>)> {
        let mut rows = self
            .store
            .rows(self.summary.sweep.job.key, &self.sweep, filter, from, limit + 1)
            .await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        for row in &mut rows {
            self.redactor.row(row);
        }
        let last = if has_more { rows.last().map(|row| row.id.clone()) } else { None };
        Ok((rows, last))
    }

    /// All matching rows from the variant numbered `from`, a page at a time. No connection is held
    /// between pages, so a slow reader blocks nothing.
    pub fn rows_from(
        &self,
        filter: Filter,
        from: u32,
    ) -> impl Stream<Item = Result<Vec<Row>>> + Send + use<> {
        let source = Arc::new((
            self.store.clone(),
            self.summary.sweep.job.key,
            self.sweep.clone(),
            filter,
            self.redactor.clone(),
        ));
        stream::try_unfold(Some(from), move |from: Option<u32>| {
            let source = source.clone();
            async move {
                let (store, key, sweep, filter, redactor) = &*source;
                let Some(from) = from else {
                    return Ok(None);
                };
                let mut rows = store.rows(*key, sweep, filter, from, PAGE).await?;
                for row in &mut rows {
                    redactor.row(row);
                }
                let next = rows.get(PAGE - 1).and_then(Row::number).map(|last| last + 1);
                Ok(Some((rows, next)))
            }
        })
    }

    /// For sweeps that are known to be small, as a program's is.
    pub async fn all_rows(&self, filter: Filter) -> Result<Vec<Row>> {
        self.rows_from(filter, 0).try_concat().await
    }

    /// Up to `limit` matching rows after the first `skip` in some order, and how many match in all.
    pub async fn sorted(
        &self,
        filter: &Filter,
        order: SortOrder,
        skip: u32,
        limit: u32,
    ) -> Result<(Vec<Row>, u32)> {
        let key = self.summary.sweep.job.key;
        let (mut rows, count) =
            self.store.sorted_rows(key, &self.sweep, filter, order, skip, limit).await?;
        for row in &mut rows {
            self.redactor.row(row);
        }
        Ok((rows, count))
    }
}
