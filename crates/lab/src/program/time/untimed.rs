//! The first runs of one benchmark under one build, which find its binaries and show how it behaves.

use crate::Result;
use crate::os::{clock, disk};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::file_kind::Compiled;
use crate::program::build::layouts::{LayoutRequest, Layouts};
use crate::program::build::verify::{self, Verified};
use crate::program::session::Session;
use crate::program::shell::{Tracing, Tried};
use crate::program::time::accept::UNSTEADY;
use crate::program::time::behaviour::{Behaviour, observe};
use crate::program::time::judge::Ran;
use crate::program::time::prepared::PreparedBuild;
use crate::program::time::run::BenchmarkRun;
use crate::program::time::watch::{Inputs, OpenedFiles};
use crate::program::time::{repeat, set_time};
use fastrand::Rng;
use model::ids::{BenchmarkId, BuildId};
use model::subject::program::{AskedTiming, Benchmark};
use model::sweep::row::Timing;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

#[derive(Clone)]
pub struct Observed {
    pub ran: Ran,
    pub behaviour: Behaviour,
    /// With its preparation and its server.
    pub seconds: f64,
}

impl Observed {
    /// The share of its time in which it slept, or waited for I/O.
    pub fn waiting_share(&self) -> f64 {
        /// Looks at a run are a millisecond apart, so one unlucky look proves nothing.
        const LEAST_NS: f64 = 1.5e6;
        let usage = self.ran.usage;
        let waiting = self.behaviour.waiting_ns.min(usage.wall_ns - usage.cpu_ns);
        if waiting < LEAST_NS { 0.0 } else { waiting / (waiting + usage.cpu_ns) }
    }
}

#[derive(Clone)]
pub struct Untimed {
    /// The first was traced, if it could be. The files in `written` are only those outside its own folders.
    pub runs: Vec<Observed>,
    pub verified: Verified,
    /// Beside a revision, a hash of the other files of its copy that it opens, if those are known.
    pub inputs: Option<String>,
    pub is_movable: bool,
    /// What linking takes, in the way that its layouts will need.
    pub link_seconds: f64,
}

impl Untimed {
    pub fn last(&self) -> &Observed {
        self.runs.last().expect("it ran")
    }

    /// How its processes ended, where that was not well.
    pub fn ends(&self) -> BTreeSet<String> {
        self.runs.iter().flat_map(|run| run.ran.unusual_ends.clone()).collect()
    }

    /// Whether every later run must print what these did.
    pub fn is_checked(&self, benchmark: &Benchmark) -> bool {
        benchmark.check_output && !(benchmark.output_may_vary && varies(&self.runs))
    }

    /// Noise and cold caches only ever add, so the least of the runs tells most.
    pub fn least(&self, part: impl Fn(&Observed) -> f64) -> f64 {
        self.runs.iter().map(part).fold(f64::INFINITY, f64::min)
    }
}

fn varies(runs: &[Observed]) -> bool {
    runs.iter().any(|run| run.ran.prints_times || run.ran.output != runs[0].ran.output)
}

/// Whether each run read more than the one before, as when it reads a file that it adds to.
fn reads_ever_more(runs: &[Observed]) -> bool {
    runs.len() > 1
        && runs
            .windows(2)
            .all(|two| two[0].ran.accounts.bytes_read < two[1].ran.accounts.bytes_read)
}

/// Debuggers, some sandboxes and setuid programs cannot run under a tracer, and say so.
fn resists_tracing(failure: &Failure) -> bool {
    let log = failure.detail.to_lowercase();
    ["ptrace", "traced", "debugger", "setuid", "effective uid"]
        .iter()
        .any(|word| log.contains(word))
}

/// Makes untimed runs, and remembers what it learns of binaries, which benchmarks mostly share.
pub struct Surveyor<'a> {
    session: &'a Session<'a>,
    /// Both are by the copy's key and the binaries.
    verdicts: HashMap<(String, Vec<String>), Tried<Verified>>,
    link_seconds: HashMap<(String, Vec<String>), f64>,
    /// By benchmark, and by all else that makes two builds do something different.
    known: HashMap<(BenchmarkId, String), Tried<Untimed>>,
    /// By benchmark, command and revision, the refusal of one that runs for a set time.
    set_times: HashMap<(BenchmarkId, String, bool), Option<Failure>>,
    /// Whether each benchmark runs only once, to see that it works.
    is_hasty: bool,
}

impl<'a> Surveyor<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        Self {
            session,
            verdicts: HashMap::new(),
            link_seconds: HashMap::new(),
            known: HashMap::new(),
            set_times: HashMap::new(),
            is_hasty: false,
        }
    }

    pub fn hasty(session: &'a Session<'a>) -> Self {
        Self { is_hasty: true, ..Self::new(session) }
    }

    /// Builds that would do exactly the same share their runs.
    pub fn run(
        &mut self,
        copy: &Arc<BuiltCopy>,
        build: BuildId,
        index: BenchmarkId,
    ) -> Result<Tried<Untimed>> {
        let kind = self.kind(copy, build, index);
        if !self.known.contains_key(&kind) {
            let untimed = self.run_afresh(copy, build, index)?;
            self.session.shell.check_guarded()?;
            if let Err(failure) = &untimed {
                disk::rule_out(&failure.detail)?;
            }
            self.known.insert(kind.clone(), untimed);
        }
        Ok(self.known[&kind].clone())
    }

    /// Takes note of a failure in some later run.
    pub fn fail(&mut self, copy: &BuiltCopy, build: BuildId, index: BenchmarkId, failure: Failure) {
        self.known.insert(self.kind(copy, build, index), Err(failure));
    }

    fn kind(&self, copy: &BuiltCopy, build: BuildId, index: BenchmarkId) -> (BenchmarkId, String) {
        let sweep = self.session.task.sweep;
        let launch = sweep.builds[build].recipe().map(|recipe| &recipe.added);
        (index, format!("{:?}", (&copy.key, launch, sweep.command(build, index))))
    }

    fn run_afresh(
        &mut self,
        copy: &Arc<BuiltCopy>,
        build: BuildId,
        index: BenchmarkId,
    ) -> Result<Tried<Untimed>> {
        if let Some(failure) = &copy.setups[index] {
            return Ok(Err(failure.clone()));
        }
        let session = self.session;
        let recipe = session.task.sweep.builds[build].recipe().expect("it was built");
        let mut rival = PreparedBuild::new(session, build, copy.clone())?;
        let watch = OpenedFiles::start(&copy.tree, copy.compiled(Compiled::Linked))?;
        let inputs = session.task.sweep.revision().and_then(|_| Inputs::start(&copy.tree));
        let warmed = self.warm_up(&mut rival, index)?;
        let key = (copy.key.clone(), watch.opened());
        let inputs = inputs.and_then(Inputs::opened).map(|files| copy.digest_of(files, &key.1));
        // Such a conflict may have caused a crash, and is the more useful thing to report.
        let runs = match verify::runtime_conflict(copy, recipe, &key.1).map_or(warmed, Err) {
            Ok(runs) => runs,
            Err(failure) => return Ok(Err(failure)),
        };
        if !self.verdicts.contains_key(&key) {
            let verified = match session.program.build {
                Some(_) => verify::verify(copy, recipe, &key.1, &session.shell.scratch_dir)?,
                None => Ok(Verified::default()),
            };
            self.verdicts.insert(key.clone(), verified);
        }
        let mut verified = match self.verdicts[&key].clone() {
            Ok(verified) => verified,
            // It may have said why it ran nothing of the build's.
            Err(failure) if key.1.is_empty() => {
                let detail = format!("{}\n{}", failure.detail, runs[0].ran.last_error_line);
                return Ok(Err(Failure::new(failure.status, detail.trim())));
            }
            Err(failure) => return Ok(Err(failure)),
        };
        verified.fingerprint += &format!("{:?}", recipe.added);
        verified.notes.extend(crate::program::exempt::notes(copy));
        if let Some(failure) = self.set_time(&rival, index, &runs)? {
            return Ok(Err(failure));
        }
        let is_movable = self.is_movable(&rival, &verified.binaries)?;
        let movable_seconds = self.link_seconds.get(&(key.0, verified.binaries.clone()));
        let link_seconds = match movable_seconds {
            Some(&seconds) if is_movable => seconds,
            _ => verified.link_seconds,
        };
        Ok(Ok(Untimed { runs, verified, inputs, is_movable, link_seconds }))
    }

    fn warm_up(
        &self,
        rival: &mut PreparedBuild,
        index: BenchmarkId,
    ) -> Result<Tried<Vec<Observed>>> {
        /// Reads that vary by chance grow so often in a row once in 40,000 times.
        const GROWING_RUNS: usize = 8;
        let first = match self.observe_and_confirm(rival, index, &[], Tracing::On)? {
            Err(failure) if resists_tracing(&failure) => {
                self.observe_and_confirm(rival, index, &[], Tracing::Off)?
            }
            first => first,
        };
        let mut runs = match first {
            Ok(first) => vec![first],
            Err(failure) => return Ok(Err(failure)),
        };
        rival.habits[index].idle_processes = runs[0].ran.accounts.left.len();
        let tracing = if runs[0].ran.has_unwaited_work() { Tracing::On } else { Tracing::Off };
        let further =
            if self.is_hasty { 0 } else { self.session.program.benchmark[index].warmup.max(1) };
        while runs.len() <= further as usize
            || self.may_wait_by_chance(index, &runs)
            || reads_ever_more(&runs)
        {
            if runs.len() >= GROWING_RUNS && reads_ever_more(&runs) {
                let why = "each run reads more than the one before, so it keeps files that coalmine cannot put back; reset them in `prepare`, or at the start of the command";
                return Ok(Err(Failure::new(Status::Unsupported, why)));
            }
            match self.observe_and_confirm(rival, index, &runs, tracing)? {
                Ok(run) => runs.push(run),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        Ok(Ok(runs))
    }

    /// A run that crashes is repeated, to see whether it always does.
    fn observe_and_confirm(
        &self,
        rival: &PreparedBuild,
        index: BenchmarkId,
        earlier: &[Observed],
        tracing: Tracing,
    ) -> Result<Tried<Observed>> {
        Ok(match self.observe(rival, index, earlier, tracing)? {
            Err(failure)
                if failure.status == Status::Crashed
                    && !repeat::is_a_find(&failure)
                    && !repeat::always_fails(|| self.observe(rival, index, earlier, tracing))? =>
            {
                Err(repeat::flaky(failure))
            }
            outcome => outcome,
        })
    }

    /// Every build of a command stops by the same clock, so only the first is tried.
    fn set_time(
        &mut self,
        rival: &PreparedBuild,
        index: BenchmarkId,
        runs: &[Observed],
    ) -> Result<Option<Failure>> {
        let session = self.session;
        let sweep = session.task.sweep;
        let command = sweep.command(rival.build, index).to_owned();
        let key = (index, command, sweep.builds[rival.build].is_earlier);
        if self.is_hasty || !runs[0].ran.accounts.is_traced {
            return Ok(None);
        }
        if !self.set_times.contains_key(&key) {
            let all = runs.iter().map(|run| &run.ran);
            let busiest = all.max_by(|a, b| a.usage.cpu_ns.total_cmp(&b.usage.cpu_ns));
            let benchmark = &session.program.benchmark[index];
            // It takes twice as long, and more where tracing is slow.
            let patient = Benchmark { timeout: 10.0 * benchmark.timeout, ..benchmark.clone() };
            let found = set_time::find(benchmark, busiest.expect("it ran"), |tracing| {
                BenchmarkRun { benchmark: &patient, ..rival.run(session, index) }
                    .traced(tracing)
                    .run()
            })?;
            self.set_times.insert(key.clone(), found);
        }
        Ok(self.set_times[&key].clone())
    }

    /// On a busy host one late look can feign a wait in a short run, which would rule lockstep out.
    fn may_wait_by_chance(&self, index: BenchmarkId, runs: &[Observed]) -> bool {
        const MOST_RUNS: usize = 6;
        const SHORT_NS: f64 = 1e9;
        let benchmark = &self.session.program.benchmark[index];
        let matters = benchmark.timing != AskedTiming::Sequential && benchmark.server.is_none();
        let seems_to_wait = runs.iter().all(|run| {
            // Time on the wall would include waiting for a busy core.
            run.ran.usage.cpu_ns + run.behaviour.waiting_ns < SHORT_NS && run.waiting_share() > 0.0
        });
        matters && !self.is_hasty && runs.len() < MOST_RUNS && seems_to_wait
    }

    /// Whether coalmine can move their functions itself. A pass finds out if that breaks the program.
    fn is_movable(&mut self, rival: &PreparedBuild, binaries: &[String]) -> Result<bool> {
        if binaries.is_empty() || self.is_hasty {
            return Ok(binaries.is_empty());
        }
        let copy = &rival.copy;
        let rng = &mut Rng::with_seed(self.session.task.sweep.seed().0);
        let start = clock::now();
        let layouts = movable(self.session, rival.build, copy, binaries, rng)?;
        let key = (copy.key.clone(), binaries.to_vec());
        self.link_seconds.entry(key).or_insert(clock::seconds_since(start));
        Ok(layouts.is_some())
    }

    fn observe(
        &self,
        rival: &PreparedBuild,
        index: BenchmarkId,
        earlier: &[Observed],
        tracing: Tracing,
    ) -> Result<Tried<Observed>> {
        let start = clock::now();
        let mut run = rival.run(self.session, index);
        if tracing != Tracing::Off {
            run = run.traced(tracing);
        }
        let started = match run.start(false)? {
            Ok(started) => started,
            Err(failure) => return Ok(Err(failure)),
        };
        let mut behaviour = observe(
            &started.running,
            &self.session.shell.lease.cores,
            &self.session.shell.scratch_dir.cancel,
        )?;
        behaviour.written.retain(|path| {
            let tree = &rival.copy.tree;
            let is_in_copy = self.session.shell.outside_name(path, tree).starts_with(tree)
                && !rival.copy.is_user_folder();
            !is_in_copy && !path.starts_with(&rival.scratch)
        });
        let benchmark = &self.session.program.benchmark[index];
        // Two runs must agree before a difference is a fault.
        let may_vary = benchmark.output_may_vary && (earlier.len() < 2 || varies(earlier));
        let checks_output = benchmark.check_output && !may_vary;
        Ok(started.finish()?.and_then(|ran| {
            if checks_output && earlier.iter().any(|other| other.ran.output != ran.output) {
                Err(Failure::new(Status::WrongOutput, UNSTEADY))
            } else {
                Ok(Observed { ran, behaviour, seconds: clock::seconds_since(start) })
            }
        }))
    }
}

/// Layouts for the survey, whose links all its benchmarks share.
fn movable(
    session: &Session<'_>,
    build: BuildId,
    copy: &BuiltCopy,
    binaries: &[String],
    rng: &mut Rng,
) -> Result<Option<Layouts>> {
    let request = LayoutRequest {
        copy,
        binaries: binaries.iter().collect(),
        folder: &copy.links(build, Timing::Sequential, session.task.owner)?,
        scratch_dir: &session.shell.scratch_dir,
    };
    Layouts::movable(&request, rng)
}
