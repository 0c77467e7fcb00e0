//! One chunk of a program: links every rival anew for each of its passes, and has those played side by side.

use crate::os::cores::Cores;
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
use timing::pass::{Heat, Pass, heats};

/// By job and rival. It is prepared once for the benchmarks in which it has its own copy, and once for the others.
type Prepared = BTreeMap<(usize, BuildId, bool), Tried<PreparedBuild>>;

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
    let were_built =
        builds.iter().flat_map(|&build| session.plan(build)).all(|plan| plan.is_built());
    let copies = builds.iter().copied().zip(session.copies(&builds, &|_| {})?).collect();
    let prepared = prepare(session, &heats, &copies, number)?;

    session.shell.lease.cores.leave_timing_core();
    let watch = Watch::start(&session.shell.lease.cores);
    let start = clock::now();
    let (mut all, mut unused_seconds, mut amended) = (Vec::new(), 0.0, survey.clone());
    for (done, heat) in heats.iter().enumerate() {
        let player = Player { session, survey, heat, prepared: &prepared };
        // Only now and then, and between rounds, as storing the progress is work for the machine too.
        let played = player.play(number, &|Layout { index, count, .. }| {
            if index.is_multiple_of(count.div_ceil(4)) {
                progress(Progress::Working(
                    (done as f64 + index as f64 / count as f64) / heats.len() as f64,
                ));
            }
        });
        match played {
            Ok((series, unused)) => {
                all.extend(series);
                unused_seconds += unused;
            }
            Err(Interruption::Error(error)) => return Err(error),
            Err(Interruption::BrokenByLayout(placing)) => {
                amended.choices[heat.benchmark].habits.placing = placing;
                return Ok(Attempt::Void(amended));
            }
        }
    }
    let mut load = Load::default();
    load.reference_ns.extend((0..500).map(|_| load::reference_ns() as f32).reduce(f32::min));
    if survey.choices.iter().any(|choice| choice.jobs > 1 || choice.habits.is_timed_by_wall) {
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
    let timed = Conditions::from(load);
    let building = if were_built { 0.0 } else { session.building_seconds() };
    let linking_seconds = clock::seconds_since(session.began) - building - timed.timing_seconds;
    Ok(Attempt::Done(all, Conditions { linking_seconds, ..timed }))
}

fn prepare(
    session: &Session<'_>,
    heats: &[Heat],
    copies: &BTreeMap<BuildId, Tried<Arc<BuiltCopy>>>,
    number: u32,
) -> Result<Prepared> {
    let sweep = session.task.sweep;
    let survey = sweep.survey().expect("the survey comes first");
    let mut wanted = BTreeMap::<(usize, BuildId, bool), Vec<BenchmarkId>>::new();
    for Heat { benchmark, rivals } in heats {
        let choice = &survey.choices[*benchmark];
        for job in 0..choice.passes_per_chunk(choice.share_alone) {
            for &rival in rivals {
                wanted.entry((job, rival, choice.has_own_copies)).or_default().push(*benchmark);
            }
        }
    }
    let wanted: Vec<_> = wanted.into_iter().collect();
    // No folder is copied while a link works in it.
    let own_copies =
        cores::map(&wanted, |&((job, rival, has_own_copy), _)| match &copies[&rival] {
            Ok(copy) if has_own_copy => session.unshared(rival, job, copy).map(Ok),
            shared => Ok(shared.clone()),
        });
    let own_copies = own_copies.into_iter().collect::<Result<Vec<_>>>()?;
    let wanted: Vec<_> = wanted.into_iter().zip(own_copies).collect();
    let prepared =
        cores::map(&wanted, |&(((job, rival, has_own_copy), ref benchmarks), ref copy)| {
            let build = match copy {
                Ok(copy) => PreparedBuild::new(session, rival, job, copy.clone())?,
                Err(failure) => return Ok(Err(failure.clone())),
            };
            if build.copy.is_user_folder() {
                return Ok(Ok(build));
            }
            let timing = if has_own_copy { Timing::Lockstep } else { Timing::Sequential };
            let folder =
                build.copy.links(rival, timing, &format!("{} {number}", session.task.owner))?;
            let seed = timing::pass::seed(sweep, number, job);
            build.with_layouts(session, benchmarks, &folder, survey.schedule.links, seed)
        });
    wanted.iter().zip(prepared).map(|(((key, _), _), build)| Ok((*key, build?))).collect()
}

/// Plays the passes of one heat.
#[derive(Clone, Copy)]
struct Player<'a> {
    session: &'a Session<'a>,
    survey: &'a Survey,
    heat: &'a Heat,
    prepared: &'a Prepared,
}

impl<'a> Player<'a> {
    /// Gives their series, and the seconds in which a rival had the core and did not use it.
    fn play(
        self,
        chunk: u32,
        before_round: &'a dyn Fn(Layout),
    ) -> Result<(Vec<Series>, f64), Interruption> {
        let passes = timing::pass::passes(self.session.task.sweep, self.survey, self.heat, chunk);
        let cpus = self.survey.choices[self.heat.benchmark].habits.cpus.unwrap_or(1);
        let machine = self.session.shell.lease.cores.timing_on(cpus);
        // This host may have fewer cores than that of the survey.
        let shares = machine.divide(passes.len(), cpus);
        let mut jobs: Vec<(usize, Pass<'_>)> = passes.into_iter().enumerate().collect();
        let mut unused_seconds = 0.0;
        for together in jobs.chunks_mut(shares.len()) {
            for outcome in cores::side_by_side(
                together.iter_mut().zip(&shares),
                |((job, pass), cores)| self.play_shared(*job, pass, cores, before_round),
                |((job, pass), cores)| self.play_shared(*job, pass, cores, &|_| {}),
            ) {
                unused_seconds += outcome?;
            }
        }
        machine.leave_timing_core();
        // Finishing all that collided, one after the other, would take as many times the time that was planned.
        let first = jobs.iter().position(|(_, pass)| pass.has_collided());
        jobs.retain(|(job, pass)| !pass.has_collided() || Some(*job) == first);
        let (mut all, last) = (Vec::new(), jobs[jobs.len() - 1].0);
        for (job, pass) in jobs {
            let mut host =
                self.host(job, &pass, &machine, if job == last { before_round } else { &|_| {} });
            all.extend(pass.play_alone(&mut host)?);
            unused_seconds += host.unused_seconds;
        }
        Ok((all, unused_seconds))
    }

    fn play_shared(
        self,
        job: usize,
        pass: &mut Pass<'_>,
        cores: &Cores,
        before_round: &'a dyn Fn(Layout),
    ) -> Result<f64, Interruption> {
        cores.leave_timing_core();
        let mut host = self.host(job, pass, cores, before_round);
        pass.play_shared(&mut host)?;
        Ok(host.unused_seconds)
    }

    fn host(
        self,
        job: usize,
        pass: &Pass<'_>,
        cores: &Cores,
        before_round: &'a dyn Fn(Layout),
    ) -> RealHost<'a> {
        let Self { session, survey, heat: &Heat { benchmark, ref rivals }, prepared } = self;
        let mut entries = BTreeMap::new();
        for &rival in rivals {
            let build = match &prepared[&(job, rival, survey.choices[benchmark].has_own_copies)] {
                Ok(build) => build.copy.setups[benchmark].clone().map_or(Ok(build), Err),
                Err(failure) => Err(failure.clone()),
            };
            let cell = &survey.cells[rival][benchmark];
            entries.insert(rival, Entry { build, cell, binaries: &cell.binaries });
        }
        RealHost {
            session,
            benchmark,
            figures: survey.figures_of(benchmark),
            entries,
            seed: pass.seed,
            cores: cores.clone(),
            before_round,
            unused_seconds: 0.0,
        }
    }
}
