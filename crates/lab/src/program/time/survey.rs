//! A program's first chunk: builds it, runs each benchmark untimed, and chooses how it is timed.

use crate::os::cores;
use crate::os::process::Cancel;
use crate::program::build::copy::BuiltCopy;
use crate::program::session::{ProgramSweep, Session};
use crate::program::shell::Tried;
use crate::program::time::forecast::Forecast;
use crate::program::time::obstacle::Obstacle;
use crate::program::time::outside;
use crate::program::time::rehearsal::{self, Rehearsal};
use crate::program::time::round::Rival;
use crate::program::time::trial::{Candidate, Chosen, Trial};
use crate::program::time::untimed::{Surveyor, Untimed};
use crate::program::time::{cell, clocks, habits, repeat};
use crate::{Progress, Result};
use model::ids::{BenchmarkId, BuildId, PerBenchmark, PerBuild};
use model::subject::param::Value;
use model::subject::program::{BENCHMARK, Benchmark, Metric};
use model::sweep::build::Role;
use model::sweep::runs::{Cell, Failure, Figure, Survey};
use model::sweep::schedule::{Costs, Schedule};
use model::sweep::source::Source;
use model::sweep::spec::Spec;
use model::sweep::timing::Choice;
use model::sweep::variant::Status;
use std::collections::HashMap;
use std::sync::Arc;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Surveyed {
    pub survey: Survey,
    /// One for each program.
    pub sources: Vec<Source>,
    /// What a reader must know, each about one build.
    pub notes: Vec<(BuildId, String)>,
}

/// The share of the passes' time that may go, beforehand, to confirming the length of a turn.
const TRYING: f64 = 0.04;
/// That may always take so long.
const LEAST_TRYING_SECONDS: f64 = 2.0;

/// What the benchmarks so far have shown.
struct Findings<'a> {
    session: &'a Session<'a>,
    copies: PerBuild<Tried<Arc<BuiltCopy>>>,
    /// The baselines under which no benchmark works, with the failure of each benchmark.
    hopeless: HashMap<BuildId, PerBenchmark<Failure>>,
    figures: Vec<Figure>,
    cells: PerBuild<PerBenchmark<Cell>>,
    choices: PerBenchmark<Choice>,
    notes: Vec<(BuildId, String)>,
    timed_variants: usize,
    /// By build, binaries and whether they are movable.
    link_seconds: HashMap<(BuildId, Vec<String>, bool), f64>,
}

/// What the passes have to do.
#[derive(Clone, Copy, Default)]
pub(super) struct Workload {
    pub variants: usize,
    pub costs: Costs,
}

impl Workload {
    pub fn schedule(self, spec: &Spec) -> Schedule {
        let schedule = match self.variants {
            0 => Schedule { layouts: 1, rounds: 1, ..Schedule::default() },
            variants => Schedule::new(spec, variants, self.costs),
        };
        // A test would otherwise fill its whole second with runs of a tiny program.
        #[cfg(feature = "testing")]
        if std::env::var_os("COALMINE_TEST_FEW_REPEATS").is_some() {
            return Schedule { layouts: schedule.layouts.min(2), rounds: 1, ..schedule };
        }
        schedule
    }
}

/// The survey of one program. Its schedule is left to the caller, who knows the whole workload.
pub(super) fn survey(
    task: ProgramSweep<'_>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<(Surveyed, Workload)> {
    let session = Session::open(task, cancel, progress)?;
    let mut findings = Findings {
        session: &session,
        copies: PerBuild::new(),
        hopeless: HashMap::new(),
        figures: Vec::new(),
        cells: vec![PerBenchmark::new(); task.sweep.builds.len()].into(),
        choices: PerBenchmark::new(),
        notes: Vec::new(),
        timed_variants: 0,
        link_seconds: HashMap::new(),
    };
    let mut surveyor = Surveyor::new(&session);
    let forecast = findings.rehearse(&mut surveyor, progress)?;
    findings.build(&|done| progress(forecast.while_building(done)))?;
    let benchmarks = session.program.benchmark.len();
    for index in session.program.benchmark.indices() {
        let untimed = findings.run_untimed(&mut surveyor, index, &|share| {
            progress(forecast.while_surveying((index.index() as f64 + share) / benchmarks as f64));
        })?;
        findings.add(index, &untimed)?;
    }
    session.shell.check_guarded()?;
    let workload = findings.workload();

    let Findings { figures, cells, choices, notes, .. } = findings;
    let survey =
        Survey { figures, cells, schedule: Schedule::default(), choices, doubts: Vec::new() };
    Ok((Surveyed { survey, sources: vec![session.source.clone()], notes }, workload))
}

impl Findings<'_> {
    /// Tries the baselines one by one, until some benchmark works under one.
    fn rehearse(
        &mut self,
        surveyor: &mut Surveyor<'_>,
        progress: &dyn Fn(Progress),
    ) -> Result<Forecast> {
        let session = self.session;
        for build in
            rehearsal::baselines(session).into_iter().filter(|_| session.program.build.is_some())
        {
            let rehearsal = Rehearsal::of(session, surveyor, build, progress)?;
            if rehearsal.runs.iter().all(Tried::is_err) {
                self.hopeless
                    .insert(build, rehearsal.runs.into_iter().filter_map(Tried::err).collect());
                continue;
            }
            let forecast = rehearsal.forecast(session);
            for ((index, benchmark), run) in
                session.program.benchmark.iter_enumerated().zip(&rehearsal.runs)
            {
                match (run, &rehearsal.copy) {
                    (Ok(untimed), Ok(copy)) => {
                        self.look_outside(surveyor, build, copy, index, untimed)?;
                    }
                    (Err(failure), _) | (_, Err(failure)) => {
                        let why = failure.detail.lines().next().unwrap_or_default();
                        progress(Progress::News(format!(
                            "`{}` fails under the baseline: {why}",
                            benchmark.name
                        )));
                    }
                }
            }
            progress(Progress::News(forecast.describe()));
            return Ok(forecast);
        }
        Ok(Forecast::new(session, Default::default()))
    }

    fn look_outside(
        &mut self,
        surveyor: &mut Surveyor<'_>,
        build: BuildId,
        copy: &Arc<BuiltCopy>,
        index: BenchmarkId,
        untimed: &Untimed,
    ) -> Result<()> {
        let benchmark = &self.session.program.benchmark[index];
        let is_launched = self.session.plan(build).is_ok_and(|plan| !plan.recipe.added.is_empty());
        if benchmark.server.is_none() && benchmark.metric != Metric::Memory && !is_launched {
            let mut rival = Rival::new(self.session, build, copy.clone(), Default::default())?;
            rival.habits[index].idle_processes = untimed.last().ran.accounts.left.len();
            let note = outside::note(
                self.session,
                &rival,
                index,
                &[&untimed.verified.binaries[..], &untimed.verified.altered].concat(),
            )?;
            match note {
                Ok(note) => self.notes.extend(note.map(|note| (build, note))),
                Err(failure) if repeat::is_a_find(&failure) => {
                    surveyor.fail(copy, build, index, failure);
                }
                // Being stopped so often may upset it.
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// How a benchmark fails under a build that is not worth building, if it is not.
    fn doom(&self, build: BuildId, index: BenchmarkId) -> Option<Failure> {
        let sweep = self.session.task.sweep;
        let root = sweep.root(build);
        let failure =
            self.hopeless.get(&root).filter(|_| sweep.builds[build].recipe().is_some())?[index]
                .clone();
        let is_its_own = root == build || sweep.builds[build].role == Role::Control;
        let detail = format!("not tried, as its baseline failed: {}", failure.detail);
        Some(if is_its_own { failure } else { Failure { detail, ..failure } })
    }

    fn build(&mut self, progress: &dyn Fn(f64)) -> Result<()> {
        let dooms: PerBuild<_> =
            self.cells.indices().map(|build| self.doom(build, BenchmarkId::new(0))).collect();
        let wanted: Vec<_> = dooms.indices().filter(|&build| dooms[build].is_none()).collect();
        let mut built = self.session.copies(&wanted, progress)?;
        // A download or a race may have failed it, which is no fault of its profile.
        for (build, copy) in wanted.iter().zip(&mut built) {
            if copy.as_ref().is_err_and(is_unexplained) {
                *copy = self.session.copies(&[*build], &|_| {})?.remove(0);
            }
        }
        let mut built = built.into_iter();
        self.copies =
            dooms.into_iter().filter_map(|doom| doom.map(Err).or_else(|| built.next())).collect();
        Ok(())
    }

    fn run_untimed(
        &self,
        surveyor: &mut Surveyor<'_>,
        index: BenchmarkId,
        progress: &dyn Fn(f64),
    ) -> Result<PerBuild<Tried<Untimed>>> {
        let mut all = PerBuild::new();
        for (build, copy) in self.copies.iter_enumerated() {
            all.push(match copy {
                Err(failure) => Err(self.doom(build, index).unwrap_or(failure.clone())),
                Ok(copy) => surveyor.run(copy, build, index)?,
            });
            progress(all.len() as f64 / self.copies.len() as f64);
        }
        Ok(all)
    }

    fn add(&mut self, index: BenchmarkId, untimed: &PerBuild<Tried<Untimed>>) -> Result<()> {
        let session = self.session;
        let sweep = session.task.sweep;
        let benchmark = &session.program.benchmark[index];
        let mut figures = figures(index, benchmark, untimed);
        let mut candidates = Vec::new();
        for (build, own) in untimed.iter_enumerated() {
            let cell = cell::of(sweep, build, benchmark, index, untimed, &figures);
            if let (Ok(own), Ok(copy)) = (own, &self.copies[build]) {
                let notes = cell::notes(sweep, build, benchmark, own, untimed);
                self.notes.extend(notes.into_iter().map(|note| (build, note)));
                if sweep.is_timed(&cell, build) {
                    candidates.push(Candidate { build, copy, untimed: own });
                    self.link_seconds
                        .insert((build, cell.binaries.clone(), own.is_movable), own.link_seconds);
                }
            }
            self.cells[build].push(cell);
        }
        self.timed_variants += candidates.len();
        let benchmarks = session.program.benchmark.len();
        let seconds = TRYING * Schedule::budget(&sweep.spec, benchmarks * candidates.len())
            / benchmarks as f64;
        let seconds = seconds.max(LEAST_TRYING_SECONDS);
        let rivals: Vec<&Untimed> = candidates.iter().map(|one| one.untimed).collect();
        let has_launcher = candidates.iter().any(|one| sweep.builds[one.build].has_launcher());
        let habits = habits::of(benchmark, &rivals, has_launcher);
        let refusal = clocks::refusal(benchmark, &rivals, &habits);
        let failed = Default::default();
        let trial =
            Trial { session, benchmark: index, candidates: &candidates, seconds, habits, failed };
        let Chosen { choice, conflict, cpu_ns } = trial.choose()?;
        let mut failed = trial.failed.into_inner();
        for (build, cpu_ns) in cpu_ns {
            let cell = &mut self.cells[build][index];
            cell.cpu_ns = cpu_ns;
            cell.failure = failed.remove(&build).or(refusal.clone());
        }
        if let Some(first) = candidates.first() {
            let note = clocks::allow_for_quota(benchmark, &rivals, &choice, &mut figures);
            self.notes.extend(note.map(|note| (first.build, note)));
        }
        if let Some((obstacle, first)) = conflict.zip(candidates.first()) {
            let name = &benchmark.name;
            let note = match (choice.turns, &obstacle) {
                (None, _) => format!("`{name}` could not be timed in lockstep, as {obstacle}."),
                (Some(_), Obstacle::Waits(_))
                    if benchmark.read.is_none() && benchmark.metric == Metric::Time =>
                {
                    figures[0].quantity = Metric::Cpu.into();
                    format!(
                        "`{name}` was timed in lockstep, as asked, which counts only CPU time, though {obstacle}. Waking it for each turn adds to that CPU time."
                    )
                }
                (Some(_), _) => {
                    format!("`{name}` was timed in lockstep, as asked, though {obstacle}.")
                }
            };
            self.notes.push((first.build, note));
        }
        self.choices.push(choice);
        self.figures.extend(figures);
        Ok(())
    }

    fn workload(&self) -> Workload {
        let linking = |is_movable: bool| {
            let own = self.link_seconds.iter().filter(|((.., movable), _)| *movable == is_movable);
            let seconds: Vec<_> = own.map(|(_, seconds)| *seconds).collect();
            seconds.iter().sum::<f64>() / cores::count().min(seconds.len()).max(1) as f64
        };
        let costs = Costs {
            round: self.choices.iter().map(|choice| choice.round_seconds).sum(),
            linking: linking(true),
            relinking: linking(false),
        };
        Workload { variants: self.timed_variants, costs }
    }
}

/// Whether a build failed without an error from the compiler or the linker.
fn is_unexplained(failure: &Failure) -> bool {
    failure.status == Status::BuildFailed && !failure.detail.contains(" error: ")
}

/// Every build must report what the first sound one does.
pub(super) fn figures(
    index: BenchmarkId,
    benchmark: &Benchmark,
    untimed: &PerBuild<Tried<Untimed>>,
) -> Vec<Figure> {
    let figure = |params, quantity| Figure { benchmark: index, params, quantity };
    let Some(first) = untimed.iter().flatten().next() else {
        let params = [(BENCHMARK.to_owned(), Value::Text(benchmark.name.clone()))].into();
        return vec![figure(params, benchmark.metric.into())];
    };
    let readings = first.last().ran.readings.iter().cloned();
    readings.map(|reading| figure(reading.params, reading.quantity)).collect()
}
