//! Reads a sweep's results.

use crate::{Engine, Error, Result};
use futures_util::{Stream, stream};
use lab::compile::{compile_command, link_command};
use model::build::{Build, Support};
use model::explanation::Explanation;
use model::job::{Commands, FORMAT_VERSION, Job, Kind, Summary, Sweep, SweepInfo};
use model::row::{Filter, Row};
use model::study::Study;
use std::sync::Arc;
use store::Store;

/// Rows held in memory at a time.
const PAGE: usize = 1000;

/// A sweep's summary, and the way to its rows.
pub struct Results {
    pub summary: Summary,
    pub sweep: Arc<Sweep>,
    store: Store,
}

pub enum Product {
    Sweep(Box<Results>),
    Explanation(Box<Explanation>),
    Study(Box<Study>),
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

    /// What a job has made so far. Only a sweep has anything before it is done.
    pub async fn product(&self, job: &Job) -> Result<Option<Product>> {
        Ok(match job.kind {
            Kind::Sweep => Some(Product::Sweep(self.results(&job.id).await?.into())),
            Kind::Explain => self.store.result(job.key, None).await?.map(Product::Explanation),
            Kind::Study => self.store.result(job.key, None).await?.map(Product::Study),
        })
    }

    pub async fn results(&self, id: &str) -> Result<Results> {
        let (job, sweep) = self.sweep(id).await?;
        let (hosts, conclusions) =
            (self.store.hosts(job.key).await?, self.conclusions(&job, &sweep).await?);
        let info = SweepInfo {
            job,
            seed: sweep.seed().0,
            spec: sweep.spec.clone(),
            generator_source: sweep.generator_source.clone(),
            params: sweep.params.clone(),
            swept: sweep.swept.clone(),
            varied: sweep.varied.clone(),
            compilers: sweep.compilers.clone(),
            builds: sweep.builds.iter().map(|build| commands(&sweep, build)).collect(),
            coalmine_version: sweep.harness.coalmine_version.clone(),
            harness_digest: sweep.harness.digest.clone(),
        };
        let summary = Summary { format_version: FORMAT_VERSION, sweep: info, hosts, conclusions };
        Ok(Results { summary, sweep: Arc::new(sweep), store: self.store.clone() })
    }
}

impl Results {
    /// All matching rows, a page at a time. No connection is held between pages, so a slow reader
    /// blocks nothing.
    pub fn rows(&self, filter: Filter) -> impl Stream<Item = Result<Vec<Row>>> + Send + use<> {
        let source =
            Arc::new((self.store.clone(), self.summary.sweep.job.key, self.sweep.clone(), filter));
        stream::try_unfold(Some(0), move |from: Option<u32>| {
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
}

pub(crate) fn commands(sweep: &Sweep, build: &Build) -> Commands {
    let (compiler, recipe) = (&sweep.compilers[build.compiler], build.recipe());
    let objects = ["runner.o", "padding.o", "unit.o"].map(String::from);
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
            shell_words::join(compile_command(compiler, &recipe.cflags, "unit.c", "unit.o"))
        }),
        link: recipe
            .map(|recipe| shell_words::join(link_command(compiler, recipe, &objects, "variants"))),
    }
}
