//! Chooses how a benchmark is timed, by its untimed runs and by trying lockstep.

use crate::Result;
use crate::os::{clock, memory};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::layouts::Layouts;
use crate::program::session::Session;
use crate::program::time::obstacle::{self, Obstacle};
use crate::program::time::round::{Entrant, Played, Rival, Round};
use crate::program::time::run::Ran;
use crate::program::time::turn;
use crate::program::time::untimed::Untimed;
use model::subject::program::{AskedTiming, Benchmark, Reader, Tool};
use model::sweep::runs::Failure;
use model::sweep::schedule::ROUNDS_PER_CHECK;
use model::sweep::timing::{Choice, Shares, Turns};
use std::sync::Arc;

/// A variant that will be timed.
pub struct Candidate<'a> {
    pub build: usize,
    pub copy: &'a Arc<BuiltCopy>,
    pub untimed: &'a Untimed,
}

pub struct Trial<'a> {
    pub session: &'a Session<'a>,
    pub benchmark: usize,
    /// Those with one compiler and level are next to each other.
    pub candidates: &'a [Candidate<'a>],
    /// How long the search for a turn's length may take.
    pub seconds: f64,
}

pub struct Chosen {
    pub choice: Choice,
    /// What was overruled, or what overruled the spec.
    pub conflict: Option<Obstacle>,
    /// For each candidate, its expected CPU time.
    pub cpu_ns: Vec<f64>,
}

/// What lockstep takes, if it works.
struct Tried {
    turns: Turns,
    round_seconds: f64,
    cpu_ns: Vec<f64>,
}

/// A run that gets less than this share of its CPU time in lockstep stops by the wall clock.
const CUT_SHORT: f64 = 0.7;

impl Trial<'_> {
    fn about(&self) -> &Benchmark {
        &self.session.program.benchmark[self.benchmark]
    }

    fn heats(&self) -> impl Iterator<Item = &[Candidate<'_>]> {
        let heat =
            |one: &Candidate<'_>| self.session.task.sweep.builds[one.build].compiler_and_level();
        self.candidates.chunk_by(move |a, b| heat(a) == heat(b))
    }

    pub fn choose(&self) -> Result<Chosen> {
        let asked = self.about().timing;
        let is_forced = asked == AskedTiming::Lockstep;
        let alone_seconds: f64 =
            self.candidates.iter().map(|one| one.untimed.least(|run| run.seconds)).sum();
        let sequential = |reason: String, conflict| Chosen {
            choice: Choice { turns: None, reason, round_seconds: alone_seconds, passes: None },
            conflict,
            cpu_ns: self.candidates.iter().map(Candidate::cpu_ns).collect(),
        };
        if asked == AskedTiming::Sequential {
            return Ok(sequential("that was asked for".to_owned(), None));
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
            Err(obstacle) => sequential(obstacle.to_string(), is_forced.then_some(obstacle)),
            Ok(Tried { turns, round_seconds, cpu_ns }) => {
                let reason = if is_forced { "that was asked for" } else { "it only computes" };
                let choice = Choice {
                    turns: Some(turns),
                    reason: reason.to_owned(),
                    round_seconds: round_seconds + alone_seconds / ROUNDS_PER_CHECK as f64,
                    passes: None,
                };
                Chosen { choice, conflict: overruled.into_iter().next(), cpu_ns }
            }
        })
    }

    fn obstacles(&self) -> Vec<Obstacle> {
        let free = memory::available();
        let of_heat = |heat: &[Candidate<'_>]| {
            obstacle::find(self.about(), &Vec::from_iter(heat.iter().map(|one| one.untimed)), free)
        };
        let no_rival = self.heats().all(|heat| heat.len() < 2).then_some(Obstacle::NoRival);
        self.heats().flat_map(of_heat).chain(no_rival).collect()
    }

    fn try_lockstep(&self) -> Result<Result<Tried, Obstacle>> {
        // A figure of the benchmark's own may be by either clock, unless it is known to have both.
        let shares = match self.about().read {
            None | Some(Reader::Tool(Tool::GoogleBenchmark)) => Shares::Proportional,
            Some(_) => Shares::Equal,
        };
        let shortest = self.candidates.iter().map(Candidate::cpu_ns).fold(f64::INFINITY, f64::min);
        let turns = Turns { ns: turn::first(shortest, shares), shares };
        let mut tried = Tried { turns, round_seconds: 0.0, cpu_ns: Vec::new() };
        let heats = Vec::from_iter(self.heats().map(|heat| (heat, self.rivals(heat))));
        let seed = self.session.task.sweep.seed();
        let round = Round { session: self.session, benchmark: self.benchmark, seed, linked: 0 };
        for (index, (heat, rivals)) in heats.into_iter().enumerate() {
            let rivals = rivals?;
            let entrant = |(rival, one): (_, &Candidate<'_>)| Entrant {
                rival,
                binaries: &[],
                expected_ns: one.cpu_ns(),
            };
            let entrants = Vec::from_iter(rivals.iter().zip(heat).map(entrant));
            let start = clock::now();
            let played = round.together(&entrants, turns)?;
            let seconds = clock::seconds_since(start);
            tried.round_seconds += seconds;
            match self.judge(heat, played) {
                Ok(runs) => tried.cpu_ns.extend(runs.iter().map(|ran| ran.usage.cpu_ns)),
                Err(obstacle) => return Ok(Err(obstacle)),
            }
            // A benchmark with figures of its own mostly runs for a set time, so nothing lengthens it.
            if index == 0 && shares == Shares::Proportional {
                let tries = (self.seconds / (2.0 * seconds)) as usize;
                let try_out = |ns| lengthening(round, &entrants, Turns { ns, shares });
                tried.turns.ns = turn::settle(turns.ns, shortest, tries, try_out)?;
            }
        }
        Ok(Ok(tried))
    }

    fn rivals(&self, heat: &[Candidate<'_>]) -> Result<Vec<Rival>> {
        let rival = |one: &Candidate<'_>| {
            let copy = self.session.unshared(one.build, one.copy)?;
            Rival::new(self.session, one.build, copy, Layouts::default())
        };
        heat.iter().map(rival).collect()
    }

    /// Sets a round in lockstep beside the untimed runs.
    fn judge(&self, heat: &[Candidate<'_>], played: Played) -> Result<Vec<Ran>, Obstacle> {
        let judge_one = |(one, ran): (&Candidate<'_>, Result<Ran, Failure>)| {
            let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
            let ran = ran.map_err(|failure| Obstacle::Fails(first_line(&failure.detail)))?;
            let alone = &one.untimed.last().ran;
            match self.about().read {
                _ if self.about().check_output && ran.output != alone.output => {
                    Err(Obstacle::Fails("its output changes".to_owned()))
                }
                None if is_cut_short(one, &ran) => Err(Obstacle::SetTime),
                Some(Reader::Pattern { .. }) if follows_wall_clock(alone, &ran) => {
                    Err(Obstacle::WallClock)
                }
                _ => Ok(ran),
            }
        };
        heat.iter().zip(played.runs).map(judge_one).collect()
    }
}

impl Candidate<'_> {
    fn cpu_ns(&self) -> f64 {
        self.untimed.least(|run| run.ran.usage.cpu_ns)
    }
}

/// How much more CPU time a round takes in lockstep than one just before it takes alone.
fn lengthening<'a>(round: Round<'a>, entrants: &[Entrant<'a>], turns: Turns) -> Result<f64> {
    let used =
        |played: Played| played.runs.iter().flatten().map(|ran| ran.usage.cpu_ns).sum::<f64>();
    let alone = used(round.alone(entrants)?);
    Ok(used(round.together(entrants, turns)?) / alone - 1.0)
}

fn is_cut_short(one: &Candidate<'_>, together: &Ran) -> bool {
    /// Runs of a few milliseconds vary too much to tell.
    const SHORTEST_NS: f64 = 10e6;
    let alone = one.untimed.least(|run| run.ran.usage.wall_ns);
    one.cpu_ns() > SHORTEST_NS
        && together.usage.cpu_ns < CUT_SHORT * one.cpu_ns()
        && together.usage.wall_ns * CUT_SHORT < alone
}

/// Whether a figure grew more like the time on the wall than like the CPU time.
fn follows_wall_clock(alone: &Ran, together: &Ran) -> bool {
    let by_cpu = together.usage.cpu_ns / alone.usage.cpu_ns;
    let by_wall = together.usage.wall_ns / alone.usage.wall_ns;
    // Halfway between the two, and at least a growth that noise does not explain.
    let border = by_cpu.max(1.0) * (by_wall / by_cpu).sqrt().max(1.25);
    alone.readings.iter().zip(&together.readings).any(|(alone, together)| {
        together.quantity.flip(together.value) / alone.quantity.flip(alone.value) > border
    })
}
