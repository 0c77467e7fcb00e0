//! Holds the lease of one chunk of a program's sweep, and opens its builds.

use crate::os::cache_lock::CacheLock;
use crate::os::lease::Lease;
use crate::os::process::Cancel;
use crate::os::{cache, cores};
use crate::program::build::build_mode::BuildMode;
use crate::program::build::copy::{BuildPlan, BuiltCopy, Changes};
use crate::program::build::fetch::{Fetched, fetch};
use crate::program::build::snapshot;
use crate::program::exempt;
use crate::program::shell::{Shell, Tried};
use crate::{Error, Progress, Result};
use model::ids::BuildId;
use model::subject::program::Program;
use model::sweep::Sweep;
use model::sweep::build::Support;
use model::sweep::runs::Failure;
use model::sweep::source::Source;
use model::sweep::variant::Status;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A sweep of a program, as the lab needs it.
#[derive(Clone, Copy)]
pub struct ProgramSweep<'a> {
    pub sweep: &'a Sweep,
    /// Tells this sweep from any other that uses the same cached builds.
    pub owner: &'a str,
    /// The database, which is left out of the copy should it lie in the source.
    pub database: &'a Path,
}

/// One chunk's source, and its right to use the built copies of its lease's slot.
pub struct Session<'a> {
    pub task: ProgramSweep<'a>,
    pub program: &'a Program,
    /// What the program is built from.
    pub source: Source,
    /// The digest of the source's copy in the cache.
    snapshot: String,
    /// The snapshot of the revision that it is compared with.
    earlier: Option<String>,
    _copies: CacheLock,
    /// It holds the lease.
    pub shell: Shell,
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.detail)]
struct Needed(Failure);

/// For a build or a run that a job cannot do without.
pub fn required<T>(tried: Tried<T>) -> Result<T> {
    tried.map_err(|failure| Error::failed(Needed(failure)))
}

/// Copies the source into the cache. Nothing is fetched while the cache has the copy that the sweep began with.
fn take_source(task: ProgramSweep<'_>, program: &Program, shell: &Shell) -> Result<Source> {
    let recorded = task.sweep.sources().first().cloned().unwrap_or_default();
    let begun = recorded.digest.as_deref();
    if let Some(digest) = begun
        && cache::entry(digest)?.exists()
    {
        return Ok(recorded);
    }
    let fetched = fetch(program, recorded.version.as_deref(), shell)?;
    // A program without a source starts from an empty folder, as the scratch folder still is.
    let named = program.source.as_deref().map_or(shell.scratch_dir.folder(), Path::new);
    let folder = fetched.as_ref().map_or(named, |fetched| &fetched.folder);
    let digest = snapshot::take(folder, task.database, begun, &shell.scratch_dir.cancel)?;
    let mut source = Source { digest: Some(digest), ..Source::default() };
    if let Some(Fetched { version, sha256, .. }) = fetched {
        source.version = version;
        source.sha256 = Some(sha256);
    }
    Ok(source)
}

impl<'a> Session<'a> {
    pub fn open(
        task: ProgramSweep<'a>,
        cancel: &Cancel,
        progress: &dyn Fn(Progress),
    ) -> Result<Self> {
        let lease = Lease::take(cancel, || progress(Progress::Waiting))?;
        let copies = CacheLock::for_slot(lease.slot, cancel)?;
        progress(Progress::Working(0.0));
        let program = task.sweep.spec.program.single().expect("the sweep of a program");
        let mut shell = Shell::new(lease)?;
        let _sources = CacheLock::for_sources(cancel)?;
        let source = if program.is_versus() {
            // The commands of `versus` run in the user's folder itself, so nothing is copied or guarded.
            Source { digest: Some(String::new()), ..Source::default() }
        } else {
            let source = take_source(task, program, &shell)?;
            if let Some(folder) =
                program.source.as_ref().and_then(|path| fs::canonicalize(path).ok())
                && folder.is_dir()
            {
                shell.guard(&folder, task.database)?;
            }
            source
        };
        let snapshot = source.digest.clone().unwrap_or_default();
        let earlier = task
            .sweep
            .revision()
            .map(|revision| snapshot::at_revision(&snapshot, revision, cancel));
        Ok(Self {
            task,
            program,
            snapshot,
            source,
            earlier: earlier.transpose()?,
            shell,
            _copies: copies,
        })
    }

    pub fn plan(&self, build: BuildId) -> Tried<BuildPlan<'_>> {
        let sweep = self.task.sweep;
        let build = &sweep.builds[build];
        let recipe = match &build.support {
            Support::Supported(recipe) => recipe,
            Support::Unsupported(reason) => return Err(Failure::new(Status::Unsupported, reason)),
        };
        let Some(compiler) = sweep.compiler(build) else {
            return Err(Failure::new(Status::Unsupported, "the command is built already"));
        };
        let snapshot = match &self.earlier {
            Some(earlier) if build.is_earlier => earlier,
            _ => &self.snapshot,
        };
        // Exemptions are confirmed function by function.
        let mode = if recipe.exempt.is_empty() { BuildMode::Timing } else { BuildMode::Describing };
        Ok(BuildPlan {
            snapshot,
            program: self.program,
            compiler,
            recipe,
            mode,
            slot: self.shell.lease.slot,
        })
    }

    /// The plan of the same code, with debug information and the compiler's notes.
    pub fn described(&self, build: BuildId) -> Tried<BuildPlan<'_>> {
        Ok(BuildPlan { mode: BuildMode::Describing, ..self.plan(build)? })
    }

    /// All that the benchmarks ran under a build.
    pub fn binaries(&self, build: BuildId) -> Vec<String> {
        let cells = self.task.sweep.survey().into_iter().flat_map(|survey| &survey.cells[build]);
        let all: std::collections::BTreeSet<_> = cells.flat_map(|cell| &cell.binaries).collect();
        all.into_iter().cloned().collect()
    }

    /// Where a build runs in lockstep. If an earlier rival has the same copy, that is a twin of it.
    pub fn unshared(&self, build: BuildId, copy: &Arc<BuiltCopy>) -> Result<Arc<BuiltCopy>> {
        let shares_it =
            |earlier: &BuildId| self.plan(*earlier).is_ok_and(|plan| plan.key() == copy.key);
        match (0..build.index()).map(BuildId::new).filter(shares_it).count() {
            0 => Ok(copy.clone()),
            number => self.twin(copy, number),
        }
    }

    pub fn twin(&self, copy: &BuiltCopy, number: usize) -> Result<Arc<BuiltCopy>> {
        copy.replica(number, self.task.owner, &self.shell.scratch_dir.cancel).map(Arc::new)
    }

    /// The user's folder keeps what the survey set up. Without one, each chunk has a new folder.
    fn users_own(&self) -> Result<BuiltCopy> {
        let source = self.program.source.as_deref().map(Path::new);
        let folder = source.unwrap_or(self.shell.scratch_dir.folder());
        let mut own = BuiltCopy::in_user_folder(folder, self.program, &self.shell);
        if self.task.sweep.survey().is_none() || source.is_none() {
            own.set_up(self.program, &self.shell)?;
        }
        Ok(own)
    }

    /// A built and set-up copy for each of some builds. Those with the same flags share one.
    pub fn copies(
        &self,
        builds: &[BuildId],
        progress: &dyn Fn(f64),
    ) -> Result<Vec<Tried<Arc<BuiltCopy>>>> {
        if self.program.is_versus() {
            return Ok(vec![Ok(Arc::new(self.users_own()?)); builds.len()]);
        }
        self.open_all(&builds.iter().map(|&build| self.plan(build)).collect::<Vec<_>>(), progress)
    }

    pub fn open_all(
        &self,
        plans: &[Tried<BuildPlan<'_>>],
        progress: &dyn Fn(f64),
    ) -> Result<Vec<Tried<Arc<BuiltCopy>>>> {
        let mut distinct: Vec<&BuildPlan<'_>> = plans.iter().flatten().collect();
        distinct.sort_by_cached_key(|plan| (!plan.recipe.exempt.is_empty(), plan.key()));
        distinct.dedup_by_key(|plan| plan.key());
        let shell = &self.shell;
        let owner = self.task.owner;
        let done = AtomicUsize::new(0);
        let open = |plan: &&BuildPlan<'_>| {
            let copy = if plan.recipe.exempt.is_empty() {
                BuiltCopy::open(plan, &Changes::default(), owner, shell)
            } else {
                exempt::open(plan, owner, shell)
            };
            done.fetch_add(1, Ordering::Relaxed);
            copy.map(|copy| copy.map(Arc::new))
        };
        let opened = std::thread::scope(|scope| {
            let (finished, news) = std::sync::mpsc::channel();
            // Those with exemptions go one by one, as each needs a build that others may need too.
            let (plain, exempting) =
                distinct.split_at(distinct.partition_point(|plan| plan.recipe.exempt.is_empty()));
            let open = &open;
            scope.spawn(move || {
                finished.send(
                    cores::map(plain, open)
                        .into_iter()
                        .chain(exempting.iter().map(open))
                        .collect::<Vec<_>>(),
                )
            });
            loop {
                match news.recv_timeout(5 * crate::os::process::ATTENTION) {
                    Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {
                        progress(done.load(Ordering::Relaxed) as f64 / distinct.len() as f64);
                    }
                    opened => break opened.expect("no builder panics"),
                }
            }
        });
        let opened = opened.into_iter().collect::<Result<Vec<_>>>()?;
        let copy = |plan: &Tried<BuildPlan<'_>>| {
            let key = plan.as_ref().map_err(Failure::clone)?.key();
            opened[distinct.iter().position(|other| other.key() == key).expect("listed above")]
                .clone()
        };
        Ok(plans.iter().map(copy).collect())
    }
}
