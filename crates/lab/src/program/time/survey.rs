//! A program's first chunk: builds it, runs each benchmark untimed, and checks the binaries.

use crate::harness::launch::Launch;
use crate::os::process::Cancel;
use crate::program::build::copy::BuiltCopy;
use crate::program::build::snapshot::Compiled;
use crate::program::build::verify;
use crate::program::build::verify::Verified;
use crate::program::session::{ProgramSweep, Session};
use crate::program::shell::Tried;
use crate::program::time::run::{BenchmarkRun, Ran};
use crate::program::time::watch::OpenedFiles;
use crate::{Progress, Result};
use model::subject::param::{Value, describe};
use model::subject::program::{BENCHMARK, Benchmark};
use model::sweep::build::Role;
use model::sweep::runs::{Cell, Failure, Figure, Run, Survey};
use model::sweep::schedule::Schedule;
use model::sweep::variant::Status;
use std::collections::HashMap;
use std::time::Instant;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Surveyed {
    pub survey: Survey,
    pub snapshot: String,
    /// What a reader must know, each about one build.
    pub notes: Vec<(usize, String)>,
}

/// One benchmark in one copy.
#[derive(Clone)]
struct FirstRun {
    ran: Ran,
    verified: Verified,
    seconds: f64,
}

/// The share of a survey that building is taken to be.
const BUILDING: f64 = 0.8;

pub fn survey(
    task: ProgramSweep<'_>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Surveyed> {
    let session = Session::open(task, cancel, progress)?;
    let builds = &task.sweep.builds;
    let all: Vec<usize> = (0..builds.len()).collect();
    let copies = session.copies(&all, &|share| progress(Progress::Working(BUILDING * share)))?;
    let mut figures = Vec::new();
    let mut cells = vec![Vec::new(); builds.len()];
    let mut notes = Vec::new();
    let mut round = 0.0;
    let mut variants = 0;
    let mut linking = HashMap::new();
    let mut checked = HashMap::new();
    for (index, benchmark) in session.program.benchmark.iter().enumerate() {
        let mut by_copy = HashMap::new();
        let mut first_runs = Vec::<Tried<FirstRun>>::new();
        for (build, copy) in copies.iter().enumerate() {
            // Builds that share a copy may still be launched differently.
            let key = |copy: &BuiltCopy| {
                (
                    copy.key.clone(),
                    builds[build].recipe().map(|recipe| format!("{:?}", recipe.added)),
                )
            };
            if let Ok(copy) = copy
                && !by_copy.contains_key(&key(copy))
            {
                by_copy.insert(key(copy), session.run_untimed(copy, build, index, &mut checked)?);
            }
            first_runs.push(
                copy.as_ref().map_err(Failure::clone).and_then(|copy| by_copy[&key(copy)].clone()),
            );
            let done = (index * builds.len() + build + 1) as f64
                / (session.program.benchmark.len() * builds.len()) as f64;
            progress(Progress::Working(BUILDING + (1.0 - BUILDING) * done));
        }
        // Every build must report what the first sound one does.
        let own: Vec<Figure> = match first_runs.iter().flatten().next() {
            Some(first) => first
                .ran
                .readings
                .iter()
                .map(|reading| Figure {
                    benchmark: index,
                    params: reading.params.clone(),
                    quantity: reading.quantity.clone(),
                })
                .collect(),
            None => vec![Figure {
                benchmark: index,
                params: [(BENCHMARK.to_owned(), Value::Text(benchmark.name.clone()))].into(),
                quantity: benchmark.metric.into(),
            }],
        };
        for (number, (build, first_run)) in builds.iter().zip(&first_runs).enumerate() {
            let cell = match first_run {
                Ok(first_run) => {
                    notes
                        .extend(first_run.verified.notes.iter().map(|note| (number, note.clone())));
                    cell(
                        first_run,
                        first_runs[build.baseline].as_ref().ok(),
                        build.role,
                        benchmark.check_output,
                        &own,
                    )
                }
                Err(failure) => Cell { failure: Some(failure.clone()), ..Cell::default() },
            };
            if let Ok(first_run) = first_run
                && task.sweep.is_timed(&cell, number)
            {
                round += first_run.seconds;
                variants += 1;
                linking.insert((number, cell.binaries.clone()), first_run.verified.link_seconds);
            }
            cells[number].push(cell);
        }
        figures.extend(own);
    }
    let mut schedule = Schedule::new(
        &task.sweep.spec,
        variants,
        round,
        linking.values().sum::<f64>() / crate::os::cores::count().min(linking.len().max(1)) as f64,
    );
    if variants == 0 {
        schedule.passes = 0;
    }
    Ok(Surveyed { survey: Survey { figures, cells, schedule }, snapshot: session.snapshot, notes })
}

fn cell(
    own: &FirstRun,
    baseline: Option<&FirstRun>,
    role: Role,
    checks_output: bool,
    figures: &[Figure],
) -> Cell {
    let is_same_code = role == Role::Compared
        && baseline
            .is_some_and(|baseline| baseline.verified.fingerprint == own.verified.fingerprint);
    let cell = Cell {
        failure: None,
        is_same_code,
        is_optimised: own.verified.is_optimised,
        binaries: own.verified.binaries.clone(),
        coverage: (!own.verified.binaries.is_empty()).then_some(own.verified.coverage),
        output: checks_output.then(|| baseline.unwrap_or(own).ran.output.clone()),
    };
    Cell {
        failure: accept(&own.ran, &cell, role, &figures.iter().collect::<Vec<_>>()).err(),
        ..cell
    }
}

const UNSTEADY: &str =
    "its output changes from run to run; make it steady, or set check_output = false";

/// A run's figures in the order of the survey's, if its output is as it must be.
pub(crate) fn accept(ran: &Ran, cell: &Cell, role: Role, figures: &[&Figure]) -> Tried<Run> {
    let wrong = |why: &str| Failure::new(Status::WrongOutput, why);
    if cell.output.as_ref().is_some_and(|output| *output != ran.output) {
        return Err(wrong(match role {
            Role::Compared => {
                "its output differs from the baseline's; if that is expected, set check_output = false"
            }
            _ => UNSTEADY,
        }));
    }
    let value = |figure: &&Figure| {
        let found = ran
            .readings
            .iter()
            .find(|reading| reading.params == figure.params && reading.quantity == figure.quantity);
        found.map(|reading| reading.value).ok_or_else(|| {
            wrong(&format!(
                "the figure for {} is missing from its output",
                describe(&figure.params)
            ))
        })
    };
    Ok(Run { usage: ran.usage, values: figures.iter().map(value).collect::<Tried<_>>()? })
}

impl Session<'_> {
    /// `checked` remembers verdicts on binaries, which benchmarks mostly share.
    fn run_untimed(
        &self,
        copy: &BuiltCopy,
        build: usize,
        index: usize,
        checked: &mut HashMap<(String, Vec<String>), Tried<Verified>>,
    ) -> Result<Tried<FirstRun>> {
        if let Some(failure) = &copy.setups[index] {
            return Ok(Err(failure.clone()));
        }
        let benchmark = &self.program.benchmark[index];
        let recipe = self.task.sweep.builds[build].recipe().expect("it was built");
        let watch = OpenedFiles::start(&copy.tree, copy.compiled(Compiled::Linked))?;
        let warmed = self.warm_up(copy, benchmark, &Launch::of(&recipe.added)?)?;
        let key = (copy.key.clone(), watch.opened());
        // That explains a crash better than the crash does.
        let (ran, seconds) = match verify::obstacle(copy, recipe, &key.1).map_or(warmed, Err) {
            Ok(warmed) => warmed,
            Err(failure) => return Ok(Err(failure)),
        };
        if !checked.contains_key(&key) {
            let verified = match self.program.build {
                Some(_) => verify::verify(copy, recipe, &key.1, &self.shell.workshop)?,
                None => Ok(Verified::default()),
            };
            checked.insert(key.clone(), verified);
        }
        Ok(checked[&key].clone().map(|mut verified| {
            verified.fingerprint += &format!("{:?}", recipe.added);
            FirstRun { ran, verified, seconds }
        }))
    }

    /// Gives the last of the untimed runs, and the seconds that it took in all.
    fn warm_up(
        &self,
        copy: &BuiltCopy,
        benchmark: &Benchmark,
        launch: &Launch,
    ) -> Result<Tried<(Ran, f64)>> {
        let mut last = None::<(Ran, f64)>;
        for _ in 0..=benchmark.warmup {
            let start = Instant::now();
            match (BenchmarkRun {
                shell: &self.shell,
                copy,
                benchmark,
                environment: Vec::new(),
                launch,
            })
            .run()?
            {
                Ok(ran)
                    if benchmark.check_output
                        && last.as_ref().is_some_and(|(last, _)| last.output != ran.output) =>
                {
                    return Ok(Err(Failure::new(Status::WrongOutput, UNSTEADY)));
                }
                Ok(ran) => last = Some((ran, start.elapsed().as_secs_f64())),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        Ok(Ok(last.expect("it ran")))
    }
}
