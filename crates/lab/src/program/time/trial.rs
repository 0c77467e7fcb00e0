//! Chooses how a benchmark is timed, by its untimed runs and by trying lockstep.

use crate::Result;
use crate::os::{clock, cpu_clock, memory, quota};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::layouts::Layouts;
use crate::program::build::movable::Slot;
use crate::program::session::Session;
use crate::program::time::figures::Reading;
use crate::program::time::judge::Ran;
use crate::program::time::obstacle::{self, Obstacle};
use crate::program::time::round::{Entrant, Played, Rival, Round};
use crate::program::time::turn;
use crate::program::time::untimed::Untimed;
use crate::program::time::{clocks, repeat, set_time};
use model::ids::{BenchmarkId, BuildId};
use model::subject::program::{AskedTiming, Benchmark};
use model::subject::reader::{Reader, Tool};
use model::sweep::build::Role;
use model::sweep::habits::Habits;
use model::sweep::runs::{Failure, Usage};
use model::sweep::timing::{Choice, Shares, Turns};
use model::sweep::variant::Status;
use statrs::statistics::{Data, Median};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// A variant that will be timed.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub build: BuildId,
    pub copy: &'a Arc<BuiltCopy>,
    pub untimed: &'a Untimed,
}

pub struct Trial<'a> {
    pub session: &'a Session<'a>,
    pub benchmark: BenchmarkId,
    /// Those with one compiler and level are next to each other.
    pub candidates: &'a [Candidate<'a>],
    /// How long it may take to confirm that a turn's length will do.
    pub seconds: f64,
    pub habits: Habits,
    /// The builds that failed here for another reason than taking turns.
    pub failed: RefCell<BTreeMap<BuildId, Failure>>,
}

pub struct Chosen {
    pub choice: Choice,
    /// What was overruled, or what overruled the spec.
    pub conflict: Option<Obstacle>,
    /// Each candidate's build, and its expected CPU time.
    pub cpu_ns: Vec<(BuildId, f64)>,
}

/// What lockstep takes, if it works.
struct Workable {
    turns: Turns,
    apart: Vec<BuildId>,
    round_seconds: f64,
    cpu_ns: Vec<(BuildId, f64)>,
}

/// A round in lockstep in which all rivals had the same share.
struct Opening {
    usages: Vec<Usage>,
    seconds: f64,
    /// Under `auto`, the builds whose time was far from their baseline's.
    far: Vec<BuildId>,
}

/// A CPU clock must tell the ends of the shortest turns to a tenth.
const COARSEST_TICK: Duration = Duration::from_micros(50);
/// A run that gets less than this share of its CPU time in lockstep stops by the wall clock.
const CUT_SHORT: f64 = 0.7;
/// A rival that takes so many times its baseline's time, or that baseline its time, is far from it.
const FAR: f64 = 1.25;
/// Starting a process alone can vary by so much.
const LEAST_GAP_NS: f64 = 1e6;

impl Trial<'_> {
    fn about(&self) -> &Benchmark {
        &self.session.program.benchmark[self.benchmark]
    }

    fn heats(&self) -> impl Iterator<Item = &[Candidate<'_>]> {
        let heat =
            |one: &Candidate<'_>| self.session.task.sweep.builds[one.build].compiler_and_level();
        self.candidates.chunk_by(move |a, b| heat(a) == heat(b))
    }

    /// Rivals under a launcher run apart, and the rest may still take turns.
    pub fn choose(&self) -> Result<Chosen> {
        let sweep = self.session.task.sweep;
        let (launched, others): (Vec<Candidate<'_>>, Vec<_>) =
            self.candidates.iter().partition(|one| sweep.builds[one.build].has_launcher());
        if launched.is_empty() || self.about().timing == AskedTiming::Sequential {
            return self.choose_without_launchers();
        }
        let is_compared = |one: &Candidate<'_>| sweep.builds[one.build].role == Role::Compared;
        if launched.iter().any(|one| sweep.is_baseline(one.build))
            || !others.iter().any(is_compared)
        {
            return Ok(self.sequential(Obstacle::Launcher));
        }
        let trial = Trial {
            candidates: &others,
            habits: self.habits.clone(),
            failed: RefCell::default(),
            ..*self
        };
        let mut chosen = trial.choose_without_launchers()?;
        self.failed.swap(&trial.failed);
        let choice = &mut chosen.choice;
        let mut seconds: f64 = launched.iter().map(Candidate::seconds).sum();
        if choice.turns.is_some() {
            choice.apart.extend(launched.iter().map(|one| one.build));
            seconds /= choice.rounds_per_check() as f64;
        }
        choice.round_seconds += seconds;
        chosen.cpu_ns.extend(launched.iter().map(|one| (one.build, one.cpu_ns())));
        Ok(chosen)
    }

    fn sequential(&self, obstacle: Obstacle) -> Chosen {
        let asked = self.about().timing;
        let reason = obstacle.to_string();
        let round_seconds = self.candidates.iter().map(Candidate::seconds).sum();
        Chosen {
            choice: Choice {
                reason,
                round_seconds,
                habits: self.habits.clone(),
                ..Choice::default()
            },
            conflict: (asked == AskedTiming::Lockstep).then_some(obstacle),
            cpu_ns: self.candidates.iter().map(|one| (one.build, one.cpu_ns())).collect(),
        }
    }

    fn choose_without_launchers(&self) -> Result<Chosen> {
        let asked = self.about().timing;
        let is_forced = asked == AskedTiming::Lockstep;
        if asked == AskedTiming::Sequential {
            return Ok(self.sequential(Obstacle::Asked));
        }
        let (overruled, standing): (Vec<_>, Vec<_>) = self
            .obstacles()
            .into_iter()
            .partition(|obstacle| is_forced && obstacle.can_be_overruled());
        let tried = match standing.into_iter().next() {
            Some(obstacle) => Err(obstacle),
            None => self.try_lockstep()?,
        };
        Ok(match tried {
            Err(obstacle) => self.sequential(obstacle),
            Ok(Workable { turns, apart, round_seconds, cpu_ns }) => {
                let reason = if is_forced { "that was asked for" } else { "it only computes" };
                let (turns, reason) = (Some(turns), reason.to_owned());
                let habits = self.habits.clone();
                let mut choice =
                    Choice { turns, apart, reason, round_seconds, passes: None, habits };
                let alone_seconds: f64 = self.candidates.iter().map(Candidate::seconds).sum();
                choice.round_seconds += alone_seconds / choice.rounds_per_check() as f64;
                Chosen { choice, conflict: overruled.into_iter().next(), cpu_ns }
            }
        })
    }

    fn obstacles(&self) -> Vec<Obstacle> {
        let free = memory::available();
        let of_heat = |heat: &[Candidate<'_>]| {
            obstacle::find(
                self.about(),
                &heat.iter().map(|one| one.untimed).collect::<Vec<_>>(),
                free,
            )
        };
        let no_rival = self.heats().all(|heat| heat.len() < 2).then_some(Obstacle::NoRival);
        // The commands of `versus` run in one folder.
        let report = self
            .about()
            .read
            .as_ref()
            .and_then(Reader::file)
            .filter(|_| self.session.program.is_versus());
        let shared = report.map(|file| Obstacle::SharedFile(file.into()));
        let mut all = Vec::new();
        if *cpu_clock::TICK > COARSEST_TICK {
            all.push(Obstacle::CoarseClock(*cpu_clock::TICK));
        }
        let rivals: Vec<&Untimed> = self.candidates.iter().map(|one| one.untimed).collect();
        if clocks::loses_processes(&rivals, &self.habits) {
            all.push(Obstacle::Unwaited);
        }
        all.extend(self.heats().flat_map(of_heat).chain(no_rival).chain(shared));
        if self.shares() == Shares::Equal && quota::cores().is_some_and(|cores| cores <= 1.0) {
            all.push(Obstacle::Quota);
        }
        all
    }

    fn shares(&self) -> Shares {
        // A figure of the benchmark's own may be by either clock, unless it is known to have both.
        let has_both =
            self.about().read.is_none() || self.about().tool() == Some(Tool::GoogleBenchmark);
        if has_both { Shares::Proportional } else { Shares::Equal }
    }

    fn try_lockstep(&self) -> Result<Result<Workable, Obstacle>> {
        let shares = self.shares();
        let shortest = self.candidates.iter().map(Candidate::cpu_ns).fold(f64::INFINITY, f64::min);
        let most_rivals = self.heats().map(<[_]>::len).max().unwrap_or(0);
        let turns = Turns { ns: turn::first(shortest, most_rivals, shares), shares };
        let mut tried =
            Workable { turns, apart: Vec::new(), round_seconds: 0.0, cpu_ns: Vec::new() };
        let is_auto = self.about().timing == AskedTiming::Auto;
        let heats: Vec<_> = self.heats().map(|heat| (heat, self.rivals(heat))).collect();
        let seed = self.session.task.sweep.seed();
        let round = Round {
            session: self.session,
            benchmark: self.benchmark,
            seed,
            linked: 0,
            slot: Slot::only(seed),
        };
        for (index, (heat, rivals)) in heats.into_iter().enumerate() {
            let rivals = rivals?;
            let entrant = |rival| Entrant { rival, binaries: &[], expected_ns: shortest };
            let mut entrants: Vec<_> = rivals.iter().map(entrant).collect();
            let Opening { usages, seconds, far } = match self.open(heat, round, &entrants, turns)? {
                Ok(opening) => opening,
                Err(obstacle) => return Ok(Err(obstacle)),
            };
            let cpu_ns: Vec<_> = usages.iter().map(|usage| usage.cpu_ns).collect();
            entrants.iter_mut().zip(&cpu_ns).for_each(|(entrant, ns)| entrant.expected_ns = *ns);
            if self.runs_for_a_set_time(heat, &usages, round, &entrants, turns)? {
                // Where runs can be traced, `set_time` has found that most of the work is not so bounded.
                for one in
                    self.candidates.iter().filter(|one| !one.untimed.runs[0].ran.accounts.is_traced)
                {
                    self.failed.borrow_mut().insert(one.build, set_time::failure(None));
                }
                return Ok(Err(Obstacle::SetTime));
            }

            let is_near = |entrant: &&Entrant<'_>| !far.contains(&entrant.rival.build);
            let near: Vec<_> = entrants.iter().filter(is_near).copied().collect();
            let own_ns = entrants.iter().zip(&cpu_ns).filter(|(entrant, _)| is_near(entrant));
            let near_seconds =
                seconds * own_ns.map(|(_, ns)| ns).sum::<f64>() / cpu_ns.iter().sum::<f64>();
            // A baseline needs some rival to be disturbed by.
            let company = if near.len() > 1 { &near } else { &entrants };
            // Two tries are four rounds.
            let is_hurried = 4.0 * near_seconds > self.seconds;
            let try_out = |ns| self.lengthening(round, company, Turns { ns, shares });
            // A benchmark with figures of its own mostly runs for a set time, so nothing lengthens it.
            if index == 0 && shares == Shares::Proportional {
                let settled = turn::settle(turns.ns, shortest, is_hurried, try_out)?;
                if let Some(excess) = settled.excess.filter(|_| is_auto) {
                    return Ok(Err(Obstacle::Crowded(100.0 * excess)));
                }
                tried.turns.ns = settled.ns;
            }
            let is_harmless = far.is_empty()
                || shares == Shares::Equal
                || turn::is_harmless(shortest, is_hurried, || try_out(tried.turns.ns))?;
            tried.round_seconds += if is_harmless { seconds } else { near_seconds };
            tried.apart.extend(far.into_iter().filter(|_| !is_harmless));
            tried.cpu_ns.extend(heat.iter().map(|one| one.build).zip(cpu_ns));
        }
        let builds = &self.session.task.sweep.builds;
        let gains = |one: &Candidate<'_>| {
            builds[one.build].role == Role::Compared && !tried.apart.contains(&one.build)
        };
        let is_worth_it = tried.apart.is_empty() || self.candidates.iter().any(gains);
        Ok(if is_worth_it { Ok(tried) } else { Err(Obstacle::LargeCosts) })
    }

    /// Finds what each rival takes. Untimed runs can differ twofold by chance, and shares that followed
    /// them would end some rivals early, under other noise than the rest. So the shares are the same.
    fn open<'a>(
        &self,
        heat: &[Candidate<'_>],
        round: Round<'a>,
        entrants: &[Entrant<'a>],
        turns: Turns,
    ) -> Result<Result<Opening, Obstacle>> {
        let play = || -> Result<_> {
            let start = clock::now();
            let played = round.together(entrants, turns)?;
            let seconds = clock::seconds_since(start);
            let opening = |usages: Vec<Usage>| Opening {
                far: self.far_builds(heat, &usages),
                usages,
                seconds,
            };
            Ok(self.judge(heat, played).map(opening))
        };
        let opened = match play()? {
            // A host can charge one run for a stall of its own, and the whole sweep goes by this round.
            Ok(first) if !first.far.is_empty() => {
                play()?.map(|second| std::cmp::min_by_key(first, second, |one| one.far.len()))
            }
            other => other,
        };
        if let Err(Obstacle::Fails { build, failure }) = &opened
            && (repeat::is_a_find(failure) || !repeat::collide(|| Ok(play()?.is_err()))?)
        {
            self.failed.borrow_mut().insert(*build, repeat::flaky(failure.clone()));
        }
        Ok(opened)
    }

    /// Turns cost a fast rival a larger share of its time than a slow one, which hides part of the gap.
    fn far_builds(&self, heat: &[Candidate<'_>], usages: &[Usage]) -> Vec<BuildId> {
        if self.about().timing != AskedTiming::Auto {
            return Vec::new();
        }
        let sweep = self.session.task.sweep;
        let ns_of =
            |build: BuildId| Some(usages[heat.iter().position(|one| one.build == build)?].cpu_ns);
        let is_far = |&build: &BuildId| {
            let both = ns_of(build).zip(ns_of(sweep.builds[build].baseline));
            sweep.builds[build].role == Role::Compared
                && !sweep.is_baseline(build)
                && both.is_some_and(|(own, baseline)| {
                    (own - baseline).abs() > LEAST_GAP_NS.max((FAR - 1.0) * own.min(baseline))
                })
        };
        heat.iter().map(|one| one.build).filter(is_far).collect()
    }

    fn rivals(&self, heat: &[Candidate<'_>]) -> Result<Vec<Rival>> {
        let rival = |one: &Candidate<'_>| {
            let copy = self.session.unshared(one.build, one.copy)?;
            let mut rival = Rival::new(self.session, one.build, copy, Layouts::default())?;
            rival.habits[self.benchmark] = self.habits.clone();
            Ok(rival)
        };
        heat.iter().map(rival).collect()
    }

    /// A host that speeds up after the untimed runs looks the same, so two fresh rounds must show it too.
    fn runs_for_a_set_time<'a>(
        &self,
        heat: &[Candidate<'_>],
        together: &[Usage],
        round: Round<'a>,
        entrants: &[Entrant<'a>],
        turns: Turns,
    ) -> Result<bool> {
        let seems_so = |(one, usage): (&Candidate<'_>, &Usage)| {
            let wall_ns = one.untimed.least(|run| run.ran.usage.wall_ns);
            is_cut_short(Usage { wall_ns, cpu_ns: one.cpu_ns(), ..Usage::default() }, *usage)
        };
        if self.about().read.is_some() || !heat.iter().zip(together).any(seems_so) {
            return Ok(false);
        }
        let pairs = self.alone_and_together(round, entrants, turns)?;
        Ok(pairs.into_iter().any(|(alone, together)| is_cut_short(alone, together)))
    }

    /// Sets a round in lockstep beside the untimed runs.
    fn judge(&self, heat: &[Candidate<'_>], played: Played) -> Result<Vec<Usage>, Obstacle> {
        let judge_one = |(one, ran): (&Candidate<'_>, Result<Ran, Failure>)| {
            let fails = |failure| Obstacle::Fails { build: one.build, failure };
            let ran = ran.map_err(fails)?;
            let alone = &one.untimed.last().ran;
            match self.about().read {
                _ if one.untimed.is_checked(self.about()) && ran.output != alone.output => {
                    Err(fails(Failure::new(Status::WrongOutput, "its output changes")))
                }
                Some(Reader::Pattern { .. } | Reader::Json { .. })
                    if follows_wall_clock(alone, &ran) =>
                {
                    Err(Obstacle::WallClock)
                }
                _ => Ok(ran.usage),
            }
        };
        heat.iter().zip(played.runs).map(judge_one).collect()
    }

    /// What each rival takes alone, and in lockstep just afterwards. All have passed in both ways before.
    fn alone_and_together<'a>(
        &self,
        round: Round<'a>,
        entrants: &[Entrant<'a>],
        turns: Turns,
    ) -> Result<Vec<(Usage, Usage)>> {
        let alone = round.alone(entrants)?.runs;
        let together = round.together(entrants, turns)?.runs;
        let mut pairs = Vec::new();
        for (entrant, both) in entrants.iter().zip(alone.into_iter().zip(together)) {
            match both {
                (Ok(alone), Ok(together)) => pairs.push((alone.usage, together.usage)),
                (Err(failure), _) | (_, Err(failure)) => {
                    self.failed.borrow_mut().insert(entrant.rival.build, repeat::flaky(failure));
                }
            }
        }
        Ok(pairs)
    }

    /// How much more CPU time the middle rival takes in lockstep than it took alone just before.
    fn lengthening<'a>(
        &self,
        round: Round<'a>,
        entrants: &[Entrant<'a>],
        turns: Turns,
    ) -> Result<f64> {
        let pairs = self.alone_and_together(round, entrants, turns)?;
        let all: Vec<f64> = pairs.iter().map(|(a, b)| b.cpu_ns / a.cpu_ns - 1.0).collect();
        Ok(if all.is_empty() { 0.0 } else { Data::new(all).median() })
    }
}

impl Candidate<'_> {
    fn cpu_ns(&self) -> f64 {
        self.untimed.least(|run| run.ran.usage.cpu_ns)
    }

    fn seconds(&self) -> f64 {
        self.untimed.least(|run| run.seconds)
    }
}

fn is_cut_short(alone: Usage, together: Usage) -> bool {
    /// Runs of a few milliseconds vary too much to tell.
    const SHORTEST_NS: f64 = 10e6;
    alone.cpu_ns > SHORTEST_NS
        && together.cpu_ns < CUT_SHORT * alone.cpu_ns
        && together.wall_ns * CUT_SHORT < alone.wall_ns
}

/// Whether a figure grew more like the time on the wall than like the CPU time.
fn follows_wall_clock(alone: &Ran, together: &Ran) -> bool {
    let by_cpu = together.usage.cpu_ns / alone.usage.cpu_ns;
    let by_wall = together.usage.wall_ns / alone.usage.wall_ns;
    // Halfway between the two, and at least a growth that noise does not explain.
    let border = by_cpu.max(1.0) * (by_wall / by_cpu).sqrt().max(1.25);
    alone.readings.iter().zip(&together.readings).any(|(alone, together)| {
        let cost = |reading: &Reading| Some(reading.quantity.flip(*reading.value.as_ref().ok()?));
        cost(together).zip(cost(alone)).is_some_and(|(together, alone)| together / alone > border)
    })
}
