//! A suite's survey and passes. Each takes the programs one by one, as sweeps of their own, and joins what they give.

use crate::os::clock;
use crate::os::process::Cancel;
use crate::program::session::ProgramSweep;
use crate::program::time::survey::{self, Surveyed, Workload};
use crate::{Error, Progress, Result};
use model::ids::{CellId, PerBenchmark, PerBuild};
use model::subject::param::Value;
use model::subject::suite::PROGRAM;
use model::sweep::Sweep;
use model::sweep::build::{Build, Support};
use model::sweep::runs::{Cell, Failure, Series, Survey};
use model::sweep::schedule::Schedule;
use model::sweep::source::Source;
use model::sweep::variant::{Conditions, Status};

/// Gives `work` the sweep of one program.
fn with_program<T>(
    task: ProgramSweep<'_>,
    place: usize,
    work: impl FnOnce(ProgramSweep<'_>) -> T,
) -> T {
    // Two programs may share a build, and each must then set it up for itself.
    let owner = format!("{} {place}", task.owner);
    work(ProgramSweep { sweep: &task.sweep.of_program(place), owner: &owner, ..task })
}

pub fn survey(
    task: ProgramSweep<'_>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Surveyed> {
    let sweep = task.sweep;
    let mut whole =
        Surveyed { survey: empty(sweep), snapshot: None, sources: Vec::new(), notes: Vec::new() };
    let mut workload = Workload::default();
    let start = clock::now();
    for (place, name) in sweep.spec.program.names().enumerate() {
        let tell = |own| progress(in_suite(own, sweep, place, clock::seconds_since(start)));
        let (own, more) =
            with_program(task, place, |task| match survey::of_one_program(task, cancel, &tell) {
                Err(error @ (Error::Failed(_) | Error::Input(_))) => {
                    tell(Progress::News(error.to_string()));
                    Ok((failed(task.sweep, &error.to_string()), Workload::default()))
                }
                other => other,
            })?;
        join(&mut whole, own, name, sweep.spec.program.0[place].source.clone());
        workload.variants += more.variants;
        workload.costs.round += more.costs.round;
        workload.costs.linking += more.costs.linking;
        workload.costs.relinking += more.costs.relinking;
    }
    whole.survey.schedule = workload.schedule(&sweep.spec);
    Ok(whole)
}

fn empty(sweep: &Sweep) -> Survey {
    Survey {
        figures: Vec::new(),
        cells: vec![PerBenchmark::new(); sweep.builds.len()].into(),
        schedule: Schedule::default(),
        choices: PerBenchmark::new(),
        doubts: Vec::new(),
    }
}

/// The survey of a program that could not be fetched or built.
fn failed(sweep: &Sweep, why: &str) -> Surveyed {
    let cell = |build: &Build| {
        let failure = match &build.support {
            Support::Unsupported(reason) => Failure::new(Status::Unsupported, reason),
            Support::Supported(_) => Failure::new(Status::BuildFailed, why),
        };
        Cell { failure: Some(failure), ..Cell::default() }
    };
    let mut survey = empty(sweep);
    for (index, benchmark) in sweep.spec.program.benchmarks().enumerate() {
        survey.figures.extend(survey::figures(index.into(), benchmark, &PerBuild::new()));
        survey.choices.push(Default::default());
        survey
            .cells
            .iter_mut()
            .zip(&sweep.builds)
            .for_each(|(cells, build)| _ = cells.push(cell(build)));
    }
    Surveyed { survey, snapshot: None, sources: Vec::new(), notes: Vec::new() }
}

fn join(whole: &mut Surveyed, own: Surveyed, name: &str, source: Option<String>) {
    let Surveyed { survey, snapshot, mut sources, notes } = own;
    for mut figure in survey.figures {
        figure.benchmark += whole.survey.choices.len();
        figure.params.shift_insert(0, PROGRAM.to_owned(), Value::Text(name.to_owned()));
        whole.survey.figures.push(figure);
    }
    whole.survey.choices.extend(survey.choices);
    whole.survey.cells.iter_mut().zip(survey.cells).for_each(|(all, own)| all.extend(own));
    whole.notes.extend(notes.into_iter().map(|(build, note)| (build, format!("{name}: {note}"))));
    let fetched = sources.pop().unwrap_or_default();
    whole.sources.push(Source {
        program: Some(name.to_owned()),
        source,
        digest: snapshot,
        ..fetched
    });
}

/// The progress of one program's survey, as that of the whole suite's after `spent` seconds.
fn in_suite(own: Progress, sweep: &Sweep, place: usize, spent: f64) -> Progress {
    let programs = &sweep.spec.program;
    let (before, all) = (place as f64, programs.0.len() as f64);
    let passes = Schedule::budget(&sweep.spec, programs.benchmarks().count() * sweep.builds.len());
    // The programs that follow are taken to need as long as those so far.
    match own {
        Progress::Working(share) if place == 0 => Progress::Working(share / all),
        Progress::Working(share) => {
            Progress::Expecting((before + share) / all, spent * (all - before) / before + passes)
        }
        Progress::Expecting(share, own_left) => {
            let so_far = spent + own_left + passes * before / all;
            Progress::Expecting((before + share) / all, so_far * all / (before + 1.0) - spent)
        }
        Progress::News(text) => {
            Progress::News(format!("{}: {text}", programs.names().nth(place).unwrap_or_default()))
        }
        other => other,
    }
}

pub fn pass(
    task: ProgramSweep<'_>,
    cells: &[CellId],
    number: u32,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<(Vec<Series>, Conditions)> {
    let programs = &task.sweep.spec.program;
    let (mut all, mut parts) = (Vec::new(), Vec::new());
    for place in 0..programs.0.len() {
        let range = programs.benchmarks_of(place);
        let own = cells.iter().filter(|cell| range.contains(&cell.benchmark));
        let own: Vec<_> =
            own.map(|&cell| CellId { benchmark: cell.benchmark - range.start, ..cell }).collect();
        if own.is_empty() {
            continue;
        }
        let done = all.len() as f64;
        let tell = |told| match told {
            Progress::Working(share) => {
                progress(Progress::Working((done + share * own.len() as f64) / cells.len() as f64));
            }
            other => progress(other),
        };
        let (runs, conditions) =
            with_program(task, place, |task| super::pass::pass(task, &own, number, cancel, &tell))?;
        all.extend(
            runs.into_iter().map(|one| Series { benchmark: one.benchmark + range.start, ..one }),
        );
        parts.push(conditions);
    }
    Ok((all, together(&parts)))
}

fn together(parts: &[Conditions]) -> Conditions {
    let timing_seconds: f64 = parts.iter().map(|part| part.timing_seconds).sum();
    let mean = |figure: fn(&Conditions) -> f64| {
        let sum: f64 = parts.iter().map(|part| figure(part) * part.timing_seconds).sum();
        sum / timing_seconds.max(f64::MIN_POSITIVE)
    };
    Conditions {
        timing_seconds,
        linking_seconds: parts.iter().map(|part| part.linking_seconds).sum(),
        contended: mean(|part| part.contended),
        other_load: mean(|part| part.other_load),
        reference_ns: parts.iter().flat_map(|part| part.reference_ns.clone()).collect(),
    }
}
