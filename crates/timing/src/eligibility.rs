//! Finds whether a benchmark can take turns at all. How far that pays is left to the passes.

use crate::host::{Host, Layout};
use crate::tuning::{
    CUT_SHORT, MEMORY_SHARE, SHORTEST_SET_TIME_NS, SHORTEST_TURN_NS, SLIGHT_SHARE,
};
use crate::turns::TurnScheduler;
use model::ids::BuildId;
use model::subject::program::{Benchmark, Metric};
use model::sweep::habits::Habits;
use model::sweep::runs::Usage;
use model::sweep::spec::Spec;
use model::sweep::timing::Turns;
use model::units::Bytes;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

/// Each reads on from "it was timed sequentially, as".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SequentialReason {
    #[error("that was asked for")]
    Asked,
    #[error("it has no rival")]
    NoRival,
    #[error("its server has a fixed port, which only one rival can have")]
    FixedPort,
    #[error("its {0} does not follow the machine's speed")]
    Steady(Metric),
    #[error("it sleeps or waits for {0:.0}% of its time")]
    Waits(f64),
    #[error("its rivals need {needed} together, and {free} is free")]
    Memory { needed: Bytes, free: Bytes },
    #[error("it starts a process group of its own, which cannot be made to take turns")]
    OwnGroup,
    #[error("its rivals all write to {}", .0.display())]
    SharedFile(PathBuf),
    #[error(
        "its figure follows a clock that coalmine cannot stop, as that of a static program, of Go or of `rdtsc` does"
    )]
    WallClock,
    #[error("it runs for a set time by the wall clock, which runs on during the others' turns")]
    SetTime,
    #[error("the launcher of `permute` traces it, and cannot take turns")]
    Launcher,
    #[error("nobody waits for some of its processes, whose CPU time would be lost")]
    Unwaited,
    #[error("this system's CPU clock ticks only every {0:?}")]
    CoarseClock(Duration),
    #[error("a CPU quota stops all rivals now and then, while the clock of its figures runs on")]
    Quota,
    #[error("it fails beside its rivals: {0}")]
    Collision(String),
    #[error("that was more precise than taking turns")]
    Narrower,
}

impl SequentialReason {
    /// Whether a spec that asks for lockstep gets it all the same.
    pub fn can_be_overruled(&self) -> bool {
        matches!(self, Self::Waits(_) | Self::SharedFile(_) | Self::Steady(_))
    }

    /// Whether passes may still run side by side. What waits may wait for a disk or a service that
    /// all would share, so it has neighbours only if a number of `jobs` was asked for.
    pub fn allows_neighbours(&self, has_asked_for_jobs: bool) -> bool {
        match self {
            Self::FixedPort | Self::SharedFile(_) | Self::Collision(_) | Self::Quota => false,
            Self::Asked | Self::Waits(_) | Self::SetTime => has_asked_for_jobs,
            _ => true,
        }
    }
}

/// What the untimed runs showed of one rival.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The share of its time in which it slept, or waited for I/O.
    pub waiting: f64,
    pub peak_bytes: f64,
    pub leaves_group: bool,
    /// Whether a timed run would miss the CPU time of some process.
    pub loses_processes: bool,
    /// The files that each run wrote outside the rival's own folders.
    pub written: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Machine {
    pub free_memory: Option<Bytes>,
    pub cpu_clock_tick: Duration,
    pub quota_cores: Option<f64>,
}

/// Whether some figure is by the wall clock, which must then stand still between a run's turns.
pub fn needs_still_clock(benchmark: &Benchmark, habits: &Habits) -> bool {
    benchmark.read.is_some() || habits.is_timed_by_wall
}

/// All that keeps these rivals from taking turns. CPU time would miss a cost that lies in waiting,
/// so they may differ in that by no more than the spec's margin.
pub fn observed(
    benchmark: &Benchmark,
    habits: &Habits,
    rivals: &[Observation],
    machine: Machine,
    spec: &Spec,
) -> Vec<SequentialReason> {
    use SequentialReason::*;
    // A suite waits between its figures, as for its workers, and for longer or shorter by chance.
    let is_suite = benchmark.read.is_some() && benchmark.server.is_none() && !spec.is_versus();
    let most_waiting = rivals.iter().map(|rival| rival.waiting).fold(0.0, f64::max);
    let waits = most_waiting > SLIGHT_SHARE
        || !is_suite
            && rivals.iter().any(|rival| most_waiting - rival.waiting > spec.margin_pct / 100.0);
    let needed = Bytes(rivals.iter().map(|rival| rival.peak_bytes).sum::<f64>() as u64);
    let too_little =
        machine.free_memory.filter(|free| needed.0 as f64 > MEMORY_SHARE * free.0 as f64);
    // A name that is new in every run, as a temporary file's is, is not shared.
    let mut seen = BTreeSet::new();
    let shared = rivals.iter().flat_map(|rival| &rival.written).find(|path| !seen.insert(*path));
    let is_throttled =
        machine.quota_cores.is_some_and(|cores| cores < habits.cpus.unwrap_or(1) as f64);
    // A CPU clock must tell the ends of the shortest turns to a tenth.
    let is_coarse = machine.cpu_clock_tick.as_nanos() as f64 > SHORTEST_TURN_NS / 10.0;
    let found = [
        is_coarse.then_some(CoarseClock(machine.cpu_clock_tick)),
        rivals.iter().any(|rival| rival.loses_processes).then_some(Unwaited),
        benchmark.server.as_ref().and_then(|server| server.port).map(|_| FixedPort),
        matches!(benchmark.metric, Metric::Memory | Metric::Instructions)
            .then_some(Steady(benchmark.metric)),
        // This is certain, so it is named before waiting, which a busy host can feign.
        rivals.iter().any(|rival| rival.leaves_group).then_some(OwnGroup),
        waits.then_some(Waits(100.0 * most_waiting)),
        too_little.map(|free| Memory { needed, free }),
        shared.cloned().map(SharedFile),
        (is_throttled && needs_still_clock(benchmark, habits)).then_some(Quota),
    ];
    found.into_iter().flatten().collect()
}

/// Plays one round in lockstep, to see that it works. `untimed` has what each rival took alone.
pub fn try_turns<H: Host>(
    host: &mut H,
    benchmark: &Benchmark,
    turns: Turns,
    rivals: &[BuildId],
    untimed: &[Usage],
) -> Result<Result<crate::Runs, SequentialReason>, H::Error> {
    let layout = Layout::ONLY;
    // An untimed run can be off twofold, so all get the same share.
    let equal = vec![1.0; rivals.len()];
    let mut scheduler = TurnScheduler::new(turns, &equal, &equal);
    let runs = match host.run_in_turns(layout, rivals, &mut scheduler)? {
        Ok(runs) => runs,
        Err(collision) => return Ok(Err(SequentialReason::Collision(collision.detail))),
    };
    for ((&rival, &untimed), together) in rivals.iter().zip(untimed).zip(&runs) {
        // An untimed run is watched, which slows it, so a suspicion is checked against a plain run.
        if let Ok(together) = together
            && benchmark.read.is_none()
            && is_cut_short(untimed, together.usage)
            && let Some(Ok(alone)) = host.run_alone(layout, &[rival])?.first()
            && is_cut_short(alone.usage, together.usage)
        {
            return Ok(Err(SequentialReason::SetTime));
        }
    }
    Ok(Ok(runs))
}

/// Whether a run stops by the wall clock.
fn is_cut_short(alone: Usage, together: Usage) -> bool {
    together.cpu_ns < CUT_SHORT * alone.cpu_ns
        && CUT_SHORT * together.wall_ns < alone.wall_ns
        && alone.cpu_ns > SHORTEST_SET_TIME_NS
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::subject::reader::{Reader, Tool};

    fn reasons(waits: &[f64], free_memory: Option<Bytes>) -> Vec<SequentialReason> {
        let rivals: Vec<Observation> = waits
            .iter()
            .map(|&waiting| Observation { waiting, peak_bytes: 1e9, ..Observation::default() })
            .collect();
        observed(
            &Benchmark::default(),
            &Habits::default(),
            &rivals,
            Machine { free_memory, ..Machine::default() },
            &Spec::default(),
        )
    }

    #[test]
    fn a_long_wait_rules_turns_out_and_a_short_one_only_if_some_rival_lacks_it() {
        assert_eq!(reasons(&[0.2, 0.2], None), [SequentialReason::Waits(20.0)]);
        assert_eq!(reasons(&[0.03, 0.03], None), []);
        assert_eq!(reasons(&[0.0, 0.03], None), [SequentialReason::Waits(3.0)]);
    }

    #[test]
    fn a_suite_takes_turns_though_its_rivals_wait_a_little_for_their_workers() {
        let suite = Benchmark { read: Some(Reader::Tool(Tool::Pyperf)), ..Benchmark::default() };
        let found = [0.03, 0.2].map(|most| {
            let rivals =
                [0.0, most].map(|waiting| Observation { waiting, ..Observation::default() });
            observed(&suite, &Habits::default(), &rivals, Machine::default(), &Spec::default())
        });
        assert_eq!(found, [vec![], vec![SequentialReason::Waits(20.0)]]);
    }

    #[test]
    fn all_rivals_must_fit_in_memory_with_room_to_spare() {
        let (needed, free) = (Bytes(3_000_000_000), Bytes(5_000_000_000));
        assert_eq!(reasons(&[0.0; 2], Some(free)), []);
        assert_eq!(reasons(&[0.0; 3], Some(free)), [SequentialReason::Memory { needed, free }]);
    }
}
