//! The first runs of one benchmark under one build, which find its binaries and show how it behaves.

use crate::os::{clock, disk};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::file_kind::Compiled;
use crate::program::build::layouts::{LayoutRequest, Layouts};
use crate::program::build::verify::{self, Verified};
use crate::program::session::Session;
use crate::program::shell::{Tracing, Tried};
use crate::program::time::accept::UNSTEADY;
use crate::program::time::behaviour::observe;
use crate::program::time::first_run::{self, FirstRuns};
use crate::program::time::judge::Ran;
use crate::program::time::observed::{Observed, Untimed, cores_needed, varies};
use crate::program::time::prepared::PreparedBuild;
use crate::program::time::run::BenchmarkRun;
use crate::program::time::watch::{Inputs, OpenedFiles};
use crate::program::time::{outside, repeat, set_time};
use crate::{Progress, Result};
use fastrand::Rng;
use model::ids::{BenchmarkId, BuildId};
use model::subject::program::{AskedTiming, Benchmark};
use model::sweep::row::Timing;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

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

/// A benchmark, its command, and whether it is that of the earlier revision.
type Command = (BenchmarkId, String, bool);

/// Makes untimed runs, and remembers what it learns of binaries, which benchmarks mostly share.
pub struct Surveyor<'a> {
    session: &'a Session<'a>,
    /// Both are by the copy's key and the binaries.
    verdicts: HashMap<(String, Vec<String>), Tried<Verified>>,
    link_seconds: HashMap<(String, Vec<String>), f64>,
    /// By benchmark, and by all else that makes two builds do something different.
    known: HashMap<(BenchmarkId, String), Tried<Untimed>>,
    /// For each command, the refusal of one that runs for a set time.
    set_times: HashMap<Command, Option<Failure>>,
    /// The commands that have had their run on no more cores than they need.
    confirmed: HashSet<Command>,
    /// The benchmarks whose runs are not all alike, so that even a long one is repeated.
    unsteady: HashSet<BenchmarkId>,
    /// What the first run of each benchmark took.
    first_seconds: HashMap<BenchmarkId, f64>,
    /// The time of the runs that were made before the survey, and that it took over.
    pub earlier_seconds: f64,
    /// What the user was told, if too few runs fit.
    pub shortage: Option<String>,
    progress: &'a dyn Fn(Progress),
    /// Whether each benchmark runs only once, to see that it works.
    is_hasty: bool,
}

impl<'a> Surveyor<'a> {
    pub fn new(session: &'a Session<'a>, progress: &'a dyn Fn(Progress)) -> Self {
        Self {
            session,
            verdicts: HashMap::new(),
            link_seconds: HashMap::new(),
            known: HashMap::new(),
            set_times: HashMap::new(),
            confirmed: HashSet::new(),
            unsteady: HashSet::new(),
            first_seconds: HashMap::new(),
            earlier_seconds: 0.0,
            shortage: None,
            progress,
            is_hasty: false,
        }
    }

    pub fn hasty(session: &'a Session<'a>, progress: &'a dyn Fn(Progress)) -> Self {
        Self { is_hasty: true, ..Self::new(session, progress) }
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
        let mut rival = PreparedBuild::new(session, build, 0, copy.clone())?;
        let FirstRuns { runs: warmed, binaries, inputs } = self.first_runs(&mut rival, index)?;
        let key = (copy.key.clone(), binaries);
        // Such a conflict may have caused a crash, and is the more useful thing to report.
        let runs = match verify::runtime_conflict(copy, recipe, &key.1).map_or(warmed, Err) {
            Ok(runs) => runs,
            Err(failure) => return Ok(Err(failure)),
        };
        if !self.verdicts.contains_key(&key) {
            let verified = match session.program.build {
                Some(_) => session.as_building(|| {
                    verify::verify(copy, recipe, &key.1, &session.shell.scratch_dir)
                })?,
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
        let benchmark = &session.program.benchmark[index];
        let usable = session.shell.lease.cores.usable();
        let mut cpus = benchmark.cpus.unwrap_or(cores_needed(&runs).min(usable));
        let mut outside = None;
        if !self.is_hasty && self.confirmed.insert(self.command(build, index)) {
            rival.habits[index].cpus = Some(cpus);
            if let [only] = &runs[..] {
                let Some(note) = self.confirm_long(&rival, index, only, &verified)? else {
                    self.unsteady.insert(index);
                    self.confirmed.remove(&self.command(build, index));
                    return self.run_afresh(copy, build, index);
                };
                outside = note;
            } else if benchmark.cpus.is_none()
                && cpus < usable
                && self.counts_cores(&rival, index, &runs)?
            {
                cpus = usable;
            }
            rival.habits[index].cpus = None;
        }
        let set_time = self.set_time(&rival, index, &runs)?;
        let has_set_time = set_time.is_some();
        if let Some(failure) = set_time
            && (benchmark.read.is_none() || failure.status != Status::Unsupported)
        {
            return Ok(Err(failure));
        }
        let is_movable = self.is_movable(&rival, &verified.binaries)?;
        let movable_seconds = self.link_seconds.get(&(key.0, verified.binaries.clone()));
        let link_seconds = match movable_seconds {
            Some(&seconds) if is_movable => seconds,
            _ => verified.link_seconds,
        };
        Ok(Ok(Untimed {
            runs,
            verified,
            inputs,
            is_movable,
            link_seconds,
            cpus,
            has_set_time,
            outside,
        }))
    }

    fn command(&self, build: BuildId, index: BenchmarkId) -> Command {
        let sweep = self.session.task.sweep;
        (index, sweep.command(build, index).to_owned(), sweep.builds[build].is_earlier)
    }

    fn first_runs(&mut self, rival: &mut PreparedBuild, index: BenchmarkId) -> Result<FirstRuns> {
        let (session, copy) = (self.session, rival.copy.clone());
        let key = format!(
            "{:?}",
            (self.kind(&copy, rival.build, index), &session.program.benchmark[index])
        );
        if let Some(kept) = first_run::take(&key)
            && let Ok(runs) = &kept.runs
        {
            self.earlier_seconds += runs[0].seconds;
            self.take_in(rival, index, &runs[0]);
            return Ok(kept);
        }
        let watch = OpenedFiles::start(&copy.tree, copy.compiled(Compiled::Linked))?;
        let inputs = session.task.sweep.revision().and_then(|_| Inputs::start(&copy.tree));
        let runs = self.warm_up(rival, index)?;
        let binaries = watch.opened();
        let inputs = inputs.and_then(Inputs::opened).map(|files| copy.digest_of(files, &binaries));
        let first = FirstRuns { runs, binaries, inputs };
        if self.is_hasty && first.runs.as_ref().is_ok_and(|runs| self.is_enough(index, &runs[0])) {
            first_run::keep(key, first.clone());
        }
        Ok(first)
    }

    /// Learns from a build's first run. Returns any news that too few runs fit.
    fn take_in(
        &mut self,
        rival: &mut PreparedBuild,
        index: BenchmarkId,
        first: &Observed,
    ) -> Option<String> {
        rival.habits[index].idle_processes = first.ran.accounts.left.len();
        rival.habits[index].server_spins = first.ran.server_spins;
        self.first_seconds.entry(index).or_insert(first.own_ns() / 1e9);
        if self.shortage.is_some() {
            return None;
        }
        let sweep = self.session.task.sweep;
        let rivals = sweep.builds.iter().filter(|build| build.recipe().is_some()).count();
        let most = timing::schedule::most_jobs(&sweep.spec);
        let jobs = self.session.shell.lease.cores.divide(most, first.cores_needed()).len();
        self.shortage = timing::schedule::shortage(
            &sweep.spec,
            self.first_seconds.values().sum(),
            rivals,
            jobs,
        );
        self.shortage.clone()
    }

    /// Whether a first run is so long that no other is spent on warming up.
    fn is_enough(&self, index: BenchmarkId, first: &Observed) -> bool {
        first.own_ns() > timing::LONG_RUN_NS
            && self.session.program.benchmark[index].warmup <= 1
            && !self.unsteady.contains(&index)
    }

    /// One more run does the work of all the checks of a short benchmark. It is made in a second copy,
    /// on the cores that timed runs get, and is sampled. `None` if it differs from the first.
    fn confirm_long(
        &self,
        rival: &PreparedBuild,
        index: BenchmarkId,
        first: &Observed,
        verified: &Verified,
    ) -> Result<Option<Option<String>>> {
        let session = self.session;
        let mut second = PreparedBuild::unshared(session, rival.build, 1, &rival.copy)?;
        second.habits[index] = rival.habits[index].clone();
        let Ok((note, ran)) = outside::note(session, &second, index, verified)? else {
            return Ok(None);
        };
        let benchmark = &session.program.benchmark[index];
        let is_checked =
            benchmark.check_output && !(benchmark.output_may_vary && first.ran.prints_times);
        let Ran { output, written, unusual_ends, accounts, .. } = &first.ran;
        // What a server or a suite reads follows how much it gets done.
        let reads_more = benchmark.read.is_none() && ran.accounts.bytes_read > accounts.bytes_read;
        let is_alike = (!is_checked || ran.output == *output && ran.written == *written)
            && ran.unusual_ends.is_subset(unusual_ends)
            && !reads_more;
        Ok(is_alike.then_some(note))
    }

    /// Whether it gives another result on fewer cores, as `xz -T0` does.
    fn counts_cores(
        &self,
        rival: &PreparedBuild,
        index: BenchmarkId,
        runs: &[Observed],
    ) -> Result<bool> {
        if !self.session.program.benchmark[index].check_output || varies(runs) {
            return Ok(false);
        }
        Ok(rival.run(self.session, index).run()?.is_ok_and(|ran| ran.output != runs[0].ran.output))
    }

    fn warm_up(
        &mut self,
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
        if let Some(news) = self.take_in(rival, index, &runs[0]) {
            (self.progress)(Progress::News(news));
        }
        let tracing = if runs[0].ran.has_unwaited_work() { Tracing::On } else { Tracing::Off };
        let further = if self.is_hasty || self.is_enough(index, &runs[0]) {
            0
        } else {
            self.session.program.benchmark[index].warmup.max(1)
        };
        while runs.len() <= further as usize
            || self.may_wait_by_chance(index, &runs)
            || reads_ever_more(&runs)
            // One unlucky look must not give it more cores.
            || matches!(&runs[..], [first, second] if first.cores_needed() < second.cores_needed())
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
        let key = self.command(rival.build, index);
        if self.is_hasty || !runs[0].ran.accounts.is_traced {
            return Ok(None);
        }
        if !self.set_times.contains_key(&key) {
            let all = runs.iter().map(|run| &run.ran);
            let busiest = all.max_by(|a, b| a.usage.cpu_ns.total_cmp(&b.usage.cpu_ns));
            let benchmark = &session.program.benchmark[index];
            // It takes twice as long, and more where tracing is slow.
            let patient = Benchmark { timeout: 10.0 * benchmark.timeout, ..benchmark.clone() };
            let found = set_time::find(
                benchmark,
                cores_needed(runs),
                busiest.expect("it ran"),
                |tracing| {
                    BenchmarkRun { benchmark: &patient, ..rival.run(session, index) }
                        .traced(tracing)
                        .run()
                },
            )?;
            self.set_times.insert(key.clone(), found);
        }
        Ok(self.set_times[&key].clone())
    }

    /// On a busy host one late look can feign a wait in a short run, which would rule lockstep out.
    fn may_wait_by_chance(&self, index: BenchmarkId, runs: &[Observed]) -> bool {
        const MOST_RUNS: usize = 6;
        const SHORT_NS: f64 = 1e9;
        let benchmark = &self.session.program.benchmark[index];
        let matters = benchmark.timing != AskedTiming::Sequential;
        let seems_to_wait = runs.iter().all(|run| {
            // A long run is not repeated for a wait that is too slight to matter.
            let least = if run.own_ns() > timing::LONG_RUN_NS { 0.005 } else { 0.0 };
            run.own_ns() < SHORT_NS && run.waiting_share() > least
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
        let mut behaviour = observe(&started, &self.session.shell.scratch_dir.cancel)?;
        behaviour.written.retain(|path| {
            let tree = &rival.copy.tree;
            let is_in_copy = self.session.shell.outside_name(path, tree).starts_with(tree)
                && !rival.copy.is_user_folder();
            !is_in_copy && !path.starts_with(&rival.scratch)
        });
        let has_foreign_server =
            self.session.program.build.is_some() && started.has_foreign_server();
        let benchmark = &self.session.program.benchmark[index];
        // Two runs must agree before a difference is a fault.
        let may_vary = benchmark.output_may_vary && (earlier.len() < 2 || varies(earlier));
        let checks_output = benchmark.check_output && !may_vary;
        Ok(started.finish()?.and_then(|ran| {
            if checks_output && earlier.iter().any(|other| other.ran.output != ran.output) {
                Err(Failure::new(Status::WrongOutput, UNSTEADY))
            } else {
                Ok(Observed {
                    ran,
                    behaviour,
                    seconds: clock::seconds_since(start),
                    has_foreign_server,
                })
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
