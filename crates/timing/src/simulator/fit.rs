//! The simulated host behaves as a real one did.

use crate::simulator::host::QUIET;
use crate::simulator::sweep::Case;
use analysis::stats::{mean, variance};
use model::seed::Seed;

const STORED: &str = include_str!("../../../../fixtures/timing/lua.txt");

/// One build's CPU times in one pass.
struct Times {
    in_turns: Vec<f64>,
    alone: Vec<f64>,
}

/// The times of the baseline and of its control, pass by pass.
type Passes = Vec<[Times; 2]>;

fn numbers(text: &str) -> Vec<f64> {
    text.split_whitespace().map(|word| word.parse().unwrap()).collect()
}

fn stored(run_ms: f64) -> Passes {
    let mut builds: [Vec<Times>; 3] = Default::default();
    for line in STORED.lines().filter(|line| !line.starts_with('#')) {
        let (first, alone) = line.split_once('|').unwrap();
        let first = numbers(first);
        if first[0] == run_ms {
            builds[first[1] as usize]
                .push(Times { in_turns: first[2..].to_vec(), alone: numbers(alone) });
        }
    }
    let [baseline, control, _] = builds;
    baseline.into_iter().zip(control).map(Into::into).collect()
}

fn simulated(run_ms: f64, seed: u64) -> Passes {
    let case = Case::new(QUIET, run_ms, &[0.0, 4.0]);
    let case = Case { benchmark: "timing = 'lockstep'", ignores_phases: true, ..case };
    let mut passes = Vec::new();
    for pass in case.measure(Seed(seed)).chunks {
        passes.push([&pass[0], &pass[1]].map(|series| Times {
            in_turns: series.shared().map(|run| run.usage.cpu_ns).collect(),
            alone: series.alone.iter().map(|run| run.usage.cpu_ns).collect(),
        }));
    }
    passes
}

/// What matters to an interval, each in percent.
fn traits(passes: &Passes) -> [(&'static str, f64); 5] {
    let (mut in_turns, mut alone, mut of_passes, mut speeds, mut lengthenings) =
        <[Vec<f64>; 5]>::default().into();
    for [baseline, control] in passes {
        let logs = log_ratios(&control.in_turns, &baseline.in_turns);
        of_passes.push(mean(logs.iter().copied()));
        in_turns.extend(logs);
        alone.extend(log_ratios(&control.alone, &baseline.alone));
        speeds.extend(control.alone.iter().zip(&baseline.alone).map(|(a, b)| (a * b).sqrt().ln()));
        if !baseline.alone.is_empty() {
            lengthenings.push(mean(baseline.in_turns.clone()) / mean(baseline.alone.clone()) - 1.0);
        }
    }
    [
        ("spread of a round in lockstep", spread_pct(&in_turns)),
        ("spread of a round alone", spread_pct(&alone)),
        ("spread of a pass", spread_pct(&of_passes)),
        ("spread of the host's speed", spread_pct(&speeds)),
        ("lengthening", 100.0 * mean(lengthenings)),
    ]
}

fn log_ratios(times: &[f64], others: &[f64]) -> Vec<f64> {
    times.iter().zip(others).map(|(time, other)| (time / other).ln()).collect()
}

fn spread_pct(logs: &[f64]) -> f64 {
    100.0 * variance(logs).sqrt()
}

#[test]
fn the_quiet_host_has_the_noise_and_the_lengthening_of_stored_runs() {
    for run_ms in [2.0, 6.0, 20.0] {
        let passes = (0..40).flat_map(|seed| simulated(run_ms, seed)).collect();
        for ((name, real), (_, ours)) in traits(&stored(run_ms)).into_iter().zip(traits(&passes)) {
            println!("{run_ms} ms, {name}: {real:.2} stored, {ours:.2} simulated");
            assert!((0.6..1.6).contains(&(ours / real)), "{run_ms} ms, {name}: {ours} for {real}");
        }
    }
}
