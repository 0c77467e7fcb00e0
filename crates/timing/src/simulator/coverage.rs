//! Intervals hold the true cost as often as they claim, whatever the run, the cost and the rivals.

use crate::simulator::host::{Faults, NOISY, QUIET};
use crate::simulator::sweep::{Case, Row};
use model::seed::Seed;
use model::sweep::row::Timing;
use std::collections::BTreeMap;

const RUNS_MS: [f64; 6] = [1.0, 2.0, 6.0, 20.0, 300.0, 10_000.0];
const COSTS_PCT: [f64; 6] = [0.0, 1.0, 3.0, 10.0, 40.0, 200.0];
const RIVALS: [usize; 4] = [2, 4, 12, 40];

/// How a set of rows did. Errors are counted in half-widths, so that unlike rows can be added up.
#[derive(Default)]
pub struct Tally {
    rows: f64,
    held: f64,
    alone: f64,
    errors: f64,
    half_widths: f64,
}

impl Tally {
    pub fn of(case: &Case, sweeps: u64) -> Self {
        let mut tally = Self::default();
        for seed in 0..sweeps {
            for row in case.measure(Seed(seed)).rows {
                tally.add(&row, 1.0);
            }
        }
        tally
    }

    fn add(&mut self, row: &Row, unit: f64) {
        self.rows += 1.0;
        self.held += f64::from(row.pct.holds(row.true_pct));
        self.alone += f64::from(row.timing == Timing::Sequential);
        self.errors += (row.pct.value - row.true_pct) / unit;
        self.half_widths += row.pct.half_width() / unit;
    }

    pub fn coverage_pct(&self) -> f64 {
        100.0 * self.held / self.rows
    }

    /// The mean error over the mean half-width.
    pub fn bias(&self) -> f64 {
        self.errors / self.half_widths
    }

    pub fn half_width(&self) -> f64 {
        self.half_widths / self.rows
    }

    pub fn share_alone(&self) -> f64 {
        self.alone / self.rows
    }

    fn is_sound(&self) -> bool {
        (93.0..=97.0).contains(&self.coverage_pct()) && self.bias().abs() < 1.0 / 3.0
    }
}

impl std::fmt::Debug for Tally {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (coverage, bias, width) = (self.coverage_pct(), self.bias(), self.half_width());
        let (rows, alone) = (self.rows, 100.0 * self.share_alone());
        write!(
            out,
            "{coverage:.1}% of {rows} held, bias {bias:+.2} of ±{width:.2}, {alone:.0}% alone"
        )
    }
}

/// At least so many rows for each cost. The costs are dealt to the rivals, sweep after sweep.
fn rows_by_cost(
    faults: Faults,
    run_ms: f64,
    rivals: usize,
    each: usize,
) -> BTreeMap<u32, Vec<Row>> {
    let mut costs = COSTS_PCT.into_iter().cycle();
    let mut rows = BTreeMap::<u32, Vec<Row>>::new();
    let seed = Seed(run_ms as u64).derive(rivals as u64).derive(faults.cold_code_ns as u64);
    // The rows of a sweep share a baseline, so many rivals need more rows to tell as much.
    let sweeps = (each * COSTS_PCT.len()).div_ceil((rivals - 1).min(12));
    for sweep in 0..sweeps as u64 {
        let dealt: Vec<f64> = costs.by_ref().take(rivals - 1).collect();
        for row in Case::new(faults, run_ms, &dealt).measure(seed.derive(sweep)).rows {
            rows.entry(row.true_pct as u32).or_default().push(row);
        }
    }
    rows
}

/// Tallies each row under every name that `groups` gives its run, rivals and cost.
fn assert_sound(faults: Faults, each: usize, groups: fn(f64, usize, u32) -> Vec<String>) {
    let mut tallies = BTreeMap::<String, Tally>::new();
    for run_ms in RUNS_MS {
        for rivals in RIVALS {
            for (cost, rows) in rows_by_cost(faults, run_ms, rivals, each) {
                let unit = analysis::stats::mean(rows.iter().map(|row| row.pct.half_width()));
                for name in groups(run_ms, rivals, cost) {
                    let tally = tallies.entry(name).or_default();
                    for row in &rows {
                        tally.add(row, unit);
                    }
                }
            }
        }
    }
    println!("{} host: {tallies:#?}", faults.name);
    tallies.retain(|_, tally| !tally.is_sound());
    assert!(tallies.is_empty(), "{tallies:#?}");
}

fn by_each_factor(run_ms: f64, rivals: usize, cost: u32) -> Vec<String> {
    vec![
        format!("runs of {run_ms:5} ms"),
        format!("rivals: {rivals:2}"),
        format!("cost of {cost:3}%"),
    ]
}

fn by_cell(run_ms: f64, rivals: usize, cost: u32) -> Vec<String> {
    vec![format!("{run_ms:5} ms, {rivals:2} rivals, {cost:3}%")]
}

#[test]
fn intervals_hold_the_truth_on_a_quiet_host() {
    assert_sound(QUIET, 60, by_each_factor);
}

#[test]
fn intervals_hold_the_truth_on_a_noisy_host() {
    assert_sound(NOISY, 60, by_each_factor);
}

#[test]
#[ignore = "it takes minutes; run it after a change to timing"]
fn every_cell_is_sound_on_a_quiet_host() {
    assert_sound(QUIET, 1500, by_cell);
}

#[test]
#[ignore = "it takes minutes; run it after a change to timing"]
fn every_cell_is_sound_on_a_noisy_host() {
    assert_sound(NOISY, 1500, by_cell);
}
