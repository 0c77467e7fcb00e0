//! A machine and a program on it, with the faults that real ones have.

use crate::turns::TurnScheduler;
use crate::{Collision, Host, Layout, Runs};
use fastrand::Rng;
use model::ids::{BuildId, PerBuild};
use model::seed::Seed;
use model::sweep::runs::{Run, Usage};
use std::convert::Infallible;

/// Spreads are standard deviations, as shares unless their names end in `ns`.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    pub name: &'static str,
    /// The host's speed wanders by so much within 10 ms, and within a second.
    pub fast_drift: f64,
    pub slow_drift: f64,
    /// A neighbour comes and goes about twice a second, and slows the host by so much.
    pub jump: f64,
    /// A stall lasts 4 ms on average, and is charged to whoever had the core.
    pub stalls_per_second: f64,
    /// The spread between layouts, between links, and of starting a process.
    pub layout: f64,
    pub link: f64,
    pub start_ns: f64,
    /// What the first rival to reach shared code pays for it, over a whole run.
    pub cold_code_ns: f64,
    /// So many passes side by side leave each other alone.
    pub harmless_jobs: usize,
    /// With more, the baseline's run takes longer by this share, and so does the cost of any other.
    pub crowding: [f64; 2],
}

/// Fitted to the runs in `fixtures/timing/`. `fit.rs` compares the two.
pub const QUIET: Faults = Faults {
    name: "quiet",
    fast_drift: 0.005,
    slow_drift: 0.035,
    jump: 0.0,
    stalls_per_second: 0.05,
    layout: 0.019,
    link: 0.003,
    start_ns: 35e3,
    cold_code_ns: 60e3,
    harmless_jobs: usize::MAX,
    crowding: [0.0; 2],
};

/// A shared guest on which one run differs from the next by a tenth.
pub const NOISY: Faults = Faults {
    name: "noisy",
    fast_drift: 0.06,
    slow_drift: 0.06,
    jump: 0.3,
    stalls_per_second: 0.5,
    cold_code_ns: 150e3,
    ..QUIET
};

/// Where in a run it meets shared code: its start, a first use of libc, and its exit.
const COLD_CODE: [f64; 3] = [0.0, 0.4, 1.0];

#[derive(Clone, Copy)]
pub struct Program {
    /// A run alone, on average.
    pub work_ns: f64,
    /// What a turn of 0.5 ms among three rivals loses to cold caches.
    pub switch_ns: f64,
}

pub struct SimulatedHost {
    pub faults: Faults,
    pub programs: PerBuild<Program>,
    /// Whether rounds are played as they were before turns had phases.
    pub ignores_phases: bool,
    /// Draws the links and layouts. Each pass has its own.
    pub links: Seed,
    pub now_ns: f64,
    /// How many passes are running, with this one.
    pub jobs: usize,
    /// Whether figures are by a clock that runs on during the others' turns.
    pub has_running_clock: bool,
    rng: Rng,
    drifts: [f64; 2],
    has_neighbour: bool,
}

/// Nearly normal, with a standard deviation of 1.
pub fn normal(rng: &mut Rng) -> f64 {
    let bits = rng.u64(..);
    let sum: u64 = (0..4).map(|part| (bits >> (16 * part)) & 0xffff).sum();
    (sum as f64 / 65535.0 - 2.0) * 3.0_f64.sqrt()
}

impl SimulatedHost {
    pub fn new(faults: Faults, programs: PerBuild<Program>, seed: Seed) -> Self {
        let mut rng = Rng::with_seed(seed.0);
        let drifts = [normal(&mut rng), normal(&mut rng)];
        let has_neighbour = rng.bool();
        Self {
            faults,
            programs,
            ignores_phases: false,
            links: seed,
            now_ns: 0.0,
            jobs: 1,
            has_running_clock: false,
            rng,
            drifts,
            has_neighbour,
        }
    }

    /// Lets time pass. Gives how many times slower than usual the host was meanwhile, and its stall.
    fn advance(&mut self, ns: f64) -> (f64, f64) {
        let Faults { fast_drift, slow_drift, jump, stalls_per_second, .. } = self.faults;
        let mut slowness = 1.0;
        for (drift, (size, lasts_ns)) in
            self.drifts.iter_mut().zip([(fast_drift, 10e6), (slow_drift, 1e9)])
        {
            let kept = lasts_ns / (lasts_ns + ns);
            *drift = kept * *drift + (1.0 - kept * kept).sqrt() * normal(&mut self.rng);
            // A step that outlasts the drift averages it out.
            slowness += size * *drift * (2.0 * lasts_ns / (2.0 * lasts_ns + ns)).sqrt();
        }
        self.has_neighbour ^= self.rng.f64() < ns / (0.5e9 + 2.0 * ns);
        let has_stalled = self.rng.f64() < stalls_per_second * ns / 1e9;
        let stall_ns = if has_stalled { -4e6 * (1.0 - self.rng.f64()).ln() } else { 0.0 };
        self.now_ns += ns + stall_ns;
        (if self.has_neighbour { slowness * (1.0 + jump) } else { slowness }, stall_ns)
    }

    /// What one run has to do in its layout.
    fn work_ns(&mut self, rival: BuildId, layout: Layout) -> f64 {
        let link = self.links.derive(rival.index() as u64);
        let placement = link.derive(layout.index as u64);
        let luck = self.faults.link * normal(&mut Rng::with_seed(link.0))
            + self.faults.layout * normal(&mut Rng::with_seed(placement.0));
        let [base_ns, mut own_ns] = [BuildId::new(0), rival].map(|id| self.programs[id].work_ns);
        if self.jobs > self.faults.harmless_jobs {
            own_ns +=
                self.faults.crowding[0] * base_ns + self.faults.crowding[1] * (own_ns - base_ns);
        }
        own_ns * (1.0 + luck) + self.faults.start_ns * normal(&mut self.rng)
    }
}

fn run_of(wall_ns: f64, cpu_ns: f64) -> Run {
    Run::new(Usage { wall_ns, cpu_ns, ..Usage::default() }, vec![cpu_ns])
}

impl Host for SimulatedHost {
    type Error = Infallible;

    fn run_alone(&mut self, layout: Layout, rivals: &[BuildId]) -> Result<Runs, Infallible> {
        let mut runs = Vec::new();
        for &rival in rivals {
            let work_ns = self.work_ns(rival, layout);
            let steps = (work_ns / 20e6).ceil().min(50.0);
            // Only the first finds shared code cold. Its average share of that is in `work_ns`.
            let coldness = f64::from(runs.is_empty()) - 1.0 / rivals.len() as f64;
            let mut cpu_ns = coldness * self.faults.cold_code_ns / 2.0;
            for _ in 0..steps as usize {
                let (slowness, stall_ns) = self.advance(work_ns / steps);
                cpu_ns += slowness * work_ns / steps + stall_ns;
            }
            runs.push(Ok(run_of(cpu_ns, cpu_ns)));
        }
        Ok(runs)
    }

    fn run_beside_others(
        &mut self,
        layout: Layout,
        rivals: &[BuildId],
    ) -> Result<Result<Runs, Collision>, Infallible> {
        self.run_alone(layout, rivals).map(Ok)
    }

    fn run_in_turns(
        &mut self,
        layout: Layout,
        rivals: &[BuildId],
        scheduler: &mut TurnScheduler,
    ) -> Result<Result<Runs, Collision>, Infallible> {
        let mut first_turns = Vec::new();
        if self.ignores_phases {
            (*scheduler, first_turns) = scheduler.without_phases();
        }
        let mut first_turns = first_turns.into_iter();
        let work_ns: Vec<f64> = rivals.iter().map(|&rival| self.work_ns(rival, layout)).collect();
        let mut done_ns = vec![0.0; rivals.len()];
        let mut cpu_ns = vec![-self.faults.cold_code_ns / 2.0 / rivals.len() as f64; rivals.len()];
        // More rivals leave less of each other in the caches.
        let crowding = (rivals.len() as f64 / 3.0).powf(0.3);
        let mut warm_places = 0;
        while let Some(turn) = first_turns.next().or_else(|| scheduler.next_turn()) {
            let at = turn.rival;
            let left_ns = work_ns[at] - done_ns[at];
            let expected_ns = turn.ns.min(left_ns);
            let (slowness, stall_ns) = self.advance(expected_ns);
            // A longer turn has more to load again, though not in proportion.
            let switch_ns = self.programs[rivals[at]].switch_ns
                * crowding
                * (turn.ns.min(work_ns[at]) / 0.5e6).sqrt();
            let switch_ns = if done_ns[at] == 0.0 { 0.0 } else { switch_ns.min(0.8 * turn.ns) };
            let step_ns = ((turn.ns - switch_ns) / slowness).min(left_ns);
            let has_ended = step_ns == left_ns;
            done_ns[at] = if has_ended { work_ns[at] } else { done_ns[at] + step_ns };
            cpu_ns[at] += switch_ns + step_ns * slowness + stall_ns;
            self.now_ns -= expected_ns - switch_ns - step_ns * slowness;
            while COLD_CODE.get(warm_places).is_some_and(|place| done_ns[at] >= place * work_ns[at])
            {
                cpu_ns[at] += self.faults.cold_code_ns / COLD_CODE.len() as f64;
                warm_places += 1;
            }
            scheduler.record(turn, 0.0, stall_ns, has_ended);
        }
        let wall_ns = cpu_ns.iter().sum();
        if self.has_running_clock {
            let runs = cpu_ns.into_iter().map(|ns| Run { values: vec![wall_ns], ..run_of(ns, ns) });
            return Ok(Ok(runs.map(Ok).collect()));
        }
        Ok(Ok(cpu_ns.into_iter().map(|ns| Ok(run_of(wall_ns, ns))).collect()))
    }
}
