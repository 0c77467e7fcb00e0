//! Holds the lease of one chunk of a program's sweep, and opens its builds.

use crate::os::cache_lock::CacheLock;
use crate::os::lease::Lease;
use crate::os::process::Cancel;
use crate::os::{cache, clock, cores};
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
use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A sweep of a program, as the lab needs it.
#[derive(Clone, Copy)]
pub struct ProgramSweep<'a> {
    pub sweep: &'a Sweep,
    /// Tells this sweep from any other that uses the same cached builds.
    pub owner: &'a str,
    /// The database, which is left out of the copy should it lie in the source.
    pub database: &'a Path,
}

/// One chunk's source, and its right to use the built copies.
pub struct Session<'a> {
    pub task: ProgramSweep<'a>,
    pub program: &'a Program,
    /// What the program is built from.
    pub source: Source,
    /// The digest of the source's copy in the cache.
    snapshot: String,
    /// The snapshot of the revision that it is compared with.
    earlier: Option<String>,
    _copies: Option<CacheLock>,
    /// The time that it has spent on building, and on setting up.
    building: Mutex<Duration>,
    /// When it had the machine.
    pub began: Instant,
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
        let program = task.sweep.spec.program.single().expect("the sweep of a program");
        // `versus` uses neither copies nor sources, and its commands may be coalmine themselves.
        let (copies, _sources) = if program.is_versus() {
            (None, None)
        } else {
            let copies = CacheLock::for_copies(cancel, || progress(Progress::Waiting))?;
            (Some(copies), Some(CacheLock::for_sources(cancel)?))
        };
        progress(Progress::Working(0.0));
        let began = clock::now();
        let mut shell = Shell::new(lease)?;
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
            building: Mutex::default(),
            began,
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
        Ok(BuildPlan { snapshot, program: self.program, compiler, recipe, mode })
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

    /// Where a build runs while others do. That is a replica, unless it is the first rival with this
    /// copy, in the first job.
    pub fn unshared(
        &self,
        build: BuildId,
        job: usize,
        copy: &Arc<BuiltCopy>,
    ) -> Result<Arc<BuiltCopy>> {
        if copy.is_user_folder() {
            return Ok(copy.clone());
        }
        let earlier = (0..build.index()).filter_map(|index| self.plan(BuildId::new(index)).ok());
        match earlier.filter(|plan| plan.key() == copy.key).count()
            + job * self.task.sweep.builds.len()
        {
            0 => Ok(copy.clone()),
            number => {
                copy.replica(number, self.task.owner, &self.shell.scratch_dir.cancel).map(Arc::new)
            }
        }
    }

    /// The user's folder keeps what the survey set up. Without one, each chunk has a new folder.
    fn in_user_folder(&self) -> Result<BuiltCopy> {
        let source = self.program.source.as_deref().map(Path::new);
        let folder = source.unwrap_or(self.shell.scratch_dir.folder());
        let mut copy = BuiltCopy::in_user_folder(folder, self.program, &self.shell);
        if self.task.sweep.survey().is_none() || source.is_none() {
            copy.set_up(self.program, &self.shell)?;
        }
        Ok(copy)
    }

    /// A built and set-up copy for each of some builds. Those with the same flags share one.
    pub fn copies(
        &self,
        builds: &[BuildId],
        progress: &dyn Fn(f64),
    ) -> Result<Vec<Tried<Arc<BuiltCopy>>>> {
        self.as_building(|| {
            if self.program.is_versus() {
                return Ok(vec![Ok(Arc::new(self.in_user_folder()?)); builds.len()]);
            }
            let plans: Vec<_> = builds.iter().map(|&build| self.plan(build)).collect();
            self.open_all(&plans, progress)
        })
    }

    /// Does work that belongs to the builds, and so does not count towards `seconds`.
    pub fn as_building<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = clock::now();
        let outcome = work();
        *self.building.lock().expect("nothing panics with the lock") += clock::now() - start;
        outcome
    }

    pub fn building_seconds(&self) -> f64 {
        self.building.lock().expect("nothing panics with the lock").as_secs_f64()
    }

    pub fn open_all(
        &self,
        plans: &[Tried<BuildPlan<'_>>],
        progress: &dyn Fn(f64),
    ) -> Result<Vec<Tried<Arc<BuiltCopy>>>> {
        let mut distinct: Vec<&BuildPlan<'_>> = plans.iter().flatten().collect();
        distinct.sort_by_cached_key(|plan| (!plan.recipe.exempt.is_empty(), plan.key()));
        distinct.dedup_by_key(|plan| plan.key());
        let done = AtomicUsize::new(0);
        let opened = std::thread::scope(|scope| {
            let (finished, news) = std::sync::mpsc::channel();
            let (distinct, done) = (&distinct, &done);
            scope.spawn(move || finished.send(self.open_distinct(distinct, done)));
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
        let by_key: HashMap<_, _> = distinct.iter().map(|plan| plan.key()).zip(opened).collect();
        let copies = plans.iter().map(|plan| match plan {
            Ok(plan) => by_key[&plan.key()].clone(),
            Err(failure) => Err(failure.clone()),
        });
        Ok(copies.collect())
    }

    /// Plans with exemptions must come last. They go one by one, as each needs a build that others may need too.
    fn open_distinct(
        &self,
        plans: &[&BuildPlan<'_>],
        done: &AtomicUsize,
    ) -> Vec<Result<Tried<Arc<BuiltCopy>>>> {
        let (plain, exempting) =
            plans.split_at(plans.partition_point(|plan| plan.recipe.exempt.is_empty()));
        let mut opened = cores::map(plain, |plan| self.open_one(plan, done));
        opened.extend(exempting.iter().map(|plan| self.open_one(plan, done)));
        opened
    }

    fn open_one(&self, plan: &BuildPlan<'_>, done: &AtomicUsize) -> Result<Tried<Arc<BuiltCopy>>> {
        let copy = if plan.recipe.exempt.is_empty() {
            BuiltCopy::open(plan, &Changes::default(), self.task.owner, &self.shell)
        } else {
            exempt::open(plan, self.task.owner, &self.shell)
        };
        done.fetch_add(1, Ordering::Relaxed);
        Ok(copy?.map(Arc::new))
    }
}
