//! What building and running a program gives: the data of its chunks, and of its rows.

use super::{Gauge, Schedule};
use crate::param::Point;
use crate::units::Bytes;
use crate::variant::Status;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a sweep's first chunk finds out. Every later chunk is one pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// One for each point.
    pub figures: Vec<Figure>,
    /// One for each benchmark, build after build.
    pub cells: Vec<Vec<Cell>>,
    pub schedule: Schedule,
}

/// One thing that a benchmark measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub benchmark: usize,
    pub params: Point,
    pub gauge: Gauge,
}

/// One benchmark under one build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub failure: Option<Failure>,
    pub is_same_code: bool,
    pub is_optimised: bool,
    /// The paths of the built files that the benchmark runs or loads.
    pub binaries: Vec<String>,
    pub coverage: Option<Coverage>,
    /// A digest of the standard output that every run must give.
    pub output: Option<String>,
}

impl Cell {
    /// The baseline's own code is timed again only where another profile is compared with it.
    pub fn is_timed(&self, sweep: &crate::job::Sweep, build: usize) -> bool {
        self.failure.is_none() && (!self.is_same_code || sweep.is_baseline(build))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub status: Status,
    pub detail: String,
}

impl Failure {
    pub fn new(status: Status, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into() }
    }
}

/// How much of some binaries is protected, counted in their machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub code_bytes: Bytes,
    pub functions: u32,
    pub with_canary: u32,
    /// Calls of libc functions that have a checked form, in either form.
    pub fortifiable: u32,
    pub fortified: u32,
}

/// What one run took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub wall_ns: f64,
    pub cpu_ns: f64,
    pub peak_bytes: f64,
    pub instructions: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub usage: Usage,
    /// One for each of the benchmark's figures.
    pub values: Vec<f64>,
}

/// A cell's runs in one pass: round after round, for each layout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub build: usize,
    pub benchmark: usize,
    pub runs: Result<Vec<Vec<Run>>, Failure>,
}

/// What is stored with a program's variant, beside its samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Particulars {
    pub gauge: Gauge,
    /// The medians of its runs.
    pub usage: Option<Usage>,
    pub baseline_wall_ns: Option<f64>,
    pub coverage: Option<Coverage>,
}

/// The fields that only a program's rows have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProgramFields {
    /// Which way `value` is better.
    pub direction: super::Direction,
    pub baseline_value: Option<f64>,
    /// This and the next three are medians over the runs.
    pub wall_ns: Option<f64>,
    pub cpu_ns: Option<f64>,
    pub peak_bytes: Option<Bytes>,
    pub instructions: Option<f64>,
    pub functions: Option<u32>,
    /// The share of them that have a canary.
    pub canary_pct: Option<f64>,
    pub fortifiable_calls: Option<u32>,
    pub fortified_pct: Option<f64>,
}

impl Particulars {
    /// Completes a row whose times still hold costs, as they are stored.
    pub fn complete(self, row: crate::row::Row) -> crate::row::Row {
        let Self { gauge, usage, baseline_wall_ns, coverage } = self;
        let share =
            |part: u32, all: u32| (all > 0).then(|| 100.0 * f64::from(part) / f64::from(all));
        let wall_ns = usage.map(|usage| usage.wall_ns);
        let fields = ProgramFields {
            direction: gauge.direction,
            baseline_value: row.baseline_ns.map(|cost| gauge.flip(cost)),
            wall_ns,
            cpu_ns: usage.map(|usage| usage.cpu_ns),
            peak_bytes: usage.map(|usage| Bytes(usage.peak_bytes as u64)),
            instructions: usage.and_then(|usage| usage.instructions),
            functions: coverage.map(|all| all.functions),
            canary_pct: coverage.and_then(|all| share(all.with_canary, all.functions)),
            fortifiable_calls: coverage.map(|all| all.fortifiable),
            fortified_pct: coverage.and_then(|all| share(all.fortified, all.fortifiable)),
        };
        let value = row.ns.map(|cost| gauge.flip(cost));
        let is_time = gauge.unit == "ns" && gauge.direction == super::Direction::Lower;
        let row = crate::row::Row {
            metric: gauge.metric,
            unit: gauge.unit,
            value,
            program: Some(fields),
            ..row
        };
        match is_time {
            true => row,
            false => crate::row::Row {
                ns: wall_ns,
                baseline_ns: baseline_wall_ns,
                overhead_ns: None,
                low_ns: None,
                high_ns: None,
                ..row
            },
        }
    }
}
