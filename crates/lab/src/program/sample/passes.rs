//! Runs the two builds again and again, in new layouts, and adds up their samples.

use crate::os::{clock, cores};
use crate::program::build::copy::BuiltCopy;
use crate::program::build::layouts::{LayoutRequest, Layouts};
use crate::program::build::movable::Slot;
use crate::program::sample::Pair;
use crate::program::sample::places::{Files, Places};
use crate::program::sample::threads::Watcher;
use crate::program::session::{Session, required};
use crate::program::shell::Tracing;
use crate::program::time::lockstep::{Claim, conduct};
use crate::program::time::round::{Entrant, Rival, Round};
use crate::program::time::run::BenchmarkRun;
use crate::{Error, Result};
use fastrand::Rng;
use model::ids::{BenchmarkId, BuildId};
use model::jobs::attribution::{Place, Times};
use model::seed::Seed;
use model::sweep::row::Timing;
use model::sweep::runs::Survey;
use model::sweep::timing::{Shares, Turns};
use std::sync::Arc;

/// Intervals come from the spread between passes, so there must be some, however long they take.
const FEWEST_PASSES: usize = 6;
/// With more, linking would take time from sampling and gain little.
const USUAL_PASSES: f64 = 32.0;
/// The layouts of a pass cover a page and a cache line evenly in groups of so many.
const GROUP: usize = 4;
/// A run is too short if less than this goes to the program's own code. A sample takes a fifth of it.
const SHORTEST_NS: f64 = 1e6;
/// A rival that runs alone is looked after so often.
const ALONE: Turns = Turns { ns: 20e6, shares: Shares::Proportional };
/// Being stopped so often makes a run take longer, at worst by this factor.
const SLOWING: f64 = 5.0;

#[derive(Debug, thiserror::Error)]
enum NoSamples {
    #[error(
        "`{0}` is too short to sample, as a run spends under a millisecond in the program's own code; give it more work, such as a larger input or a loop, and run the sweep again"
    )]
    TooShort(String),
    #[error(
        "`{0}` cannot be sampled, as this system does not let a process see where its child stands; allow that (kernel.yama.ptrace_scope 0 or 1, and /proc/PID/schedstat), or use another machine"
    )]
    Forbidden(String),
}

/// Each array has the baseline first.
pub struct Sampler<'a> {
    pub session: &'a Session<'a>,
    pub pair: &'a Pair,
    pub builds: [BuildId; 2],
    pub copies: &'a [Arc<BuiltCopy>; 2],
    pub benchmark: BenchmarkId,
}

impl Sampler<'_> {
    fn survey(&self) -> &Survey {
        self.session.task.sweep.survey().expect("it has rows")
    }

    /// Only the clock decides when it stops.
    pub fn passes(&self, seconds: f64, progress: &dyn Fn(f64)) -> Result<Vec<[Times; 2]>> {
        let start = clock::now();
        let files = &mut Files::default();
        // Each job has layouts of its own, so that a second one is a second opinion.
        let rng = &mut Rng::new();
        let mut passes = Vec::new();
        while passes.len() < FEWEST_PASSES || clock::seconds_since(start) < seconds {
            let linking = clock::now();
            let seeds = [0, 1].map(|side| (side, rng.u64(..)));
            let rivals = cores::map(&seeds, |&(side, seed)| self.rival(side, seed))
                .into_iter()
                .collect::<Result<Vec<_>>>()?;
            let is_movable = self
                .builds
                .iter()
                .all(|&build| self.survey().cells[build][self.benchmark].is_movable);
            let usual = if is_movable { seconds / USUAL_PASSES } else { 0.0 };
            let time =
                usual.max(3.0 * clock::seconds_since(linking)).min(seconds / FEWEST_PASSES as f64);
            passes.push(self.pass(&rivals, time, files, rng)?);
            self.copies.iter().try_for_each(|copy| copy.restore())?;
            if passes.len() == FEWEST_PASSES {
                self.check(&passes)?;
            }
            progress(
                (clock::seconds_since(start) / seconds)
                    .min(passes.len() as f64 / FEWEST_PASSES as f64)
                    .min(1.0),
            );
        }
        Ok(passes)
    }

    fn check(&self, passes: &[[Times; 2]]) -> Result<()> {
        let name = self.session.program.benchmark[self.benchmark].name.clone();
        let sides = || passes.iter().flatten();
        let own = sides()
            .flat_map(|times| &times.ns)
            .filter(|(place, _)| matches!(place, Place::Function(_)));
        let own_ns = own.map(|(_, ns)| ns).sum::<f64>()
            / sides().map(|times| times.runs as f64).sum::<f64>();
        let cpu_ns = self.survey().cells[self.builds[0]][self.benchmark].cpu_ns;
        match sides().all(|times| times.samples == 0) && cpu_ns > 10.0 * SHORTEST_NS {
            true => Err(Error::failed(NoSamples::Forbidden(name))),
            false if own_ns < SHORTEST_NS => Err(Error::failed(NoSamples::TooShort(name))),
            false => Ok(()),
        }
    }

    fn rival(&self, side: usize, seed: u64) -> Result<Rival> {
        let (build, copy) = (self.builds[side], &self.copies[side]);
        required(copy.setups[self.benchmark].clone().map_or(Ok(()), Err))?;
        let cell = &self.survey().cells[build][self.benchmark];
        let order = LayoutRequest {
            copy,
            binaries: cell.binaries.iter().collect(),
            folder: &copy.links(build, Timing::Sequential, &seed.to_string())?,
            scratch_dir: &self.session.shell.scratch_dir,
        };
        let rng = &mut Rng::with_seed(seed);
        let choice = self.survey().choices.get(self.benchmark);
        let placing = choice.map(|choice| choice.habits.placing).unwrap_or_default();
        let layouts = required(Layouts::of(&order, placing, cell.is_movable, 1, rng)?)?;
        Rival::new(self.session, build, copy.clone(), layouts)
    }

    fn pass(
        &self,
        rivals: &[Rival],
        seconds: f64,
        files: &mut Files,
        rng: &mut Rng,
    ) -> Result<[Times; 2]> {
        let start = clock::now();
        let mut times = [Times::default(), Times::default()];
        let is_apart =
            self.builds.iter().any(|&build| self.survey().is_apart(build, self.benchmark));
        let turns = self.survey().turns(self.benchmark).filter(|_| !is_apart);
        let mut order = if rng.bool() { [0, 1] } else { [1, 0] };
        let groups = Seed(rng.u64(..));
        for number in 0.. {
            let slot = Slot {
                seed: groups.derive((number / GROUP) as u64),
                index: number % GROUP,
                count: GROUP,
            };
            let round = Round {
                session: self.session,
                benchmark: self.benchmark,
                seed: Seed(rng.u64(..)),
                linked: 0,
                slot,
            };
            for together in order.chunks(if turns.is_some() { 2 } else { 1 }) {
                self.play(round, rivals, together, turns.unwrap_or(ALONE), files, &mut times)?;
            }
            order.reverse();
            if clock::seconds_since(start) >= seconds {
                break;
            }
        }
        Ok(times)
    }

    /// One run of each of some sides, which take turns.
    fn play(
        &self,
        round: Round<'_>,
        rivals: &[Rival],
        sides: &[usize],
        turns: Turns,
        files: &mut Files,
        times: &mut [Times; 2],
    ) -> Result<()> {
        let mut started = Vec::new();
        let mut places = Vec::new();
        let cell = |side: usize| &self.survey().cells[self.builds[side]][self.benchmark];
        for &side in sides {
            let (rival, binaries) = (&rivals[side], &cell(side).binaries);
            let (run, placed) = round.lay_out(Entrant { rival, binaries, expected_ns: 0.0 })?;
            places.push(Places::new(
                &self.pair.sides[side],
                &rival.copy.tree,
                self.session.shell.covered(),
                binaries.iter().zip(placed),
                files,
            )?);
            // A traced thread cannot be seen where it stands.
            let run = BenchmarkRun { tracing: Tracing::Off, ..run };
            started.push(required(run.start(true)?)?);
        }
        let watcher = |((run, places), &side)| Watcher::new(run, self.pair, side, places);
        let mut watchers: Vec<_> = started.iter().zip(places).zip(sides).map(watcher).collect();
        let patience = SLOWING * self.session.program.benchmark[self.benchmark].timeout;
        let claims: Vec<_> = sides
            .iter()
            .map(|&side| Claim { expected: cell(side).cpu_ns.max(1.0), patience })
            .collect();
        let commands: Vec<_> = started.iter().map(|run| &run.running).collect();
        conduct(
            &commands,
            &claims,
            turns,
            &self.session.shell.scratch_dir.cancel,
            |rival, turn| watchers[rival].watch(turn, files, &mut times[sides[rival]]),
        )?;
        drop(watchers);
        for (mut run, &side) in started.into_iter().zip(sides) {
            run.running.give_up();
            required(run.finish()?)?;
            times[side].runs += 1;
        }
        Ok(())
    }
}
