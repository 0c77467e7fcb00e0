//! What the untimed runs show that would make lockstep fail or mislead.

use crate::program::time::untimed::{Observed, Untimed};
use model::ids::BuildId;
use model::subject::program::{Benchmark, Metric};
use model::subject::reader::Tool;
use model::sweep::runs::Failure;
use model::sweep::timing::{LARGE_COST, LAUNCHER};
use model::units::Bytes;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

/// Work that waits for more of its time than this is not measured by CPU time.
const MOST_WAITING: f64 = 0.05;
/// CPU time would miss a cost that lies in waiting, so rivals may differ in it by no more than this.
const MOST_WAITING_GAP: f64 = 0.005;
/// The rivals together may take this share of the memory that is free.
const MEMORY_SHARE: f64 = 0.5;
/// The rival that leads warms the caches for the rest, which costs it up to 0.2 ms. In a shorter run
/// that is enough to make it the slowest, which gives it the lead again in every round.
const SHORTEST_RUN_MS: f64 = 5.0;

/// Each reads on from "it was timed sequentially, as".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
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
    #[error("it and its rivals crowd each other out of the caches, which makes it {0:.0}% longer")]
    Crowded(f64),
    #[error("it takes under {SHORTEST_RUN_MS} ms, where the order of turns can outweigh a cost")]
    Brief,
    #[error("{LARGE_COST}")]
    LargeCosts,
    #[error("{LAUNCHER}")]
    Launcher,
    #[error("nobody waits for some of its processes, whose CPU time would be lost")]
    Unwaited,
    #[error("this system's CPU clock ticks only every {0:?}")]
    CoarseClock(Duration),
    #[error("a CPU quota stops all rivals now and then, while the clock of its figures runs on")]
    Quota,
    #[error("it fails beside its rivals: {}", .failure.detail.lines().next().unwrap_or_default())]
    Fails { build: BuildId, failure: Failure },
}

impl Obstacle {
    /// Whether a spec that asks for lockstep gets it all the same.
    pub fn can_be_overruled(&self) -> bool {
        matches!(self, Self::Waits(_) | Self::SharedFile(_) | Self::Steady(_) | Self::Brief)
    }
}

/// What its spec alone shows.
pub fn foreseen(benchmark: &Benchmark) -> Vec<Obstacle> {
    use Tool::{Ab, Catch2, Lz4, Nanobench, Pyperf, Zstd};
    let tool = benchmark.tool();
    let found = [
        (benchmark.server.is_some() || tool == Some(Ab)).then_some(Obstacle::Server),
        (benchmark.cpus > 1).then_some(Obstacle::Cores(benchmark.cpus)),
        matches!(tool, Some(Pyperf | Catch2 | Nanobench | Zstd | Lz4))
            .then_some(Obstacle::WallClock),
    ];
    found.into_iter().flatten().collect()
}

/// All that stands in the way for rivals that would run together, on a machine with so much memory.
pub fn find(benchmark: &Benchmark, rivals: &[&Untimed], free: Option<Bytes>) -> Vec<Obstacle> {
    let runs = || rivals.iter().flat_map(|rival| &rival.runs);
    let waits = rivals.iter().map(|rival| rival.least(Observed::waiting_share));
    let waiting = waits.clone().fold(0.0, f64::max);
    let waiting_gap = waiting - waits.fold(waiting, f64::min);
    let peak = |run: &Observed| run.ran.usage.peak_bytes.max(run.behaviour.resident_bytes);
    let needed: f64 =
        rivals.iter().map(|rival| rival.runs.iter().map(peak).fold(0.0, f64::max)).sum();
    // A name that is new in every run, as a temporary file's is, is not shared.
    let mut seen = BTreeSet::new();
    let shared = runs().flat_map(|run| &run.behaviour.written).find(|path| !seen.insert(*path));
    let lacks_cpu_time = |run: &Observed| {
        run.behaviour.has_threads
            || run
                .ran
                .readings
                .iter()
                .any(|reading| reading.value.is_ok() && reading.by_cpu.is_none())
    };
    let follows_wall_clock =
        benchmark.tool() == Some(Tool::GoogleBenchmark) && runs().any(lacks_cpu_time);
    let is_steady = matches!(benchmark.metric, Metric::Memory | Metric::Instructions);
    let is_brief = runs().any(|run| run.ran.usage.cpu_ns < SHORTEST_RUN_MS * 1e6);
    let found = [
        is_steady.then_some(Obstacle::Steady(benchmark.metric)),
        // This is certain, so it is named before waiting, which a busy host can feign.
        runs().any(|run| run.behaviour.leaves_group).then_some(Obstacle::OwnGroup),
        (waiting > MOST_WAITING || waiting_gap > MOST_WAITING_GAP)
            .then_some(Obstacle::Waits(100.0 * waiting)),
        free.filter(|free| needed > MEMORY_SHARE * free.0 as f64)
            .map(|free| Obstacle::Memory { needed: Bytes(needed as u64), free }),
        shared.map(|path| Obstacle::SharedFile(path.clone())),
        follows_wall_clock.then_some(Obstacle::WallClock),
        is_brief.then_some(Obstacle::Brief),
    ];
    foreseen(benchmark).into_iter().chain(found.into_iter().flatten()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::time::behaviour::Behaviour;
    use crate::program::time::judge::Ran;
    use model::sweep::runs::Usage;

    /// Each run has 100 ms of CPU time, 1 GB, and so many milliseconds in all and of waiting.
    fn rival(runs: &[(f64, f64)]) -> Untimed {
        let run = |&(wall, waiting): &(f64, f64)| Observed {
            ran: Ran {
                usage: Usage {
                    wall_ns: wall * 1e6,
                    cpu_ns: 1e8,
                    peak_bytes: 1e9,
                    instructions: None,
                },
                ..Ran::default()
            },
            behaviour: Behaviour { waiting_ns: waiting * 1e6, ..Behaviour::default() },
            seconds: wall / 1e3,
        };
        let runs = runs.iter().map(run).collect();
        Untimed {
            runs,
            verified: Default::default(),
            inputs: None,
            is_movable: true,
            link_seconds: 0.0,
        }
    }

    #[test]
    fn a_busy_core_and_a_cold_first_run_are_no_obstacle_but_any_rival_that_sleeps_is() {
        let computing = rival(&[(900.0, 700.0), (300.0, 0.0)]);
        let sleeping = rival(&[(125.0, 25.0)]);
        assert_eq!(find(&Benchmark::default(), &[&computing, &computing], None), []);
        assert_eq!(
            find(&Benchmark::default(), &[&computing, &sleeping], None),
            [Obstacle::Waits(20.0)]
        );
    }

    #[test]
    fn a_short_wait_is_an_obstacle_only_if_some_rival_lacks_it() {
        let [computing, napping] = [0.0, 3.0].map(|wait| rival(&[(100.0 + wait, wait)]));
        assert_eq!(find(&Benchmark::default(), &[&napping, &napping], None), []);
        let found = find(&Benchmark::default(), &[&computing, &napping], None);
        assert!(matches!(found[..], [Obstacle::Waits(_)]), "{found:?}");
    }

    #[test]
    fn a_run_of_a_few_turns_is_timed_alone_unless_the_spec_insists() {
        let found = |cpu_ms: f64| {
            let mut one = rival(&[(cpu_ms, 0.0)]);
            one.runs[0].ran.usage.cpu_ns = cpu_ms * 1e6;
            find(&Benchmark::default(), &[&one; 2], None)
        };
        assert_eq!(
            [1.5, 4.9, 5.1].map(found),
            [vec![Obstacle::Brief], vec![Obstacle::Brief], vec![]]
        );
        assert!(Obstacle::Brief.can_be_overruled());
    }

    #[test]
    fn all_rivals_must_fit_in_memory_with_room_to_spare() {
        let one = rival(&[(100.0, 0.0)]);
        let free = Bytes(5_000_000_000);
        assert_eq!(find(&Benchmark::default(), &[&one; 2], Some(free)), []);
        let needed = Bytes(3_000_000_000);
        assert_eq!(
            find(&Benchmark::default(), &[&one; 3], Some(free)),
            [Obstacle::Memory { needed, free }]
        );
    }
}
