//! Finds whether a benchmark can take turns at all. How far that pays is left to the passes.

use crate::host::{Host, Layout};
use crate::tuning::{
    CUT_SHORT, MEMORY_SHARE, MOST_WAITING, SHORTEST_SET_TIME_NS, SHORTEST_TURN_NS,
};
use crate::turns::{TurnScheduler, first_turns};
use model::ids::BuildId;
use model::subject::program::{Benchmark, Metric};
use model::subject::reader::{Reader, Tool};
use model::sweep::runs::{Figure, Run};
use model::sweep::timing::{Shares, Turns};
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
    #[error("it waits for a server")]
    Server,
    #[error("it uses {0} cores")]
    Cores(usize),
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
    #[error("its figures follow the wall clock, which runs on during the others' turns")]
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
    /// Whether it has threads, or a figure that it gives by the wall clock only.
    pub lacks_cpu_figures: bool,
    /// The files that each run wrote outside the rival's own folders.
    pub written: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Machine {
    pub free_memory: Option<Bytes>,
    pub cpu_clock_tick: Duration,
    pub quota_cores: Option<f64>,
}

/// A figure of the benchmark's own may be by either clock, unless it is known to have both.
fn shares(benchmark: &Benchmark) -> Shares {
    let has_both = benchmark.read.is_none() || benchmark.tool() == Some(Tool::GoogleBenchmark);
    if has_both { Shares::Proportional } else { Shares::Equal }
}

/// What its spec alone shows.
pub fn foreseen(benchmark: &Benchmark) -> Option<SequentialReason> {
    use Tool::{Ab, Catch2, Lz4, Nanobench, Pyperf, Zstd};
    match benchmark.tool() {
        tool if benchmark.server.is_some() || tool == Some(Ab) => Some(SequentialReason::Server),
        _ if benchmark.cpus > 1 => Some(SequentialReason::Cores(benchmark.cpus)),
        Some(Pyperf | Catch2 | Nanobench | Zstd | Lz4) => Some(SequentialReason::WallClock),
        _ => None,
    }
}

/// All that keeps these rivals from taking turns. CPU time would miss a cost that lies in waiting,
/// so they may differ in that by no more than `margin_pct`.
pub fn observed(
    benchmark: &Benchmark,
    rivals: &[Observation],
    machine: Machine,
    margin_pct: f64,
) -> Vec<SequentialReason> {
    use SequentialReason::*;
    let most_waiting = rivals.iter().map(|rival| rival.waiting).fold(0.0, f64::max);
    let waits = most_waiting > MOST_WAITING
        || rivals.iter().any(|rival| most_waiting - rival.waiting > margin_pct / 100.0);
    let needed = Bytes(rivals.iter().map(|rival| rival.peak_bytes).sum::<f64>() as u64);
    let too_little =
        machine.free_memory.filter(|free| needed.0 as f64 > MEMORY_SHARE * free.0 as f64);
    // A name that is new in every run, as a temporary file's is, is not shared.
    let mut seen = BTreeSet::new();
    let shared = rivals.iter().flat_map(|rival| &rival.written).find(|path| !seen.insert(*path));
    let is_google = benchmark.tool() == Some(Tool::GoogleBenchmark);
    let is_throttled = machine.quota_cores.is_some_and(|cores| cores <= 1.0);
    // A CPU clock must tell the ends of the shortest turns to a tenth.
    let is_coarse = machine.cpu_clock_tick.as_nanos() as f64 > SHORTEST_TURN_NS / 10.0;
    let found = [
        is_coarse.then_some(CoarseClock(machine.cpu_clock_tick)),
        rivals.iter().any(|rival| rival.loses_processes).then_some(Unwaited),
        foreseen(benchmark),
        matches!(benchmark.metric, Metric::Memory | Metric::Instructions)
            .then_some(Steady(benchmark.metric)),
        // This is certain, so it is named before waiting, which a busy host can feign.
        rivals.iter().any(|rival| rival.leaves_group).then_some(OwnGroup),
        waits.then_some(Waits(100.0 * most_waiting)),
        too_little.map(|free| Memory { needed, free }),
        shared.cloned().map(SharedFile),
        (is_google && rivals.iter().any(|rival| rival.lacks_cpu_figures)).then_some(WallClock),
        (is_throttled && shares(benchmark) == Shares::Equal).then_some(Quota),
    ];
    found.into_iter().flatten().collect()
}

/// Plays one round in lockstep, to see that it works. `untimed` has a run of each rival alone.
pub fn try_turns<H: Host>(
    host: &mut H,
    benchmark: &Benchmark,
    figures: &[&Figure],
    rivals: &[BuildId],
    untimed: &[Run],
) -> Result<Result<(Turns, crate::Runs), SequentialReason>, H::Error> {
    let layout = Layout::ONLY;
    let shortest_ns = untimed.iter().map(|run| run.usage.cpu_ns).fold(f64::INFINITY, f64::min);
    let turns = first_turns(shortest_ns, shares(benchmark));
    // An untimed run can be off twofold, so all get the same share.
    let expected_ns = vec![shortest_ns; rivals.len()];
    let mut scheduler = TurnScheduler::new(turns, &expected_ns, &vec![1.0; rivals.len()]);
    let runs = match host.run_in_turns(layout, rivals, &mut scheduler)? {
        Ok(runs) => runs,
        Err(collision) => return Ok(Err(SequentialReason::Collision(collision.detail))),
    };
    for ((&rival, untimed), together) in rivals.iter().zip(untimed).zip(&runs) {
        // An untimed run is watched, which slows it, so a suspicion is checked against a plain run.
        if let Ok(together) = together
            && wall_clock_sign(benchmark, figures, untimed, together).is_some()
            && let Some(Ok(alone)) = host.run_alone(layout, &[rival])?.first()
            && let Some(reason) = wall_clock_sign(benchmark, figures, alone, together)
        {
            return Ok(Err(reason));
        }
    }
    Ok(Ok((turns, runs)))
}

/// Whether a run stops by the wall clock, or has a figure that follows it.
fn wall_clock_sign(
    benchmark: &Benchmark,
    figures: &[&Figure],
    alone: &Run,
    together: &Run,
) -> Option<SequentialReason> {
    let by_cpu = together.usage.cpu_ns / alone.usage.cpu_ns;
    let by_wall = together.usage.wall_ns / alone.usage.wall_ns;
    match benchmark.read {
        None => {
            let is_cut_short = by_cpu < CUT_SHORT && by_wall < 1.0 / CUT_SHORT;
            (is_cut_short && alone.usage.cpu_ns > SHORTEST_SET_TIME_NS)
                .then_some(SequentialReason::SetTime)
        }
        Some(Reader::Pattern { .. } | Reader::Json { .. }) => {
            // Halfway between the two clocks, and at least a growth that noise does not explain.
            let border = by_cpu.max(1.0) * (by_wall / by_cpu).max(1.0 / CUT_SHORT).sqrt();
            let mut growths = figures.iter().zip(alone.values.iter().zip(&together.values));
            growths
                .any(|(figure, (&a, &b))| {
                    figure.quantity.flip(b) / figure.quantity.flip(a) > border
                })
                .then_some(SequentialReason::WallClock)
        }
        Some(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reasons(waits: &[f64], free_memory: Option<Bytes>) -> Vec<SequentialReason> {
        let rivals: Vec<Observation> = waits
            .iter()
            .map(|&waiting| Observation { waiting, peak_bytes: 1e9, ..Observation::default() })
            .collect();
        observed(&Benchmark::default(), &rivals, Machine { free_memory, ..Machine::default() }, 0.5)
    }

    #[test]
    fn a_long_wait_rules_turns_out_and_a_short_one_only_if_some_rival_lacks_it() {
        assert_eq!(reasons(&[0.2, 0.2], None), [SequentialReason::Waits(20.0)]);
        assert_eq!(reasons(&[0.03, 0.03], None), []);
        assert_eq!(reasons(&[0.0, 0.03], None), [SequentialReason::Waits(3.0)]);
    }

    #[test]
    fn all_rivals_must_fit_in_memory_with_room_to_spare() {
        let (needed, free) = (Bytes(3_000_000_000), Bytes(5_000_000_000));
        assert_eq!(reasons(&[0.0; 2], Some(free)), []);
        assert_eq!(reasons(&[0.0; 3], Some(free)), [SequentialReason::Memory { needed, free }]);
    }
}
