//! A program's first chunk: builds it, runs each benchmark untimed, and chooses how it is timed.

use crate::os::process::Cancel;
use crate::os::{clock, cores};
use crate::program::build::copy::BuiltCopy;
use crate::program::session::{ProgramSweep, Session};
use crate::program::shell::Tried;
use crate::program::time::forecast::Forecast;
use crate::program::time::observed::Untimed;
use crate::program::time::outside;
use crate::program::time::preflight::{self, Preflight};
use crate::program::time::prepared::PreparedBuild;
use crate::program::time::trial::{Chosen, SurveyedBuild, Trial};
use crate::program::time::untimed::Surveyor;
use crate::program::time::{cell, clocks, habits, repeat};
use crate::{Progress, Result};
use model::ids::{BenchmarkId, BuildId, PerBenchmark, PerBuild};
use model::subject::param::Value;
use model::subject::program::{BENCHMARK, Benchmark, Metric, SERVER_CPU};
use model::sweep::build::Role;
use model::sweep::runs::{Cell, Failure, Figure, Survey};
use model::sweep::schedule::Schedule;
use model::sweep::source::Source;
use model::sweep::spec::Spec;
use model::sweep::timing::Choice;
use model::sweep::variant::Status;
use std::collections::HashMap;
use std::sync::Arc;
use timing::eligibility::SequentialReason;
use timing::schedule::Costs;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Surveyed {
    pub survey: Survey,
    /// One for each program.
    pub sources: Vec<Source>,
    /// What a reader must know, each about one build.
    pub notes: Vec<(BuildId, String)>,
}

/// What the benchmarks so far have shown.
struct SurveyState<'a> {
    session: &'a Session<'a>,
    copies: PerBuild<Tried<Arc<BuiltCopy>>>,
    /// The baselines under which no benchmark works, with the failure of each benchmark.
    failed_baselines: HashMap<BuildId, PerBenchmark<Failure>>,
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
    pub fn schedule(self, spec: &Spec, choices: &mut [Choice]) -> Schedule {
        let schedule = match self.variants {
            0 => Schedule { links: 1, rounds: 1, ..Schedule::default() },
            variants => timing::schedule::plan(spec, variants, self.costs, choices),
        };
        // A test would otherwise fill its whole second with runs of a tiny program.
        #[cfg(feature = "testing")]
        if std::env::var_os("COALMINE_TEST_FEW_REPEATS").is_some() {
            return Schedule {
                links: schedule.rounds.min(2),
                rounds: schedule.rounds.min(2),
                ..schedule
            };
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
    let mut state = SurveyState {
        session: &session,
        copies: PerBuild::new(),
        failed_baselines: HashMap::new(),
        figures: Vec::new(),
        cells: vec![PerBenchmark::new(); task.sweep.builds.len()].into(),
        choices: PerBenchmark::new(),
        notes: Vec::new(),
        timed_variants: 0,
        link_seconds: HashMap::new(),
    };
    let mut surveyor = Surveyor::new(&session, progress);
    let start = clock::now();
    let forecast = state.check_baselines(&mut surveyor, progress)?;
    state.build(&|done| progress(forecast.while_building(done)))?;
    let benchmarks = session.program.benchmark.len();
    for index in session.program.benchmark.indices() {
        let untimed = state.run_untimed(&mut surveyor, index, &|share| {
            progress(forecast.while_surveying((index.index() as f64 + share) / benchmarks as f64));
        })?;
        state.add(index, &untimed)?;
    }
    session.shell.check_guarded()?;
    let seconds = clock::seconds_since(start) - session.building_seconds();
    let workload = state.workload(seconds + surveyor.earlier_seconds);
    state.notes.extend(surveyor.shortage.take().map(|note| (BuildId::new(0), note)));

    let SurveyState { figures, cells, choices, notes, .. } = state;
    let survey =
        Survey { figures, cells, schedule: Schedule::default(), choices, doubts: Vec::new() };
    Ok((Surveyed { survey, sources: vec![session.source.clone()], notes }, workload))
}

impl SurveyState<'_> {
    /// Tries the baselines one by one, until some benchmark works under one.
    fn check_baselines(
        &mut self,
        surveyor: &mut Surveyor<'_>,
        progress: &dyn Fn(Progress),
    ) -> Result<Forecast> {
        let session = self.session;
        let baselines = if session.program.build.is_some() {
            preflight::baselines(session)
        } else {
            Vec::new()
        };
        for build in baselines {
            let preflight = Preflight::of(session, surveyor, build, progress)?;
            if preflight.runs.iter().all(Tried::is_err) {
                self.failed_baselines
                    .insert(build, preflight.runs.into_iter().filter_map(Tried::err).collect());
                continue;
            }
            let forecast = preflight.forecast(session);
            for ((index, benchmark), run) in
                session.program.benchmark.iter_enumerated().zip(&preflight.runs)
            {
                match (run, &preflight.copy) {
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
            let mut rival = PreparedBuild::new(self.session, build, 0, copy.clone())?;
            rival.habits[index].idle_processes = untimed.last().ran.accounts.left.len();
            rival.habits[index].cpus = Some(untimed.cpus);
            let note = if untimed.is_long() {
                Ok(untimed.outside.clone())
            } else {
                outside::note(self.session, &rival, index, &untimed.verified)?.map(|(note, _)| note)
            };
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
    fn inherited_failure(&self, build: BuildId, index: BenchmarkId) -> Option<Failure> {
        let sweep = self.session.task.sweep;
        let root = sweep.root(build);
        sweep.builds[build].recipe()?;
        let failure = self.failed_baselines.get(&root)?[index].clone();
        let is_its_own = root == build || sweep.builds[build].role == Role::Control;
        let detail = format!("not tried, as its baseline failed: {}", failure.detail);
        Some(if is_its_own { failure } else { Failure { detail, ..failure } })
    }

    fn build(&mut self, progress: &dyn Fn(f64)) -> Result<()> {
        let inherited: PerBuild<_> = self
            .cells
            .indices()
            .map(|build| self.inherited_failure(build, BenchmarkId::new(0)))
            .collect();
        let wanted: Vec<_> =
            inherited.indices().filter(|&build| inherited[build].is_none()).collect();
        let mut built = self.session.copies(&wanted, progress)?;
        // A download or a race may have failed it, which is no fault of its profile.
        for (build, copy) in wanted.iter().zip(&mut built) {
            if copy.as_ref().is_err_and(is_unexplained) {
                *copy = self.session.copies(&[*build], &|_| {})?.remove(0);
            }
        }
        let mut built = built.into_iter();
        self.copies = inherited
            .into_iter()
            .filter_map(|failure| failure.map(Err).or_else(|| built.next()))
            .collect();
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
                Err(failure) => {
                    Err(self.inherited_failure(build, index).unwrap_or(failure.clone()))
                }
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
        let mut builds = Vec::new();
        for (build, runs) in untimed.iter_enumerated() {
            let cell = cell::of(sweep, build, benchmark, index, untimed, &figures);
            if let (Ok(runs), Ok(copy)) = (runs, &self.copies[build]) {
                let notes = cell::notes(sweep, build, benchmark, runs, untimed);
                self.notes.extend(notes.into_iter().map(|note| (build, note)));
                if sweep.is_timed(&cell, build) {
                    builds.push(SurveyedBuild { build, copy, cell: cell.clone(), untimed: runs });
                    let key = (build, cell.binaries.clone(), runs.is_movable);
                    self.link_seconds.insert(key, runs.link_seconds);
                }
            }
            self.cells[build].push(cell);
        }
        self.timed_variants += builds.len();
        let rivals: Vec<&Untimed> = builds.iter().map(|surveyed| surveyed.untimed).collect();
        let has_launcher =
            builds.iter().any(|surveyed| sweep.builds[surveyed.build].has_launcher());
        let habits = habits::of(benchmark, &rivals, has_launcher);
        let trial = Trial {
            session,
            benchmark: index,
            figures: &figures,
            builds: &builds,
            habits: &habits,
        };
        let Chosen { choice, conflict, run_ns } = trial.choose()?;
        let refusal = clocks::refusal(benchmark, &rivals, &habits);
        for (build, run_ns) in run_ns {
            let cell = &mut self.cells[build][index];
            cell.run_ns = run_ns.clone().unwrap_or_default();
            cell.failure = run_ns.err().or(refusal.clone());
        }
        if let Some(first) = builds.first() {
            let quota = clocks::allow_for_quota(benchmark, &rivals, &choice, &mut figures);
            let conflict =
                conflict.map(|reason| settle_conflict(benchmark, &choice, &reason, &mut figures));
            let crowding = habits::crowding_note(benchmark, &rivals, &habits);
            let set_time = first.untimed.has_set_time.then(|| {
                format!(
                    "The client of `{}` runs for a set time, so a slower server does less work and its CPU time shows nothing. Give the client a set number of requests.",
                    benchmark.name
                )
            });
            let notes = [quota, conflict, crowding, set_time].into_iter().flatten();
            self.notes.extend(notes.map(|note| (first.build, note)));
        }
        self.choices.push(choice);
        self.figures.extend(figures);
        Ok(())
    }

    fn workload(&self, survey_seconds: f64) -> Workload {
        let costs = Costs {
            round: self.choices.iter().map(|choice| choice.round_seconds).sum(),
            linking: self.linking_seconds(true),
            relinking: self.linking_seconds(false),
            survey: survey_seconds,
        };
        Workload { variants: self.timed_variants, costs }
    }

    /// What it takes, on all cores, to link the builds whose functions can be moved, or the others.
    fn linking_seconds(&self, is_movable: bool) -> f64 {
        let links = self.link_seconds.iter().filter(|((.., movable), _)| *movable == is_movable);
        let seconds: Vec<f64> = links.map(|(_, seconds)| *seconds).collect();
        let jobs = self.choices.iter().map(|choice| choice.jobs).max().unwrap_or(1);
        jobs as f64 * seconds.iter().sum::<f64>()
            / cores::count().min(jobs * seconds.len()).max(1) as f64
    }
}

/// For a benchmark that asks for lockstep against some reason. Gives what a reader must know.
fn settle_conflict(
    benchmark: &Benchmark,
    choice: &Choice,
    reason: &SequentialReason,
    figures: &mut [Figure],
) -> String {
    let name = &benchmark.name;
    match (choice.turns, reason) {
        (None, _) => format!("`{name}` could not be timed in lockstep, as {reason}."),
        (Some(_), SequentialReason::Waits(_))
            if benchmark.read.is_none()
                && benchmark.metric == Metric::Time
                && !choice.habits.is_timed_by_wall =>
        {
            figures[0].quantity = Metric::Cpu.into();
            format!(
                "`{name}` was timed in lockstep, as asked, which counts only CPU time, though {reason}. Waking it for each turn adds to that CPU time."
            )
        }
        (Some(_), _) => format!("`{name}` was timed in lockstep, as asked, though {reason}."),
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
    let mut figures = Vec::new();
    if let Some(first) = untimed.iter().flatten().next() {
        for reading in first.last().ran.readings.iter().cloned() {
            if (first.has_set_time || first.last().has_foreign_server)
                && reading.quantity.metric == SERVER_CPU
            {
                continue;
            }
            figures.push(Figure {
                benchmark: index,
                params: reading.params,
                quantity: reading.quantity,
                step_pct: reading.step_pct,
            });
        }
    } else {
        let params = [(BENCHMARK.to_owned(), Value::Text(benchmark.name.clone()))].into();
        figures.push(Figure {
            benchmark: index,
            params,
            quantity: benchmark.metric.into(),
            step_pct: None,
        });
    }
    figures
}
