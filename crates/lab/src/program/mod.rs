//! Builds and times real programs. A sweep's first chunk is its survey, and each later one a pass.

mod copy;
pub mod count;
mod figures;
mod invocation;
mod pass;
mod relink;
mod run;
mod shell;
pub mod snapshot;
mod survey;
mod verify;
mod watch;
pub mod wrapper;

pub use pass::pass;
pub use survey::{Surveyed, survey};

use crate::chunk::Progress;
use crate::lock::MachineLock;
use crate::process::Cancel;
use crate::workshop::Workshop;
use crate::{Result, cores};
use copy::{Blueprint, Copy};
use model::job::{Harness, Sweep};
use model::program::Program;
use model::program::runs::Failure;
use model::variant::Status;
use shell::Shell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Raise this with any change to building, placing or timing that could move a result.
const METHOD_VERSION: u32 = 1;

pub fn harness() -> Harness {
    crate::unit::harness_of(METHOD_VERSION, shell::STOPWATCH.sources)
}

/// A sweep of a program, as the lab needs it.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub sweep: &'a Sweep,
    /// Tells this sweep from any other that uses the same cached builds.
    pub owner: &'a str,
    /// The database, which is left out of the copy should it lie in the source.
    pub database: &'a Path,
}

/// What a variant gave, or how it failed.
type Tried<T> = std::result::Result<T, Failure>;

/// The machine, held for one chunk. The lock also keeps others out of the cache.
struct Session<'a> {
    task: Task<'a>,
    program: &'a Program,
    snapshot: String,
    shell: Shell,
    _machine: MachineLock,
}

impl<'a> Session<'a> {
    fn open(task: Task<'a>, cancel: &Cancel, progress: &dyn Fn(Progress)) -> Result<Self> {
        let machine = MachineLock::take(cancel, || progress(Progress::Waiting))?;
        progress(Progress::Working(0.0));
        let program = task.sweep.spec.program.as_ref().expect("the sweep of a program");
        let workshop = Workshop::new(cancel)?;
        // A program without a source starts from an empty folder, as the workshop still is.
        let source = program.source.as_deref().map_or(workshop.folder(), Path::new);
        let snapshot =
            snapshot::take(source, task.database, task.sweep.snapshot.as_deref(), cancel)?;
        let shell = Shell::new(workshop)?;
        Ok(Self { task, program, snapshot, shell, _machine: machine })
    }

    fn blueprint(&self, build: usize) -> Tried<Blueprint<'_>> {
        let sweep = self.task.sweep;
        let build = &self.task.sweep.builds[build];
        match &build.support {
            model::build::Support::Unsupported(reason) => {
                Err(Failure::new(Status::Unsupported, reason))
            }
            model::build::Support::Supported(recipe) => Ok(Blueprint {
                snapshot: &self.snapshot,
                program: self.program,
                compiler: &sweep.compilers[build.compiler],
                recipe,
                counts_calls: false,
            }),
        }
    }

    /// A built and set-up copy for each of some builds. Those with the same flags share one.
    fn copies(&self, builds: &[usize], progress: &dyn Fn(f64)) -> Result<Vec<Tried<Arc<Copy>>>> {
        let blueprints: Vec<_> = builds.iter().map(|&build| self.blueprint(build)).collect();
        let mut distinct: Vec<&Blueprint<'_>> = blueprints.iter().flatten().collect();
        distinct.sort_by_cached_key(|blueprint| blueprint.key());
        distinct.dedup_by_key(|blueprint| blueprint.key());
        let shell = &self.shell;
        let owner = self.task.owner;
        let done = AtomicUsize::new(0);
        let open = |blueprint: &&Blueprint<'_>| {
            let copy = Copy::open(blueprint, owner, shell);
            done.fetch_add(1, Ordering::Relaxed);
            copy.map(|copy| copy.map(Arc::new))
        };
        let opened = std::thread::scope(|scope| {
            let (finished, news) = std::sync::mpsc::channel();
            let distinct = &distinct;
            let open = &open;
            scope.spawn(move || finished.send(cores::map(distinct, open)));
            loop {
                match news.recv_timeout(5 * crate::process::ATTENTION) {
                    Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {
                        progress(done.load(Ordering::Relaxed) as f64 / distinct.len() as f64)
                    }
                    opened => break opened.expect("no builder panics"),
                }
            }
        });
        let opened = opened.into_iter().collect::<Result<Vec<_>>>()?;
        let copy = |blueprint: &Tried<Blueprint<'_>>| {
            let key = blueprint.as_ref().map_err(Failure::clone)?.key();
            opened[distinct.iter().position(|other| other.key() == key).expect("listed above")]
                .clone()
        };
        Ok(blueprints.iter().map(copy).collect())
    }
}
