//! One pass of a program: rounds of every benchmark, in fresh layouts and shuffled order.

use crate::os::load::{Load, Watch};
use crate::os::process::Cancel;
use crate::os::{clock, cores, disk, load};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::layouts::{LayoutRequest, Layouts};
use crate::program::build::movable::Slot;
use crate::program::session::{ProgramSweep, Session};
use crate::program::shell::Tried;
use crate::program::time::accept::{Clock, accept};
use crate::program::time::diagnosis::{Diagnosis, diagnose};
use crate::program::time::judge::Ran;
use crate::program::time::repeat;
use crate::program::time::round::{Entrant, Played, Rival, Round};
use crate::program::time::twins;
use crate::{Progress, Result};
use fastrand::Rng;
use model::ids::{BenchmarkId, BuildId, CellId};
use model::seed::Seed;
use model::sweep::Sweep;
use model::sweep::habits::{Habits, Placing, Writes};
use model::sweep::row::Timing;
use model::sweep::runs::{Run, Series, Survey};
use model::sweep::timing::Turns;
use model::sweep::variant::Conditions;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Which rival a variant runs as.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    build: BuildId,
    /// Only then does it need a copy of its own.
    is_in_lockstep: bool,
    /// 0 for the build itself.
    twin: usize,
}

type Rivals = BTreeMap<Key, Tried<Rival>>;

struct Pass<'a> {
    session: &'a Session<'a>,
    survey: &'a Survey,
    /// It counts from 0.
    number: u32,
    seed: Seed,
}

/// One variant's runs in the making.
struct Lane<'a> {
    series: Series,
    entrant: Entrant<'a>,
    /// It takes no turns, and runs only in the undisturbed rounds.
    is_apart: bool,
}

/// `cells` are those that are still to be timed.
pub fn pass(
    task: ProgramSweep<'_>,
    cells: &[CellId],
    number: u32,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<(Vec<Series>, Conditions)> {
    let mut sweep = Cow::Borrowed(task.sweep);
    loop {
        let amended = ProgramSweep { sweep: &sweep, ..task };
        let (mut all, conditions) =
            attempt(amended, cells, number, cancel, progress).map_err(disk::explain)?;
        if all.iter().any(|series| series.habits.is_some()) {
            let survey = sweep.to_mut().survey_mut().expect("the survey comes first");
            survey.amend(&all);
            survey.share_placings();
            continue;
        }
        for series in &mut all {
            let [before, now] =
                [task.sweep, &sweep].map(|sweep| habits_of(sweep, series.benchmark));
            series.habits = (now != before).then(|| now.clone());
            if let Err(failure) = &series.runs {
                disk::rule_out(&failure.detail)?;
            }
        }
        return Ok((all, conditions));
    }
}

fn habits_of(sweep: &Sweep, benchmark: BenchmarkId) -> &Habits {
    &sweep.survey().expect("the survey comes first").choices[benchmark].habits
}

/// It is void if any series has amended habits.
fn attempt(
    task: ProgramSweep<'_>,
    cells: &[CellId],
    number: u32,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<(Vec<Series>, Conditions)> {
    let session = Session::open(task, cancel, progress)?;
    let survey = task.sweep.survey().expect("the survey comes first");
    let pass =
        Pass { session: &session, survey, number, seed: task.sweep.seed().derive(number.into()) };
    let builds: Vec<_> =
        cells.iter().map(|cell| cell.build).collect::<BTreeSet<_>>().into_iter().collect();
    let copies = builds.iter().copied().zip(session.copies(&builds, &|_| {})?).collect();
    let start = clock::now();
    let rivals = pass.rivals(cells, &copies)?;
    let linking_seconds = clock::seconds_since(start);
    let (mut lanes, mut all) = pass.lanes(cells, &rivals);

    cores::leave_timing_core();
    let mut load = Load::default();
    let watch = Watch::start();
    let start = clock::now();
    let unused_seconds = pass.play(&mut lanes, progress)?;
    load.reference_ns.extend((0..500).map(|_| load::reference_ns() as f32).reduce(f32::min));
    // What came before and after each command is ours too.
    let own_seconds = clock::seconds_since(start) - unused_seconds;
    if session.program.benchmark.iter().any(|one| one.cpus > 1 || one.server.is_some()) {
        watch.stop_for_all_cores(&mut load);
    } else {
        watch.stop(own_seconds, &mut load);
    }
    session.shell.check_guarded()?;
    if lanes.iter().all(|lane| lane.series.habits.is_none()) {
        look_for_stray_writes(&mut lanes, &rivals)?;
    }
    all.extend(lanes.into_iter().map(|lane| lane.series));
    let is_void = all.iter().any(|series| series.habits.is_some());
    let all = if is_void { all } else { twins::merge(all) };
    Ok((all, Conditions { linking_seconds, ..load.into() }))
}

/// A file that no untimed run wrote was not put back, so later runs did not start as the first did.
fn look_for_stray_writes(lanes: &mut [Lane<'_>], rivals: &Rivals) -> Result<()> {
    let mut has_strayed = false;
    for rival in rivals.values().flatten() {
        has_strayed |= !rival.copy.undo_run(&Writes::Anywhere)?.is_empty();
    }
    for lane in lanes {
        let habits = &lane.entrant.rival.habits[lane.series.benchmark];
        if has_strayed && habits.writes != Writes::Anywhere {
            lane.series.habits = Some(Habits { writes: Writes::Anywhere, ..habits.clone() });
        }
    }
    Ok(())
}

impl<'a> Pass<'a> {
    /// A variant's own, and those of its twins.
    fn keys(&self, cells: &[CellId], cell: CellId) -> impl Iterator<Item = Key> {
        let CellId { build, benchmark } = cell;
        let is_in_lockstep = self.survey.turns(benchmark).is_some();
        let twins =
            if is_in_lockstep { twins::count(self.session.task.sweep, cells, cell) } else { 0 };
        (0..=twins).map(move |twin| Key { build, is_in_lockstep, twin })
    }

    fn rivals(
        &self,
        cells: &[CellId],
        copies: &BTreeMap<BuildId, Tried<Arc<BuiltCopy>>>,
    ) -> Result<Rivals> {
        let keys: BTreeSet<_> = cells.iter().flat_map(|&cell| self.keys(cells, cell)).collect();
        let keys: Vec<_> = keys.into_iter().collect();
        let rivals = cores::map(&keys, |&key| match &copies[&key.build] {
            Ok(copy) => self.rival(key, copy),
            Err(failure) => Ok(Err(failure.clone())),
        });
        keys.iter().zip(rivals).map(|(&key, rival)| Ok((key, rival?))).collect()
    }

    fn rival(&self, key: Key, copy: &Arc<BuiltCopy>) -> Result<Tried<Rival>> {
        let Key { build, is_in_lockstep, twin } = key;
        let Self { session, survey, .. } = self;
        let number = build.index() + twin * session.task.sweep.builds.len();
        let copy = match (is_in_lockstep, twin) {
            (false, _) => copy.clone(),
            (true, 0) => session.unshared(build, copy)?,
            (true, _) => session.twin(copy, number)?,
        };
        let cells = survey.cells[build].iter_enumerated();
        let cells: Vec<_> = cells
            .filter(|(benchmark, cell)| {
                cell.failure.is_none() && survey.turns(*benchmark).is_some() == is_in_lockstep
            })
            .collect();
        let label = (session.task.owner, self.number);
        let timing = if is_in_lockstep { Timing::Lockstep } else { Timing::Sequential };
        let folder = &copy.links(build, timing, &format!("{label:?}"))?;
        let rng = &mut Rng::with_seed(self.seed.derive(u64::MAX - number as u64).0);
        let is_movable = cells.iter().all(|(_, cell)| cell.is_movable);
        let mut by_placing = BTreeMap::<Placing, BTreeSet<&String>>::new();
        for binary in cells.iter().flat_map(|(_, cell)| &cell.binaries) {
            by_placing.entry(survey.placing(binary)).or_default().insert(binary);
        }
        let mut layouts = Layouts::default();
        for (placing, binaries) in by_placing {
            let order = LayoutRequest {
                copy: &copy,
                binaries,
                folder,
                scratch_dir: &session.shell.scratch_dir,
            };
            match Layouts::of(&order, placing, is_movable, survey.schedule.layouts, rng)? {
                Ok(more) => layouts.extend(more),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        Rival::numbered(session, build, number, copy.clone(), layouts).map(Ok)
    }

    /// The lanes that can run, with rivals next to each other, and the series of those that cannot.
    fn lanes(&self, cells: &[CellId], rivals: &'a Rivals) -> (Vec<Lane<'a>>, Vec<Series>) {
        let mut lanes = Vec::new();
        let mut failed = Vec::new();
        let keyed = |&cell: &CellId| self.keys(cells, cell).map(move |key| (cell, key));
        for (CellId { build, benchmark }, key) in cells.iter().flat_map(keyed) {
            let rival = rivals[&key].as_ref().map_err(Clone::clone);
            match rival
                .and_then(|rival| rival.copy.setups[benchmark].clone().map_or(Ok(rival), Err))
            {
                Err(failure) => failed.push(Series::new(build, benchmark, Err(failure))),
                Ok(rival) => {
                    let cell = &self.survey.cells[build][benchmark];
                    let baseline = self.session.task.sweep.builds[build].baseline;
                    let baseline_ns = self.survey.cells[baseline][benchmark].cpu_ns;
                    lanes.push(Lane {
                        is_apart: self.survey.is_apart(build, benchmark),
                        series: Series::new(build, benchmark, Ok(Vec::new())),
                        entrant: Entrant {
                            rival,
                            binaries: &cell.binaries,
                            expected_ns: first_guess(cell.cpu_ns, baseline_ns),
                        },
                    });
                }
            }
        }
        lanes.sort_by_key(|lane| (lane.series.benchmark, lane.series.build));
        (lanes, failed)
    }

    /// Gives the seconds in which the timing core was ours and no rival used it.
    fn play(&self, lanes: &mut [Lane<'a>], progress: &dyn Fn(Progress)) -> Result<f64> {
        let schedule = self.survey.schedule;
        let builds = &self.session.task.sweep.builds;
        let heat = |lane: &Lane<'_>| {
            (lane.series.benchmark, builds[lane.series.build].compiler_and_level())
        };
        let mut rng = Rng::with_seed(self.seed.0);
        let mut unused_seconds = 0.0;
        let whole = (schedule.layouts * lanes.len()) as f64;
        let mut done = 0;
        for linked in 0..schedule.layouts {
            for rivals in lanes.chunk_by_mut(|a, b| heat(a) == heat(b)) {
                let benchmark = rivals[0].series.benchmark;
                let slot = Slot { seed: self.seed, index: linked, count: schedule.layouts };
                let seed = Seed(rng.u64(..));
                let mut round = Round { session: self.session, benchmark, seed, linked, slot };
                for repeat in 0..schedule.rounds {
                    let number = linked * schedule.rounds + repeat;
                    // Going first costs a little, so each order is followed by its reverse.
                    if number.is_multiple_of(2) {
                        rng.shuffle(rivals);
                    } else {
                        rivals.reverse();
                    }
                    let mut live: Vec<_> =
                        rivals.iter_mut().filter(|lane| lane.series.runs.is_ok()).collect();
                    unused_seconds += match self.survey.turns(benchmark) {
                        None => self.in_sequence(round, &mut live, repeat == 0)?,
                        Some(turns) => {
                            round.seed = Seed(rng.u64(..));
                            let count = schedule.layouts * schedule.rounds;
                            round.slot = Slot { index: number, count, ..slot };
                            let is_checked = schedule.is_checked(
                                &self.survey.choices[benchmark],
                                self.number,
                                number,
                            );
                            self.in_lockstep(round, &mut live, turns, is_checked)?
                        }
                    };
                    for lane in live {
                        self.diagnose(round, lane)?;
                        if lane.series.habits.is_some() {
                            return Ok(unused_seconds);
                        }
                    }
                }
                done += rivals.len();
                // Between rounds, as storing the progress is work for the machine too.
                progress(Progress::Working(done as f64 / whole));
            }
        }
        Ok(unused_seconds)
    }

    /// Finds the cause, if a lane has failed in this round.
    fn diagnose(&self, round: Round<'a>, lane: &mut Lane<'a>) -> Result<()> {
        let Series { build, benchmark, runs: Err(failure), .. } = &mut lane.series else {
            return Ok(());
        };
        let accept = |ran: &Ran| self.accept_one(ran, *build, *benchmark, Clock::Wall);
        match diagnose(round, lane.entrant, failure.clone(), accept)? {
            Diagnosis::Failed(found) => *failure = found,
            Diagnosis::Moved(placing) => {
                let habits = lane.entrant.rival.habits[*benchmark].clone();
                lane.series.habits = Some(Habits { placing, ..habits });
            }
        }
        Ok(())
    }

    fn in_sequence(
        &self,
        round: Round<'a>,
        lanes: &mut [&mut Lane<'a>],
        is_new_layout: bool,
    ) -> Result<f64> {
        let played = round.alone(&entrants(lanes))?;
        for (run, lane) in self.accept(&played, lanes, Clock::Wall).into_iter().zip(lanes) {
            lane.add(run, is_new_layout);
        }
        Ok(played.unused_seconds)
    }

    fn in_lockstep(
        &self,
        round: Round<'a>,
        lanes: &mut [&mut Lane<'a>],
        turns: Turns,
        is_checked: bool,
    ) -> Result<f64> {
        let mut unused_seconds = 0.0;
        let mut runs = Vec::new();
        let has_failed = |lanes: &[&mut Lane<'_>]| {
            lanes.iter().any(|lane| lane.series.failure_in_lockstep.is_some())
        };
        if !has_failed(lanes) {
            let together = lanes.iter_mut().filter(|lane| !lane.is_apart);
            let together: Vec<_> = together.map(|lane| &mut **lane).collect();
            let played = round.together_evenly(&entrants(&together), turns)?;
            unused_seconds += played.unused_seconds;
            runs = self.accept(&played, &together, Clock::Cpu);
            let failures = || runs.iter().filter_map(|run| run.as_ref().err());
            let fails_again = || {
                let played = round.together(&entrants(&together), turns)?;
                Ok(self.accept(&played, &together, Clock::Cpu).iter().any(Tried::is_err))
            };
            let may_be_lockstep = failures().next().is_some()
                && !failures().any(repeat::is_a_find)
                && repeat::collide(fails_again)?;
            if may_be_lockstep {
                for (run, lane) in runs.iter().zip(together) {
                    let first_line =
                        run.as_ref().err().and_then(|failure| failure.detail.lines().next());
                    lane.series.failure_in_lockstep = first_line.map(str::to_owned);
                }
            }
        }
        // Rivals that keep failing together may only be in each other's way, so the rest of the pass goes alone.
        if has_failed(lanes) || is_checked {
            let played = round.alone(&entrants(lanes))?;
            unused_seconds += played.unused_seconds;
            if has_failed(lanes) {
                let all = self.accept(&played, lanes, Clock::Cpu).into_iter().zip(&*lanes);
                runs = all.filter(|(_, lane)| !lane.is_apart).map(|(run, _)| run).collect();
            }
            for (run, lane) in self.accept(&played, lanes, Clock::Wall).into_iter().zip(&mut *lanes)
            {
                match run {
                    Ok(run) => lane.series.undisturbed.push(run),
                    Err(failure) => lane.series.runs = Err(failure),
                }
            }
        }
        for (run, lane) in runs.into_iter().zip(lanes.iter_mut().filter(|lane| !lane.is_apart)) {
            lane.add(run, true);
        }
        Ok(unused_seconds)
    }

    fn accept(&self, played: &Played, lanes: &[&mut Lane<'_>], clock: Clock) -> Vec<Tried<Run>> {
        let mut accepted = Vec::new();
        for (ran, lane) in played.runs.iter().zip(lanes) {
            let Series { build, benchmark, .. } = lane.series;
            let ran = ran.as_ref().map_err(Clone::clone);
            accepted.push(ran.and_then(|ran| self.accept_one(ran, build, benchmark, clock)));
        }
        accepted
    }

    fn accept_one(
        &self,
        ran: &Ran,
        build: BuildId,
        benchmark: BenchmarkId,
        clock: Clock,
    ) -> Tried<Run> {
        let role = self.session.task.sweep.builds[build].role;
        let cell = &self.survey.cells[build][benchmark];
        accept(ran, cell, role, &self.survey.figures_of(benchmark), clock)
    }
}

fn entrants<'a>(lanes: &[&mut Lane<'a>]) -> Vec<Entrant<'a>> {
    lanes.iter().map(|lane| lane.entrant).collect()
}

/// The time that a rival is expected to need in the first round of a pass.
///
/// The first rival to end pays a little more, for the kernel's cold code. A small error of the survey
/// would decide who that is in every pass alike, where no interval could show it.
fn first_guess(surveyed_ns: f64, baseline_ns: f64) -> f64 {
    const MAY_BE_NOISE: f64 = 0.1;
    if (surveyed_ns / baseline_ns - 1.0).abs() < MAY_BE_NOISE { baseline_ns } else { surveyed_ns }
}

impl Lane<'_> {
    /// Adds a run to the series, or ends it with a failure.
    fn add(&mut self, run: Tried<Run>, is_new_layout: bool) {
        match (run, &mut self.series.runs) {
            (Ok(run), Ok(layouts)) => {
                if is_new_layout {
                    layouts.push(Vec::new());
                }
                layouts.last_mut().expect("the first run begins one").push(run);
                let times = || layouts.iter().flatten().map(|run| run.usage.cpu_ns);
                self.entrant.expected_ns = times().sum::<f64>() / times().count() as f64;
            }
            (Ok(_), Err(_)) => {}
            (Err(failure), runs) => {
                *runs = Err(failure);
                self.series.failure_in_lockstep = None;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_difference_in_the_survey_changes_a_rivals_share() {
        assert_eq!([97.0, 104.0, 150.0].map(|own| first_guess(own, 100.0)), [100.0, 100.0, 150.0]);
        assert_eq!(first_guess(97.0, 0.0), 97.0);
    }
}
