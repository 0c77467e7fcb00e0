//! Gathers each figure's runs from all passes, and compares two builds by them.

use analysis::stats::{Uncertainty, mean, median, variance};
use model::ids::{BuildId, CellId};
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::row::Interval;
use model::sweep::runs::{Failure, Figure, Run, Series, Survey, Usage};
use std::collections::HashMap;

/// The series of every cell, pass after pass.
pub struct Gathered<'a> {
    survey: &'a Survey,
    /// One failed run fails its variant, as the runs that are left would be a biased sample.
    cells: HashMap<CellId, Result<Vec<&'a Series>, &'a Failure>>,
}

impl<'a> Gathered<'a> {
    pub fn new(sweep: &Sweep, survey: &'a Survey, passes: &'a [Vec<Series>]) -> Self {
        let mut cells = HashMap::new();
        for series in passes.iter().flatten() {
            match (cells.entry(series.cell()).or_insert(Ok(Vec::new())), &series.runs) {
                (Ok(earlier), Ok(_)) => earlier.push(series),
                (Err(_), Ok(_)) => {}
                (cell, Err(failure)) => *cell = Err(failure),
            }
        }
        let mut gathered = Self { survey, cells };
        // A control is its baseline again, so its failure is the baseline's too.
        for (control, build) in sweep.builds.iter_enumerated() {
            for benchmark in survey.cells[control].indices() {
                let baseline = CellId { build: build.baseline, benchmark };
                if build.role == Role::Control
                    && let Err(failure) = gathered.series(CellId { build: control, benchmark })
                    && gathered.series(baseline).is_ok()
                {
                    gathered.cells.insert(baseline, Err(failure));
                }
            }
        }
        gathered
    }

    fn series(&self, cell: CellId) -> Result<&[&'a Series], &'a Failure> {
        match (&self.survey.cell(cell).failure, self.cells.get(&cell)) {
            (Some(failure), _) | (_, Some(&Err(failure))) => Err(failure),
            (None, Some(Ok(passes))) => Ok(passes),
            (None, None) => Ok(&[]),
        }
    }

    /// It fails if the cell did, or if any run of it lacks this figure.
    pub fn track(&self, build: BuildId, column: Column<'a>) -> Result<Track<'_>, &Failure> {
        let cell = CellId { build, benchmark: column.figure.benchmark };
        let track = Track { passes: self.series(cell)?, column };
        let runs = track.passes.iter().flat_map(|pass| timed(pass).chain(&pass.undisturbed));
        let mut lost = self.survey.cell(cell).lost.iter().chain(runs.flat_map(|run| &run.lost));
        lost.find(|(place, _)| *place == column.place)
            .map_or(Ok(track), |(_, failure)| Err(failure))
    }
}

/// The runs of a pass in lockstep, or all of them if its benchmark is sequential.
fn timed(pass: &Series) -> impl Iterator<Item = &Run> {
    pass.runs.iter().flatten().flatten()
}

/// One figure, and its place among those of its benchmark's runs.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub figure: &'a Figure,
    place: usize,
}

/// One for each point.
pub fn columns(survey: &Survey) -> impl Iterator<Item = Column<'_>> {
    let benchmarks = survey.figures.chunk_by(|a, b| a.benchmark == b.benchmark);
    benchmarks
        .flat_map(|all| all.iter().enumerate().map(|(place, figure)| Column { figure, place }))
}

/// One figure under one build, through all passes.
#[derive(Clone, Copy)]
pub struct Track<'a> {
    pub passes: &'a [&'a Series],
    column: Column<'a>,
}

impl<'a> Track<'a> {
    /// By the CPU clock, where the run has both.
    pub fn cost(self, run: &Run) -> f64 {
        self.column.figure.quantity.flip(run.cpu_value(self.column.place))
    }

    pub fn mean_cost(self, runs: impl IntoIterator<Item = &'a Run>) -> f64 {
        mean(runs.into_iter().map(|run| self.cost(run)))
    }

    pub fn timed(self) -> impl Iterator<Item = &'a Run> {
        self.passes.iter().flat_map(|pass| timed(pass))
    }

    pub fn undisturbed(self) -> impl Iterator<Item = &'a Run> {
        self.passes.iter().flat_map(|pass| &pass.undisturbed)
    }

    /// The runs that give absolute figures: the undisturbed ones, or all if it is sequential.
    fn alone(self) -> Vec<&'a Run> {
        let undisturbed: Vec<_> = self.undisturbed().collect();
        if undisturbed.is_empty() { self.timed().collect() } else { undisturbed }
    }

    /// The median cost of a run alone, by the wall clock.
    pub fn usual_cost(self) -> Option<f64> {
        let Column { figure, place } = self.column;
        median(self.alone().iter().map(|run| figure.quantity.flip(run.values[place])))
    }

    pub fn usual_usage(self) -> Option<Usage> {
        let runs = self.alone();
        Some(Usage {
            wall_ns: median(runs.iter().map(|run| run.usage.wall_ns))?,
            cpu_ns: median(runs.iter().map(|run| run.usage.cpu_ns))?,
            peak_bytes: median(runs.iter().map(|run| run.usage.peak_bytes))?,
            instructions: median(runs.iter().filter_map(|run| run.usage.instructions)),
        })
    }

    /// For each pass that ran both ways: its turn, and its mean cost in lockstep over that alone.
    pub fn lengthenings(self) -> impl Iterator<Item = (f64, f64)> {
        self.passes.iter().filter(|pass| !pass.undisturbed.is_empty()).filter_map(move |pass| {
            Some((pass.turn_ns?, self.mean_cost(timed(pass)) / self.mean_cost(&pass.undisturbed)))
        })
    }

    pub fn lengthening(self) -> Option<LogRatio> {
        LogRatio::mean_of(self.lengthenings().map(|(_, ratio)| ratio))
    }

    pub fn ratio_in_lockstep(self, baseline: Self) -> Option<LogRatio> {
        let rounds = self.timed().zip(baseline.timed());
        LogRatio::mean_of(rounds.map(|(run, other)| self.cost(run) / self.cost(other)))
    }

    pub fn ratio_alone(self, baseline: Self) -> Option<LogRatio> {
        let rounds = self.undisturbed().zip(baseline.undisturbed());
        LogRatio::mean_of(rounds.map(|(run, other)| self.cost(run) / self.cost(other)))
    }
}

/// The mean logarithm of some ratios.
#[derive(Clone, Copy)]
pub struct LogRatio {
    pub value: f64,
    pub uncertainty: Uncertainty,
    /// The variance of one ratio's logarithm.
    pub variance: f64,
}

impl LogRatio {
    /// `None` for fewer than two.
    pub fn mean_of(ratios: impl Iterator<Item = f64>) -> Option<Self> {
        let logs: Vec<f64> = ratios.map(f64::ln).collect();
        if logs.len() < 2 {
            return None;
        }
        let (count, variance) = (logs.len() as f64, variance(&logs));
        let uncertainty = Uncertainty { error: (variance / count).sqrt(), freedom: count - 1.0 };
        Some(Self { value: mean(logs), uncertainty, variance })
    }

    pub fn pct(self) -> Interval {
        let Interval { value, low, high } = self.uncertainty.around(self.value);
        Interval { value: value.exp_m1(), low: low.exp_m1(), high: high.exp_m1() }.times(100.0)
    }
}
