//! Runs the two builds again and again, in new layouts, and adds up their samples.

use crate::os::cores::Cores;
use crate::os::{clock, cores};
use crate::program::build::copy::BuiltCopy;
use crate::program::sample::Pair;
use crate::program::sample::places::{Files, Places};
use crate::program::sample::threads::Watcher;
use crate::program::session::{Session, required};
use crate::program::shell::Tracing;
use crate::program::time::lockstep::give_turns;
use crate::program::time::prepared::PreparedBuild;
use crate::program::time::run::BenchmarkRun;
use crate::{Error, Result};
use fastrand::Rng;
use model::ids::{BenchmarkId, BuildId};
use model::jobs::attribution::{Place, Times};
use model::seed::Seed;
use model::sweep::row::Timing;
use model::sweep::runs::{Cell, Survey};
use model::sweep::timing::Turns;
use std::sync::Arc;
use timing::Layout;
use timing::turns::TurnScheduler;

/// Intervals come from the spread between passes, so there must be some, however long they take.
const FEWEST_PASSES: usize = 6;
/// With more, linking would take time from sampling and gain little.
const USUAL_PASSES: f64 = 32.0;
/// The layouts of a pass cover a page and a cache line evenly in groups of so many.
const GROUP: usize = 4;
/// A run is too short if less than this goes to the program's own code. A sample takes a fifth of it.
const SHORTEST_NS: f64 = 1e6;
/// A rival that runs alone is looked after so often.
const ALONE: Turns = Turns::of(20e6);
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

/// What one of the passes that run side by side works with.
struct Job {
    number: usize,
    cores: Cores,
    copies: Vec<Arc<BuiltCopy>>,
    files: Files,
    rng: Rng,
}

/// One run of each of some sides, which take turns.
struct Round<'a> {
    sides: &'a [usize],
    layout: Layout,
    seed: Seed,
    scheduler: TurnScheduler,
}

impl Sampler<'_> {
    fn survey(&self) -> &Survey {
        self.session.task.sweep.survey().expect("it has rows")
    }

    fn cell(&self, side: usize) -> &Cell {
        &self.survey().cells[self.builds[side]][self.benchmark]
    }

    /// Only the clock decides when it stops.
    pub fn passes(&self, seconds: f64, progress: &dyn Fn(f64)) -> Result<Vec<[Times; 2]>> {
        let start = clock::now();
        let mut jobs = self.jobs()?;
        let mut passes = Vec::new();
        while passes.len() < FEWEST_PASSES || clock::seconds_since(start) < seconds {
            let is_checked = passes.len() >= FEWEST_PASSES;
            let linking = clock::now();
            let mut wanted = Vec::new();
            for job in &jobs {
                // Each explanation has layouts of its own, so that a second one is a second opinion.
                let seed = Seed(fastrand::u64(..));
                wanted
                    .extend([0, 1].map(|side| (job.number, side, job.copies[side].clone(), seed)));
            }
            let builds = cores::map(&wanted, |(job, side, copy, seed)| {
                self.prepare(*job, *side, copy, *seed)
            });
            let builds = builds.into_iter().collect::<Result<Vec<_>>>()?;
            let is_movable = self.cell(0).is_movable && self.cell(1).is_movable;
            let usual = if is_movable { seconds / USUAL_PASSES } else { 0.0 };
            let time =
                usual.max(3.0 * clock::seconds_since(linking)).min(seconds / FEWEST_PASSES as f64);
            for pass in cores::side_by_side(
                jobs.iter_mut().zip(builds.chunks(2)),
                |(job, builds)| self.pass(builds, time, job),
                |(job, builds)| self.pass(builds, time, job),
            ) {
                passes.push(pass?);
            }
            builds.iter().try_for_each(|build| build.copy.restore())?;
            if !is_checked && passes.len() >= FEWEST_PASSES {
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

    /// As many as the sweep found to leave each other alone. Each needs one more core, from which it is sampled.
    fn jobs(&self) -> Result<Vec<Job>> {
        let choice = &self.survey().choices[self.benchmark];
        let cpus =
            choice.habits.cpus.or(self.session.program.benchmark[self.benchmark].cpus).unwrap_or(1);
        let machine = &self.session.shell.lease.cores;
        let count = machine.divide(choice.jobs, cpus + 1).len();
        let mut jobs = Vec::new();
        for (number, cores) in machine.divide(count, cpus).into_iter().enumerate() {
            let mut copies = Vec::new();
            for (build, copy) in self.builds.into_iter().zip(self.copies) {
                copies.push(match number {
                    0 => copy.clone(),
                    _ => self.session.unshared(build, number, copy)?,
                });
            }
            jobs.push(Job { number, cores, copies, files: Files::default(), rng: Rng::new() });
        }
        Ok(jobs)
    }

    fn check(&self, passes: &[[Times; 2]]) -> Result<()> {
        let name = self.session.program.benchmark[self.benchmark].name.clone();
        let (mut own_ns, mut runs, mut samples) = (0.0, 0.0, 0);
        for times in passes.iter().flatten() {
            let in_functions =
                times.ns.iter().filter(|(place, _)| matches!(place, Place::Function(_)));
            own_ns += in_functions.map(|(_, ns)| ns).sum::<f64>();
            runs += times.runs as f64;
            samples += times.samples;
        }
        if samples == 0 && self.cell(0).run_ns > 10.0 * SHORTEST_NS {
            return Err(Error::failed(NoSamples::Forbidden(name)));
        }
        if own_ns / runs < SHORTEST_NS {
            return Err(Error::failed(NoSamples::TooShort(name)));
        }
        Ok(())
    }

    fn prepare(
        &self,
        job: usize,
        side: usize,
        copy: &Arc<BuiltCopy>,
        seed: Seed,
    ) -> Result<PreparedBuild> {
        let build = self.builds[side];
        required(copy.setups[self.benchmark].clone().map_or(Ok(()), Err))?;
        let folder = copy.links(build, Timing::Sequential, &seed.0.to_string())?;
        let prepared = PreparedBuild::new(self.session, build, job, copy.clone())?;
        required(prepared.with_layouts(self.session, &[self.benchmark], &folder, 1, seed)?)
    }

    fn pass(
        &self,
        builds: &[PreparedBuild],
        seconds: f64,
        Job { cores, files, rng, .. }: &mut Job,
    ) -> Result<[Times; 2]> {
        let start = clock::now();
        let mut times = [Times::default(), Times::default()];
        let choice = &self.survey().choices[self.benchmark];
        let has_launcher =
            builds.iter().any(|side| self.session.task.sweep.builds[side.build].has_launcher());
        let turns = if has_launcher || choice.share_alone > 0.5 { None } else { choice.turns };
        let mut order = if rng.bool() { [0, 1] } else { [1, 0] };
        let groups = Seed(rng.u64(..));
        for number in 0.. {
            let layout = Layout { index: number % GROUP, count: GROUP, link: 0 };
            let seed = groups.derive((number / GROUP) as u64);
            for sides in order.chunks(if turns.is_some() { 2 } else { 1 }) {
                let expected_ns: Vec<f64> =
                    sides.iter().map(|&side| self.cell(side).run_ns).collect();
                let scheduler = TurnScheduler::new(
                    turns.unwrap_or(ALONE),
                    &expected_ns,
                    &[rng.f64(), rng.f64()],
                );
                self.play(
                    Round { sides, layout, seed, scheduler },
                    builds,
                    cores,
                    files,
                    &mut times,
                )?;
            }
            order.reverse();
            if clock::seconds_since(start) >= seconds {
                break;
            }
        }
        Ok(times)
    }

    fn play(
        &self,
        Round { sides, layout, seed, mut scheduler }: Round<'_>,
        builds: &[PreparedBuild],
        cores: &Cores,
        files: &mut Files,
        times: &mut [Times; 2],
    ) -> Result<()> {
        let mut started = Vec::new();
        let mut places = Vec::new();
        for &side in sides {
            let (build, binaries) = (&builds[side], &self.cell(side).binaries);
            let (run, placed) =
                build.lay_out(self.session, self.benchmark, binaries, layout, seed)?;
            places.push(Places::new(
                &self.pair.sides[side],
                &build.copy.tree,
                self.session.shell.covered(),
                binaries.iter().zip(placed),
                files,
            )?);
            // A traced thread cannot be seen where it stands.
            let run = BenchmarkRun { tracing: Tracing::Off, cores: cores.clone(), ..run };
            started.push(required(run.start(true)?)?);
        }
        let mut watchers = Vec::new();
        for ((run, places), &side) in started.iter().zip(places).zip(sides) {
            watchers.push(Watcher::new(run, self.pair, side, places));
        }
        let timeout = SLOWING * self.session.program.benchmark[self.benchmark].timeout;
        let commands: Vec<_> = started.iter().map(Some).collect();
        let cancel = &self.session.shell.scratch_dir.cancel;
        give_turns(&commands, &mut scheduler, timeout, cores, cancel, |place, turn| {
            watchers[place].watch(turn, cores, files, &mut times[sides[place]])
        })?;
        drop(watchers);
        for (mut run, &side) in started.into_iter().zip(sides) {
            run.running.give_up();
            required(run.finish()?)?;
            times[side].runs += 1;
        }
        Ok(())
    }
}
