//! One pass of a program: links every rival anew, and has each benchmark's rounds played.

use crate::os::load::{Load, Watch};
use crate::os::process::Cancel;
use crate::os::{clock, cores, disk, load};
use crate::program::build::copy::BuiltCopy;
use crate::program::session::{ProgramSweep, Session};
use crate::program::shell::Tried;
use crate::program::time::host::{Entry, Interruption, RealHost};
use crate::program::time::prepared::PreparedBuild;
use crate::{Progress, Result};
use model::ids::{BenchmarkId, BuildId, CellId};
use model::sweep::habits::Writes;
use model::sweep::row::Timing;
use model::sweep::runs::{Series, Survey};
use model::sweep::variant::Conditions;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use timing::Layout;
use timing::pass::{Heat, heats, play};

/// A rival is prepared once for the benchmarks in which it has its own copy, and once for the others.
type Prepared = BTreeMap<(BuildId, bool), Tried<PreparedBuild>>;

enum Attempt {
    Done(Vec<Series>, Conditions),
    /// It learnt new habits of some benchmark, which this survey has, and must start again.
    Void(Survey),
}

/// `cells` are those that are still to be timed. `number` counts from 0.
pub fn pass(
    task: ProgramSweep<'_>,
    cells: &[CellId],
    number: u32,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<(Vec<Series>, Conditions)> {
    let first = task.sweep.survey().expect("the survey comes first");
    let mut sweep = task.sweep.clone();
    loop {
        let session = Session::open(ProgramSweep { sweep: &sweep, ..task }, cancel, progress);
        let attempted = session.and_then(|session| attempt(&session, cells, number, progress));
        let survey = sweep.survey_mut().expect("the survey comes first");
        match attempted.map_err(disk::explain)? {
            Attempt::Void(amended) => {
                *survey = amended;
                survey.share_placings();
            }
            Attempt::Done(mut all, conditions) => {
                for series in &mut all {
                    let habits = &survey.choices[series.benchmark].habits;
                    series.habits =
                        (*habits != first.choices[series.benchmark].habits).then(|| habits.clone());
                    if let Err(failure) = &series.runs {
                        disk::rule_out(&failure.detail)?;
                    }
                }
                return Ok((all, conditions));
            }
        }
    }
}

fn attempt(
    session: &Session<'_>,
    cells: &[CellId],
    number: u32,
    progress: &dyn Fn(Progress),
) -> Result<Attempt> {
    let sweep = session.task.sweep;
    let survey = sweep.survey().expect("the survey comes first");
    let heats = heats(sweep, cells);
    let builds: Vec<BuildId> =
        cells.iter().map(|cell| cell.build).collect::<BTreeSet<_>>().into_iter().collect();
    let copies = builds.iter().copied().zip(session.copies(&builds, &|_| {})?).collect();
    let start = clock::now();
    let prepared = prepare(session, &heats, &copies, number)?;
    let linking_seconds = clock::seconds_since(start);

    session.shell.lease.cores.leave_timing_core();
    let watch = Watch::start(&session.shell.lease.cores);
    let start = clock::now();
    let (mut all, mut unused_seconds, mut amended) = (Vec::new(), 0.0, survey.clone());
    for (done, heat) in heats.iter().enumerate() {
        let mut host = RealHost {
            session,
            benchmark: heat.benchmark,
            figures: survey.figures_of(heat.benchmark),
            entries: entries(survey, heat, &prepared),
            seed: sweep.seed().derive(number.into()),
            // Only now and then, and between rounds, as storing the progress is work for the machine too.
            before_round: &|Layout { index, count, .. }| {
                if index.is_multiple_of(count.div_ceil(4)) {
                    progress(Progress::Working(
                        (done as f64 + index as f64 / count as f64) / heats.len() as f64,
                    ));
                }
            },
            unused_seconds: 0.0,
        };
        match play(&mut host, sweep, survey, heat, number) {
            Ok(series) => all.extend(series),
            Err(Interruption::Error(error)) => return Err(error),
            Err(Interruption::BrokenByLayout(placing)) => {
                amended.choices[heat.benchmark].habits.placing = placing;
                return Ok(Attempt::Void(amended));
            }
        }
        unused_seconds += host.unused_seconds;
    }
    let mut load = Load::default();
    load.reference_ns.extend((0..500).map(|_| load::reference_ns() as f32).reduce(f32::min));
    if session
        .program
        .benchmark
        .iter()
        .any(|benchmark| benchmark.cpus > 1 || benchmark.server.is_some())
    {
        watch.stop_for_all_cores(&mut load);
    } else {
        // What came before and after each command is ours too.
        watch.stop(clock::seconds_since(start) - unused_seconds, &mut load);
    }
    session.shell.check_guarded()?;
    // A file that no untimed run wrote was not put back, so later runs did not start as the first did.
    for build in prepared.values().flatten() {
        if !build.copy.undo_run(&Writes::Anywhere)?.is_empty() {
            for heat in &heats {
                amended.choices[heat.benchmark].habits.writes = Writes::Anywhere;
            }
        }
    }
    if amended != *survey {
        return Ok(Attempt::Void(amended));
    }
    Ok(Attempt::Done(all, Conditions { linking_seconds, ..load.into() }))
}

fn prepare(
    session: &Session<'_>,
    heats: &[Heat],
    copies: &BTreeMap<BuildId, Tried<Arc<BuiltCopy>>>,
    number: u32,
) -> Result<Prepared> {
    let sweep = session.task.sweep;
    let survey = sweep.survey().expect("the survey comes first");
    let mut wanted = BTreeMap::<(BuildId, bool), Vec<BenchmarkId>>::new();
    for Heat { benchmark, rivals } in heats {
        for &rival in rivals {
            wanted
                .entry((rival, survey.choices[*benchmark].has_own_copies))
                .or_default()
                .push(*benchmark);
        }
    }
    let wanted: Vec<_> = wanted.into_iter().collect();
    let prepared = cores::map(&wanted, |&((rival, has_own_copy), ref benchmarks)| {
        let (build, timing) = match &copies[&rival] {
            Err(failure) => return Ok(Err(failure.clone())),
            Ok(copy) if has_own_copy => {
                (PreparedBuild::unshared(session, rival, copy)?, Timing::Lockstep)
            }
            Ok(copy) => (PreparedBuild::new(session, rival, copy.clone())?, Timing::Sequential),
        };
        let folder =
            build.copy.links(rival, timing, &format!("{} {number}", session.task.owner))?;
        let seed = sweep.seed().derive(number.into());
        build.with_layouts(session, benchmarks, &folder, survey.schedule.links, seed)
    });
    wanted.iter().zip(prepared).map(|((key, _), build)| Ok((*key, build?))).collect()
}

fn entries<'a>(
    survey: &'a Survey,
    heat: &Heat,
    prepared: &'a Prepared,
) -> BTreeMap<BuildId, Entry<'a>> {
    let mut entries = BTreeMap::new();
    for &rival in &heat.rivals {
        let build = match &prepared[&(rival, survey.choices[heat.benchmark].has_own_copies)] {
            Ok(build) => build.copy.setups[heat.benchmark].clone().map_or(Ok(build), Err),
            Err(failure) => Err(failure.clone()),
        };
        let cell = &survey.cells[rival][heat.benchmark];
        entries.insert(rival, Entry { build, cell, binaries: &cell.binaries });
    }
    entries
}
