//! What building and running a program gives: the data of its chunks, and of its rows.

use crate::ids::{BenchmarkId, BuildId, CellId, PerBenchmark, PerBuild};
use crate::subject::param::Point;
use crate::subject::program::{Direction, Quantity};
use crate::sweep::habits::{Habits, Placing};
use crate::sweep::row::{Interval, ProgramFields, Row, Timing};
use crate::sweep::schedule::Schedule;
use crate::sweep::timing::{Choice, HowTimed, Turns};
use crate::sweep::variant::Status;
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// What a sweep's first chunk finds out. Every later chunk has the passes that ran side by side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// One for each point.
    pub figures: Vec<Figure>,
    pub cells: PerBuild<PerBenchmark<Cell>>,
    pub schedule: Schedule,
    /// Sweeps from before there was a choice have none.
    #[serde(default)]
    pub choices: PerBenchmark<Choice>,
    /// Where lockstep may have misled, going by the passes so far.
    #[serde(default)]
    pub doubts: Vec<String>,
}

impl Survey {
    pub fn cell(&self, id: CellId) -> &Cell {
        &self.cells[id.build][id.benchmark]
    }

    /// `None` if a benchmark is timed sequentially.
    pub fn turns(&self, benchmark: BenchmarkId) -> Option<Turns> {
        self.choices.get(benchmark)?.turns
    }

    /// Whether a benchmark still runs in the chunk with this number.
    pub fn is_in_chunk(&self, benchmark: BenchmarkId, chunk: u32) -> bool {
        let last = self.choices.get(benchmark).and_then(|choice| choice.last_chunk);
        last.is_none_or(|last| chunk <= last)
    }

    /// Takes over what a pass has learnt.
    pub fn amend(&mut self, pass: &[Series]) {
        for series in pass {
            if let Some(habits) = &series.habits {
                self.choices[series.benchmark].habits.clone_from(habits);
            }
        }
    }

    /// The strictest of the benchmarks that run a binary. Only for the survey of one program.
    pub fn placing(&self, binary: &String) -> Placing {
        let cells = self.cells.iter().flat_map(|own| own.iter().zip(&self.choices));
        let running = cells.filter(|(cell, _)| cell.binaries.contains(binary));
        running.map(|(_, choice)| choice.habits.placing).max().unwrap_or_default()
    }

    /// Gives benchmarks that share a binary the same placing, as they share its layouts.
    pub fn share_placings(&mut self) {
        for _ in 0..self.choices.len() {
            for index in self.choices.indices() {
                let binaries = self.cells.iter().flat_map(|own| &own[index].binaries);
                let strictest = binaries.map(|binary| self.placing(binary)).max();
                self.choices[index].habits.placing = strictest.unwrap_or_default();
            }
        }
    }

    pub fn figures_of(&self, benchmark: BenchmarkId) -> Vec<&Figure> {
        self.figures.iter().filter(|figure| figure.benchmark == benchmark).collect()
    }
}

/// One thing that a benchmark measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub benchmark: BenchmarkId,
    pub params: Point,
    #[serde(rename = "gauge")]
    pub quantity: Quantity,
    /// The last digit of a time or a rate that a regex reads, in percent of its first value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step_pct: Option<f64>,
}

/// One benchmark under one build.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub failure: Option<Failure>,
    /// The figures that its untimed run did not give, as in a [`Run`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<(usize, Failure)>,
    pub is_same_code: bool,
    pub is_optimised: bool,
    /// The level at which most of its sources were compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub level: Option<crate::profile::Opt>,
    /// The paths of the built files that the benchmark runs or loads.
    pub binaries: Vec<String>,
    pub coverage: Option<Coverage>,
    /// A digest of the standard output that every run must give.
    pub output: Option<String>,
    /// The ends of processes other than success that a run may have, as its baseline's did.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub usual_ends: BTreeSet<String>,
    /// Whether its functions can be moved in the linked files, with no new link for each layout.
    #[serde(default)]
    pub is_movable: bool,
    /// The time of a run, which sets its share of the turns.
    #[serde(default, rename = "cpu_ns")]
    pub run_ns: f64,
    /// The mean logarithm of its figures' costs in the passes so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_cost: Option<f64>,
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

impl Usage {
    /// How much of the turns its run needs.
    pub fn run_ns(self, habits: &Habits) -> f64 {
        if habits.is_timed_by_wall { self.wall_ns } else { self.cpu_ns }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub usage: Usage,
    /// One for each of the benchmark's figures.
    pub values: Vec<f64>,
    /// The same figures by the CPU clock, for a run alone of a benchmark that can take turns.
    /// It is empty where they are no different.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cpu_values: Vec<f64>,
    /// The figures that it did not give, by their places in `values`, where they then stand as 1.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<(usize, Failure)>,
}

impl Run {
    pub fn new(usage: Usage, values: Vec<f64>) -> Self {
        Self { usage, values, cpu_values: Vec::new(), lost: Vec::new() }
    }

    pub fn cpu_value(&self, place: usize) -> f64 {
        *self.cpu_values.get(place).unwrap_or(&self.values[place])
    }

    /// With only the figures by the CPU clock.
    pub fn by_cpu(self) -> Self {
        let values = if self.cpu_values.is_empty() { self.values } else { self.cpu_values };
        Self { values, cpu_values: Vec::new(), ..self }
    }

    /// With only the figures by the wall clock.
    pub fn by_wall(self) -> Self {
        Self { cpu_values: Vec::new(), ..self }
    }
}

/// A cell's runs in one pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub build: BuildId,
    pub benchmark: BenchmarkId,
    /// A list for each layout, with its run in a shared round. Earlier releases kept sequential runs here too.
    pub runs: Result<Vec<Vec<Run>>, Failure>,
    /// The length of its turns in this pass, if it had any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_ns: Option<f64>,
    /// How many other passes ran beside this one.
    #[serde(default)]
    pub neighbours: usize,
    /// The runs that it had alone, after the shared rounds.
    #[serde(default, rename = "undisturbed", skip_serializing_if = "Vec::is_empty")]
    pub alone: Vec<Run>,
    /// How a run failed in a shared round that then passed alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_in_lockstep: Option<String>,
    /// What its benchmark's habits are from this pass on, if the pass amended them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub habits: Option<Habits>,
}

impl Series {
    pub fn new(
        build: BuildId,
        benchmark: BenchmarkId,
        runs: Result<Vec<Vec<Run>>, Failure>,
    ) -> Self {
        Self {
            build,
            benchmark,
            runs,
            turn_ns: None,
            neighbours: 0,
            alone: Vec::new(),
            failure_in_lockstep: None,
            habits: None,
        }
    }

    pub fn cell(&self) -> CellId {
        CellId { build: self.build, benchmark: self.benchmark }
    }

    pub fn shared(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().flatten().flatten()
    }

    /// A failure ends the series.
    pub fn add_shared(&mut self, run: Result<Run, Failure>) {
        match (run, &mut self.runs) {
            (Ok(run), Ok(runs)) => runs.push(vec![run.by_cpu()]),
            (Err(failure), runs) => *runs = Err(failure),
            (Ok(_), Err(_)) => {}
        }
    }

    /// A failure ends the series. It then no longer seems that lockstep was the cause of any other.
    pub fn add_alone(&mut self, run: Result<Run, Failure>) {
        match run {
            Ok(run) => self.alone.push(run),
            Err(failure) => (self.runs, self.failure_in_lockstep) = (Err(failure), None),
        }
    }
}

/// What is stored with a program's variant, beside its samples.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramDetails {
    #[serde(rename = "gauge")]
    pub quantity: Quantity,
    /// The medians of its undisturbed runs.
    pub usage: Option<Usage>,
    pub baseline_wall_ns: Option<f64>,
    pub coverage: Option<Coverage>,
    #[serde(default)]
    pub how_timed: Option<HowTimed>,
}

impl ProgramDetails {
    /// In percent, how much sharing lengthened its runs and its baseline's, as far as shared rounds
    /// count in the row. A figure that does not follow the machine's speed has neither.
    pub fn lengthenings(&self, baseline: &Self) -> [Option<Interval>; 2] {
        let weight = self.how_timed.as_ref().map_or(0.0, |how| 1.0 - how.weight_alone);
        match self.lengthening_pct() {
            Some(own) if !self.quantity.is_steady() => {
                [Some(own), baseline.lengthening_pct()].map(|pct| Some(pct?.times(weight)))
            }
            _ => [None, None],
        }
    }

    fn lengthening_pct(&self) -> Option<Interval> {
        self.how_timed.as_ref()?.lengthening_pct
    }

    /// Turns a stored row into a program's. The stored `ns` columns hold costs, which are times
    /// only if the benchmark measures time.
    pub fn complete(self, row: Row) -> Row {
        let Self { quantity, usage, baseline_wall_ns, coverage, how_timed } = self;
        let how = how_timed.as_ref();
        let undisturbed = how.and_then(|how| how.undisturbed_pct);
        let share =
            |part: u32, all: u32| (all > 0).then(|| 100.0 * f64::from(part) / f64::from(all));
        let wall_ns = usage.map(|usage| usage.wall_ns);
        let fields = ProgramFields {
            direction: quantity.direction,
            baseline_value: row.baseline_ns.map(|cost| quantity.flip(cost)),
            wall_ns,
            cpu_ns: usage.map(|usage| usage.cpu_ns),
            peak_bytes: usage.map(|usage| Bytes(usage.peak_bytes as u64)),
            instructions: usage.and_then(|usage| usage.instructions),
            functions: coverage.map(|all| all.functions),
            canary_pct: coverage.and_then(|all| share(all.with_canary, all.functions)),
            fortifiable_calls: coverage.map(|all| all.fortifiable),
            fortified_pct: coverage.and_then(|all| share(all.fortified, all.fortifiable)),
            timing: how.map_or(Timing::Sequential, |how| how.timing),
            timing_reason: how.map(|how| how.reason.clone()),
            turn_ns: how.and_then(|how| how.turn_ns),
            lengthening_pct: how.and_then(|how| Some(how.lengthening_pct?.value)),
            undisturbed_pct: undisturbed.map(|pct| pct.value),
            undisturbed_low_pct: undisturbed.map(|pct| pct.low),
            undisturbed_high_pct: undisturbed.map(|pct| pct.high),
            cpus: how.and_then(|how| how.cpus),
            jobs: how.and_then(|how| how.jobs),
        };
        let value = row.ns.map(|cost| quantity.flip(cost));
        let is_time = quantity.unit == "ns" && quantity.direction == Direction::Lower;
        let row = Row {
            metric: quantity.metric,
            unit: quantity.unit,
            value,
            program: Some(fields),
            ..row
        };
        if is_time {
            row
        } else {
            Row {
                ns: wall_ns,
                baseline_ns: baseline_wall_ns,
                overhead_ns: None,
                low_ns: None,
                high_ns: None,
                ..row
            }
        }
    }
}
