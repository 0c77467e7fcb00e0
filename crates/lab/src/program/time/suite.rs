//! The survey and the passes of a sweep. Each takes its programs one by one, as sweeps of their own, and joins the results.

use crate::os::process::Cancel;
use crate::os::{clock, disk};
use crate::program::session::ProgramSweep;
use crate::program::time::pass;
use crate::program::time::survey::{self, Surveyed, Workload};
use crate::{Error, Progress, Result};
use model::ids::{CellId, PerBenchmark, PerBuild};
use model::subject::param::Value;
use model::subject::program::Program;
use model::subject::suite::PROGRAM;
use model::sweep::Sweep;
use model::sweep::build::Support;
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
    let owner = match &task.sweep.spec.program.0[place].name {
        Some(name) => format!("{} {name}", task.owner),
        None => task.owner.to_owned(),
    };
    work(ProgramSweep { sweep: &task.sweep.of_program(place), owner: &owner, ..task })
}

pub fn survey(
    task: ProgramSweep<'_>,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Surveyed> {
    let sweep = task.sweep;
    let mut whole = Surveyed { survey: empty(sweep), sources: Vec::new(), notes: Vec::new() };
    let mut workload = Workload::default();
    let start = clock::now();
    for (place, program) in sweep.spec.program.0.iter().enumerate() {
        let surveyed = with_program(task, place, |task| {
            survey::survey(task, cancel, &|news| {
                progress(in_suite(news, sweep, place, clock::seconds_since(start)));
            })
        });
        let (own, more) = match surveyed {
            // A named program's failure is shown in its rows, and the others are still measured.
            Err(error @ (Error::Failed(_) | Error::Input(_))) if program.name.is_some() => {
                progress(Progress::News(with_name(program, error.to_string())));
                (failed(&sweep.of_program(place), &error.to_string()), Workload::default())
            }
            other => other.map_err(disk::explain)?,
        };
        join(&mut whole, own, program);
        workload.variants += more.variants;
        workload.costs.round += more.costs.round;
        workload.costs.linking += more.costs.linking;
        workload.costs.relinking += more.costs.relinking;
        workload.costs.survey += more.costs.survey;
    }
    whole.survey.schedule = workload.schedule(&sweep.spec, &mut whole.survey.choices.raw);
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
    let mut survey = empty(sweep);
    for (index, benchmark) in sweep.spec.program.benchmarks().enumerate() {
        survey.figures.extend(survey::figures(index.into(), benchmark, &PerBuild::new()));
        survey.choices.push(Default::default());
        for (cells, build) in survey.cells.iter_mut().zip(&sweep.builds) {
            let failure = match &build.support {
                Support::Unsupported(reason) => Failure::new(Status::Unsupported, reason),
                Support::Supported(_) => Failure::new(Status::BuildFailed, why),
            };
            cells.push(Cell { failure: Some(failure), ..Cell::default() });
        }
    }
    Surveyed { survey, sources: vec![Source::default()], notes: Vec::new() }
}

/// Adds one program's survey to those before it.
fn join(whole: &mut Surveyed, own: Surveyed, program: &Program) {
    let Surveyed { survey, sources, notes } = own;
    for mut figure in survey.figures {
        figure.benchmark += whole.survey.choices.len();
        if let Some(name) = &program.name {
            figure.params.shift_insert(0, PROGRAM.to_owned(), Value::Text(name.clone()));
        }
        whole.survey.figures.push(figure);
    }
    whole.survey.choices.extend(survey.choices);
    for (all, cells) in whole.survey.cells.iter_mut().zip(survey.cells) {
        all.extend(cells);
    }
    whole.notes.extend(notes.into_iter().map(|(build, note)| (build, with_name(program, note))));
    whole.sources.extend(sources.into_iter().map(|copied| Source {
        program: program.name.clone(),
        source: program.source.clone(),
        ..copied
    }));
}

/// Puts a program's name, if it has one, before a message about it.
fn with_name(program: &Program, text: String) -> String {
    match &program.name {
        Some(name) => format!("{name}: {text}"),
        None => text,
    }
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
        Progress::News(text) => Progress::News(with_name(&programs.0[place], text)),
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
    let mut done = 0;
    for place in 0..programs.0.len() {
        let range = programs.benchmarks_of(place);
        let own = cells.iter().filter(|cell| range.contains(&cell.benchmark));
        let own: Vec<_> =
            own.map(|&cell| CellId { benchmark: cell.benchmark - range.start, ..cell }).collect();
        if own.is_empty() {
            continue;
        }
        let (runs, conditions) = with_program(task, place, |task| {
            pass::pass(task, &own, number, cancel, &|news| match news {
                Progress::Working(share) => {
                    progress(Progress::Working(
                        (done as f64 + share * own.len() as f64) / cells.len() as f64,
                    ));
                }
                other => progress(other),
            })
        })?;
        all.extend(
            runs.into_iter().map(|one| Series { benchmark: one.benchmark + range.start, ..one }),
        );
        parts.push(conditions);
        done += own.len();
    }
    Ok((all, together(&parts)))
}

/// The load is the mean of the parts', each weighed by its time.
fn together(parts: &[Conditions]) -> Conditions {
    let mut all = Conditions::default();
    let seconds = parts.iter().map(|part| part.timing_seconds).sum::<f64>().max(f64::MIN_POSITIVE);
    for part in parts {
        all.timing_seconds += part.timing_seconds;
        all.linking_seconds += part.linking_seconds;
        all.contended += part.contended * part.timing_seconds / seconds;
        all.other_load += part.other_load * part.timing_seconds / seconds;
        all.reference_ns.extend(&part.reference_ns);
    }
    all
}
