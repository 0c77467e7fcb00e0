//! A program's first chunk: builds it, runs each benchmark untimed, and chooses how it is timed.

use crate::os::cores;
use crate::os::process::Cancel;
use crate::program::build::copy::BuiltCopy;
use crate::program::session::{ProgramSweep, Session};
use crate::program::shell::Tried;
use crate::program::time::accept::{Clock, accept};
use crate::program::time::obstacle::Obstacle;
use crate::program::time::trial::{Candidate, Chosen, Trial};
use crate::program::time::untimed::{Surveyor, Untimed};
use crate::{Progress, Result};
use model::subject::param::Value;
use model::subject::program::{BENCHMARK, Benchmark, Metric};
use model::sweep::build::Role;
use model::sweep::runs::{Cell, Failure, Figure, Survey};
use model::sweep::schedule::{Costs, Schedule};
use model::sweep::timing::Choice;
use std::collections::HashMap;
use std::sync::Arc;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Surveyed {
    pub survey: Survey,
    pub snapshot: String,
    /// What a reader must know, each about one build.
    pub notes: Vec<(usize, String)>,
}

/// The share of a survey that building is taken to be.
const BUILDING: f64 = 0.8;
/// The share of the passes' time that may go, beforehand, to confirming the length of a turn.
const TRYING: f64 = 0.04;
/// That may always take so long.
const LEAST_TRYING_SECONDS: f64 = 2.0;

/// What the benchmarks so far have shown.
struct Findings<'a> {
    session: &'a Session<'a>,
    copies: Vec<Tried<Arc<BuiltCopy>>>,
    figures: Vec<Figure>,
    cells: Vec<Vec<Cell>>,
    choices: Vec<Choice>,
    notes: Vec<(usize, String)>,
    timed_variants: usize,
    /// By build, binaries and whether they are movable.
    link_seconds: HashMap<(usize, Vec<String>, bool), f64>,
}

pub fn survey(
    task: ProgramSweep<'_>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Surveyed> {
    let session = Session::open(task, cancel, progress)?;
    let builds = Vec::from_iter(0..task.sweep.builds.len());
    let mut findings = Findings {
        session: &session,
        copies: session.copies(&builds, &|share| progress(Progress::Working(BUILDING * share)))?,
        figures: Vec::new(),
        cells: vec![Vec::new(); builds.len()],
        choices: Vec::new(),
        notes: Vec::new(),
        timed_variants: 0,
        link_seconds: HashMap::new(),
    };
    let mut surveyor = Surveyor::new(&session);
    let benchmarks = session.program.benchmark.len();
    for index in 0..benchmarks {
        let untimed = findings.run_untimed(&mut surveyor, index, &|share| {
            let done = (index as f64 + share) / benchmarks as f64;
            progress(Progress::Working(BUILDING + (1.0 - BUILDING) * done));
        })?;
        findings.add(index, &untimed)?;
    }
    let schedule = findings.schedule();
    let Findings { figures, cells, choices, notes, .. } = findings;
    let survey = Survey { figures, cells, schedule, choices, doubts: Vec::new() };
    Ok(Surveyed { survey, snapshot: session.snapshot.clone(), notes })
}

impl Findings<'_> {
    /// One for each build. Builds that would do exactly the same share theirs.
    fn run_untimed(
        &self,
        surveyor: &mut Surveyor<'_>,
        index: usize,
        progress: &dyn Fn(f64),
    ) -> Result<Vec<Tried<Untimed>>> {
        let sweep = self.session.task.sweep;
        let mut all = Vec::<Tried<Untimed>>::new();
        let mut first_of_its_kind = HashMap::new();
        for (build, copy) in self.copies.iter().enumerate() {
            all.push(match copy {
                Err(failure) => Err(failure.clone()),
                Ok(copy) => {
                    let launch =
                        sweep.builds[build].recipe().map(|recipe| format!("{:?}", recipe.added));
                    let kind = (&copy.key, launch, sweep.command(build, index));
                    match all.get(*first_of_its_kind.entry(kind).or_insert(build)) {
                        Some(shared) => shared.clone(),
                        None => surveyor.run(copy, build, index)?,
                    }
                }
            });
            progress(all.len() as f64 / self.copies.len() as f64);
        }
        Ok(all)
    }

    fn add(&mut self, index: usize, untimed: &[Tried<Untimed>]) -> Result<()> {
        let session = self.session;
        let sweep = session.task.sweep;
        let benchmark = &session.program.benchmark[index];
        let mut figures = figures(index, benchmark, untimed);
        let mut candidates = Vec::new();
        for (build, (about, own)) in sweep.builds.iter().zip(untimed).enumerate() {
            let baseline = untimed[about.baseline].as_ref().ok();
            let mut cell = match own {
                Ok(own) => cell(own, baseline, about.role, benchmark.check_output, &figures),
                Err(failure) => Cell { failure: Some(failure.clone()), ..Cell::default() },
            };
            // Nothing is known of these commands' code.
            cell.is_same_code &= !session.program.is_versus();
            if let (Ok(own), Ok(copy)) = (own, &self.copies[build]) {
                self.notes.extend(own.verified.notes.iter().map(|note| (build, note.clone())));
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
        let Chosen { choice, conflict, cpu_ns } =
            Trial { session, benchmark: index, candidates: &candidates, seconds }.choose()?;
        for (candidate, cpu_ns) in candidates.iter().zip(cpu_ns) {
            self.cells[candidate.build][index].cpu_ns = cpu_ns;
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

    fn schedule(&self) -> Schedule {
        let linking = |is_movable: bool| {
            let own = self.link_seconds.iter().filter(|((.., movable), _)| *movable == is_movable);
            let seconds = Vec::from_iter(own.map(|(_, seconds)| *seconds));
            seconds.iter().sum::<f64>() / cores::count().min(seconds.len()).max(1) as f64
        };
        let costs = Costs {
            round: self.choices.iter().map(|choice| choice.round_seconds).sum(),
            linking: linking(true),
            relinking: linking(false),
        };
        let schedule = match self.timed_variants {
            0 => Schedule { layouts: 1, rounds: 1, ..Schedule::default() },
            variants => Schedule::new(&self.session.task.sweep.spec, variants, costs),
        };
        // A test would otherwise fill its whole second with runs of a tiny program.
        #[cfg(feature = "testing")]
        if std::env::var_os("COALMINE_TEST_FEW_REPEATS").is_some() {
            return Schedule { layouts: schedule.layouts.min(2), rounds: 1, ..schedule };
        }
        schedule
    }
}

/// Every build must report what the first sound one does.
fn figures(index: usize, benchmark: &Benchmark, untimed: &[Tried<Untimed>]) -> Vec<Figure> {
    let figure = |params, quantity| Figure { benchmark: index, params, quantity };
    let Some(first) = untimed.iter().flatten().next() else {
        let params = [(BENCHMARK.to_owned(), Value::Text(benchmark.name.clone()))].into();
        return vec![figure(params, benchmark.metric.into())];
    };
    let readings = first.last().ran.readings.iter().cloned();
    readings.map(|reading| figure(reading.params, reading.quantity)).collect()
}

fn cell(
    own: &Untimed,
    baseline: Option<&Untimed>,
    role: Role,
    checks_output: bool,
    figures: &[Figure],
) -> Cell {
    let is_same_code = role == Role::Compared
        && baseline
            .is_some_and(|baseline| baseline.verified.fingerprint == own.verified.fingerprint);
    let cell = Cell {
        is_same_code,
        is_optimised: own.verified.is_optimised,
        binaries: own.verified.binaries.clone(),
        coverage: (!own.verified.binaries.is_empty()).then_some(own.verified.coverage),
        output: checks_output.then(|| baseline.unwrap_or(own).last().ran.output.clone()),
        is_movable: own.is_movable,
        ..Cell::default()
    };
    let failure: Option<Failure> =
        accept(&own.last().ran, &cell, role, &Vec::from_iter(figures), Clock::Wall).err();
    Cell { failure, ..cell }
}
