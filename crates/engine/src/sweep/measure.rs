//! The one loop: it takes any sweep through any executor, from its start or from where it stopped.

use crate::executor::slurm::Cluster;
use crate::executor::{Arrival, ChunkRequest, Ending, Executor};
use crate::pace::Reporter;
use crate::run::{Run, Shortfall, WorkResult};
use crate::subject::{self, Chunks, Context, Stored};
use crate::sweep::plan;
use crate::threads::wait;
use crate::{Error, Result};
use model::sweep::Sweep;

pub fn measure(sweep: Sweep, run: &Run) -> WorkResult {
    let key = run.job.key;

    let mut executor: Box<dyn Executor> = match &sweep.slurm {
        Some(settings) => {
            Box::new(Cluster::new(settings, &run.job.id, wait(run.store().hosts(key))?.pop()))
        }
        None => (run.engine.executor)(),
    };
    let outcome = store_every_chunk(run, sweep, &mut *executor)
        .and_then(|sweep| run.engine.conclude(run.claim.writer(), &run.job, &sweep));
    executor.close(match &outcome {
        Ok(_) => Ending::Done,
        Err(Error::Refused(_)) => Ending::GivenUp,
        Err(_) if wait(run.store().is_cancel_requested(key)).unwrap_or(false) => Ending::GivenUp,
        Err(_) => Ending::Paused,
    });
    outcome.map(|conclusions| Shortfall::of_sweep(&conclusions))
}

/// Gives the sweep as its chunks have completed it.
fn store_every_chunk(run: &Run, mut sweep: Sweep, executor: &mut dyn Executor) -> Result<Sweep> {
    let Run { job, claim, cancel, reporter, .. } = run;
    let store = run.store();
    let stored = Stored {
        numbers: wait(store.chunks(job.key))?.into_iter().map(|(number, _)| number).collect(),
        passes: wait(store.passes(job.key))?,
    };
    let mut chunks = subject::chunks(&sweep, stored)?;
    let mut forecast =
        Forecast { planned_seconds: plan::expected_seconds(&sweep), reported_seconds: None };
    forecast.revise(&*chunks, &sweep, reporter);
    while !chunks.wanted().is_empty() {
        let arrival = executor.next(ChunkRequest {
            chunks: &*chunks,
            context: Context {
                sweep: &sweep,
                id: &job.id,
                database: store.path(),
                cancel,
                progress: &reporter.of_lab(|part| chunks.share(&sweep, part)),
            },
            notice: &|text| reporter.notice(text),
        })?;
        match arrival {
            Arrival::Chunk { number, host, measured, more_follow } => {
                let chunk = chunks.accept(&mut sweep, number, *host, measured, more_follow)?;
                wait(store.add_chunk(claim, &chunk))?;
                if let Some(text) = chunks.take_news() {
                    reporter.notice(text);
                }
                forecast.revise(&*chunks, &sweep, reporter);
                reporter.progress(chunks.share(&sweep, 0.0));
            }
            Arrival::Toolchain { compilers, builds } => {
                sweep = Sweep { compilers: compilers.into(), builds, ..sweep };
                wait(store.set_sweep(claim, &sweep))?;
            }
            Arrival::Note(text) if sweep.notes.contains(&text) => {}
            Arrival::Note(text) => {
                sweep.notes.push(text.clone());
                wait(store.set_sweep(claim, &sweep))?;
                reporter.notice(text);
            }
        }
    }
    Ok(sweep)
}

/// How long the whole sweep is expected to take.
struct Forecast {
    planned_seconds: f64,
    reported_seconds: Option<f64>,
}

impl Forecast {
    /// Tells the reporter only of a change, since it then discards the pace that it has measured.
    fn revise(&mut self, chunks: &dyn Chunks, sweep: &Sweep, reporter: &Reporter) {
        let seconds = chunks.revised_seconds(sweep).unwrap_or(self.planned_seconds);
        if self.reported_seconds.replace(seconds) != Some(seconds) {
            reporter.expect(seconds, chunks.share(sweep, 0.0));
        }
    }
}
