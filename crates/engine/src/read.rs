//! Reads a sweep's results.

use crate::{Engine, Error, Examination, Result};
use futures_util::TryStreamExt;
use futures_util::{Stream, stream};
use lab::compile::{compile_command, link_command};
use model::attribution::Attribution;
use model::build::{Build, Support};
use model::explanation::{Explanation, Question};
use model::generator::Generator;
use model::job::{Commands, FORMAT_VERSION, Job, Kind, Summary, Sweep, SweepInfo};
use model::param::Point;
use model::protection::{audit::Audit, detection::Detection, entropy::Entropy, odds::Odds};
use model::row::{Filter, Order, Plotted, Row};
use model::spec::Spec;
use model::split::{Division, Split};
use model::study::{Design, Study};
use model::variant::Samples;
use serde::Serialize;
use std::sync::Arc;
use store::Store;
use utoipa::ToSchema;

/// Rows held in memory at a time.
const PAGE: usize = 500;

/// A sweep's summary, and the way to its rows.
pub struct Results {
    pub summary: Summary,
    pub sweep: Arc<Sweep>,
    store: Store,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[schema(as = JobResult)]
pub enum Product {
    #[serde(skip)]
    Sweep(Box<Results>),
    Explanation(Box<Explanation>),
    Study(Box<Study>),
    Attribution(Box<Attribution>),
    Split(Box<Split>),
    Audit(Box<Audit>),
    Detection(Box<Detection>),
    Entropy(Box<Entropy>),
    Odds(Box<Odds>),
}

impl Engine {
    pub async fn sweep(&self, id: &str) -> Result<(Job, Sweep)> {
        let job = self.job(id).await?;
        if job.kind != Kind::Sweep {
            return Err(Error::NotFound { kind: "sweep", id: id.to_owned() });
        }
        let sweep = self.store.input(job.key).await?;
        Ok((job, sweep))
    }

    /// What a job builds and runs, as a spec, for deciding who may ask for that.
    pub async fn spec_of(&self, job: &Job) -> Result<Spec> {
        Ok(match job.kind {
            Kind::Sweep => self.store.input::<Sweep>(job.key).await?.spec,
            Kind::Explain => self.store.input::<Question>(job.key).await?.sweep.spec,
            Kind::Split => self.store.input::<Division>(job.key).await?.spec,
            Kind::Audit | Kind::Detect | Kind::Entropy | Kind::Odds => {
                self.store.input::<Examination>(job.key).await?.spec()
            }
            Kind::Study => Spec {
                compilers: self.store.input::<Design>(job.key).await?.compilers,
                ..Spec::default()
            },
        })
    }

    /// What a job has made so far. Only a sweep has anything before it is done.
    pub async fn product(&self, job: &Job) -> Result<Option<Product>> {
        Ok(match job.kind {
            Kind::Sweep => Some(Product::Sweep(self.results(&job.id).await?.into())),
            Kind::Split => self.store.result(job.key, None).await?.map(Product::Split),
            Kind::Explain if self.spec_of(job).await?.program.is_some() => {
                self.store.result(job.key, None).await?.map(Product::Attribution)
            }
            Kind::Explain => self.store.result(job.key, None).await?.map(Product::Explanation),
            Kind::Study => self.store.result(job.key, None).await?.map(Product::Study),
            Kind::Audit => self.store.result(job.key, None).await?.map(Product::Audit),
            Kind::Detect => self.store.result(job.key, None).await?.map(Product::Detection),
            Kind::Entropy => self.store.result(job.key, None).await?.map(Product::Entropy),
            Kind::Odds => self.store.result(job.key, None).await?.map(Product::Odds),
        })
    }

    /// The same, for those who cannot do without it.
    pub async fn finished_product(&self, job: &Job) -> Result<Product> {
        let reason = job.error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
        let refusal = || {
            Error::Refused(format!(
                "{} {} is {}{reason}, and has no result yet",
                job.kind, job.id, job.state
            ))
        };
        self.product(job).await?.ok_or_else(refusal)
    }

    pub async fn results(&self, id: &str) -> Result<Results> {
        let (job, sweep) = self.sweep(id).await?;
        let hosts = self.store.hosts(job.key).await?;
        let conclusions = self.conclusions(&job, &sweep).await?;
        let summary = Summary {
            format_version: FORMAT_VERSION,
            sweep: describe(job, &sweep),
            hosts,
            conclusions,
        };
        Ok(Results { summary, sweep: Arc::new(sweep), store: self.store.clone() })
    }

    pub async fn variant(&self, id: &str, variant: &str) -> Result<Detail> {
        let (job, sweep) = self.sweep(id).await?;
        let missing = || Error::NotFound { kind: "variant", id: variant.to_owned() };
        let number = variant.parse().map_err(|_| missing())?;
        let filter = Filter { variant: Some(number), ..Filter::default() };
        let row = self
            .store
            .rows(job.key, &sweep, &filter, number, 1)
            .await?
            .pop()
            .ok_or_else(missing)?;
        let (point, build) = sweep.locate(number);
        let samples = async |build: usize| -> Result<Option<Samples>> {
            let stored = self.store.variants(job.key, &sweep, build, point..point + 1).await?;
            Ok(stored.first().and_then(|stored| stored.variant.samples().cloned()))
        };
        let generator = sweep
            .check_may_run()
            .and_then(|()| Generator::parse(&sweep.generator, &sweep.generator_source));
        Ok(Detail {
            source: generator
                .and_then(|generator| generator.render(&row.params, "subject"))
                .ok()
                .filter(|_| sweep.spec.program.is_none())
                .map(|rendered| rendered.body),

            commands: commands(&sweep, &sweep.builds[build]),
            samples: samples(build).await?,
            baseline_samples: samples(sweep.builds[build].baseline).await?,
            row,
        })
    }
}

/// A row, with what lies behind it.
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

pub fn describe(job: Job, sweep: &Sweep) -> SweepInfo {
    SweepInfo {
        job,
        seed: sweep.seed().0,
        spec: sweep.spec.clone(),
        generator_source: sweep.generator_source.clone(),
        params: sweep.params.clone(),
        numeric: sweep.numeric.clone(),
        swept: sweep.swept.clone(),
        varied: sweep.varied.clone(),
        compilers: sweep.compilers.clone(),
        builds: sweep.builds.iter().map(|build| commands(sweep, build)).collect(),
        coalmine_version: sweep.harness.coalmine_version.clone(),
        harness_digest: sweep.harness.digest.clone(),
        source_digest: sweep.snapshot.clone(),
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
        let last = rows.last().filter(|_| has_more).map(|row| row.id.clone());
        Ok((rows, last))
    }

    /// All matching rows from the variant numbered `from`, a page at a time. No connection is held
    /// between pages, so a slow reader blocks nothing.
    pub fn rows_from(
        &self,
        filter: Filter,
        from: u32,
    ) -> impl Stream<Item = Result<Vec<Row>>> + Send + use<> {
        let source =
            Arc::new((self.store.clone(), self.summary.sweep.job.key, self.sweep.clone(), filter));
        stream::try_unfold(Some(from), move |from: Option<u32>| {
            let source = source.clone();
            async move {
                let ((store, key, sweep, filter), Some(from)) = (&*source, from) else {
                    return Ok(None);
                };
                let rows = store.rows(*key, sweep, filter, from, PAGE).await?;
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
        order: Order,
        skip: u32,
        limit: u32,
    ) -> Result<(Vec<Row>, u32)> {
        Ok(self
            .store
            .sorted_rows(self.summary.sweep.job.key, &self.sweep, filter, order, skip, limit)
            .await?)
    }

    /// Shows each matching point to `each`, with its number.
    pub(crate) async fn each_point(
        &self,
        filter: &Filter,
        each: impl FnMut(u32, Point),
    ) -> Result<()> {
        Ok(self.store.each_point(self.summary.sweep.job.key, filter, each).await?)
    }

    /// Shows `each` what a chart needs of the rows that match, whatever their points.
    pub(crate) async fn each_plotted(
        &self,
        filter: &Filter,
        in_ns: bool,
        each: impl FnMut(Plotted),
    ) -> Result<()> {
        Ok(self
            .store
            .each_plotted(self.summary.sweep.job.key, &self.sweep, filter, in_ns, each)
            .await?)
    }
}

pub(crate) fn commands(sweep: &Sweep, build: &Build) -> Commands {
    let compiler = &sweep.compilers[build.compiler];
    let recipe = build.recipe();
    let objects = ["runner.o", "padding.o", "unit.o"].map(String::from);
    // The wrapper adds a program's flags to whatever its build asks for.
    let after_own =
        |flags: String| format!("{} \"$@\" {flags}", shell_words::join(&compiler.command));
    let is_program = sweep.spec.program.is_some();
    Commands {
        compiler: compiler.name.clone(),
        opt: build.opt,
        profile: build.profile.clone(),
        baseline: sweep.builds[build.baseline].profile.clone(),
        unsupported: match &build.support {
            Support::Unsupported(reason) => Some(reason.clone()),
            Support::Supported(_) => None,
        },
        compile: recipe.map(|recipe| {
            if is_program {
                return after_own(shell_words::join(&recipe.cflags));
            }
            shell_words::join(compile_command(compiler, &recipe.cflags, "unit.c", "unit.o"))
        }),
        link: recipe.map(|recipe| match is_program {
            true => after_own(recipe.flags()),
            false => shell_words::join(link_command(compiler, recipe, &objects, "variants")),
        }),
    }
}
