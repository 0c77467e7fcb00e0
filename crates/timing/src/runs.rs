//! Gathers each figure's runs from all passes.

use crate::ratio::Ratio;
use crate::tuning::START_NS;
use analysis::stats::{mean, median, quantile};
use model::ids::{BuildId, CellId};
use model::subject::program::SERVER_CPU;
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::row::Interval;
use model::sweep::runs::{Failure, Figure, Run, Series, Survey, Usage};
use model::sweep::timing::Choice;
use std::collections::HashMap;

/// The series of every cell, pass after pass.
pub struct Gathered<'a> {
    sweep: &'a Sweep,
    survey: &'a Survey,
    /// One failed run fails its variant, as the runs that are left would be a biased sample.
    cells: HashMap<CellId, Result<Vec<&'a Series>, &'a Failure>>,
}

impl<'a> Gathered<'a> {
    pub fn new(sweep: &'a Sweep, survey: &'a Survey, passes: &'a [Vec<Series>]) -> Self {
        let mut cells = HashMap::new();
        for series in passes.iter().flatten() {
            match (cells.entry(series.cell()).or_insert(Ok(Vec::new())), &series.runs) {
                (Ok(earlier), Ok(_)) => earlier.push(series),
                (Err(_), Ok(_)) => {}
                (cell, Err(failure)) => *cell = Err(failure),
            }
        }
        let mut gathered = Self { sweep, survey, cells };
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
        let track = Track {
            is_own_figure: self.sweep.spec.program.benchmark(cell.benchmark).read.is_some()
                && column.figure.quantity.metric != SERVER_CPU,
            passes: self.series(cell)?,
            column,
            choice: self.survey.choices.get(cell.benchmark),
        };
        let runs = track.passes.iter().flat_map(|pass| pass.shared().chain(&pass.alone));
        let mut lost = self.survey.cell(cell).lost.iter().chain(runs.flat_map(|run| &run.lost));
        lost.find(|(place, _)| *place == column.place)
            .map_or(Ok(track), |(_, failure)| Err(failure))
    }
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
    /// Whether the benchmark reports it, where coalmine would measure the whole run.
    pub is_own_figure: bool,
    column: Column<'a>,
    choice: Option<&'a Choice>,
}

/// The ways in which a round is played. As numbers, the first two index arrays of two.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Shared,
    Alone,
    /// Shared in a way that was then found to disturb it.
    Discarded,
}

pub const WAYS: [Way; 2] = [Way::Shared, Way::Alone];

impl<'a> Track<'a> {
    /// By the CPU clock, where the run has both.
    fn cost(self, run: &Run) -> f64 {
        self.column.figure.quantity.flip(run.cpu_value(self.column.place))
    }

    pub fn costs(self, way: Way) -> Vec<f64> {
        self.runs(way).map(|run| self.cost(run)).collect()
    }

    fn runs(self, way: Way) -> impl Iterator<Item = &'a Run> {
        self.rounds().filter(move |(own, _)| *own == way).map(|(_, run)| run)
    }

    /// In the order in which they were played.
    pub fn rounds(self) -> impl Iterator<Item = (Way, &'a Run)> {
        self.passes.iter().flat_map(move |pass| {
            let is_discarded = self.choice.is_some_and(|choice| {
                pass.neighbours >= choice.jobs || pass.turn_ns.is_some() && choice.turns.is_none()
            });
            let way = if is_discarded { Way::Discarded } else { Way::Shared };
            let shared = pass.shared().map(move |run| (way, run));
            shared.chain(pass.alone.iter().map(|run| (Way::Alone, run)))
        })
    }

    fn each_pass(self) -> impl Iterator<Item = Self> {
        self.passes.chunks(1).map(move |passes| Self { passes, ..self })
    }

    /// How many passes have a round that was played this way.
    pub fn passes_with(self, way: Way) -> usize {
        self.each_pass().filter(|pass| pass.runs(way).next().is_some()).count()
    }

    pub fn alone(self) -> impl Iterator<Item = &'a Run> {
        self.passes.iter().flat_map(|pass| &pass.alone)
    }

    /// The median cost of a run alone, by the wall clock.
    pub fn usual_cost(self) -> Option<f64> {
        let Column { figure, place } = self.column;
        median(self.alone().map(|run| figure.quantity.flip(run.values[place])))
    }

    /// Whether nearly all its runs gave the very same figure.
    pub fn hardly_varies(self) -> bool {
        let [low, high] =
            [0.1, 0.9].map(|share| quantile(self.rounds().map(|(_, run)| self.cost(run)), share));
        low == high
    }

    pub fn usual_usage(self) -> Option<Usage> {
        Some(Usage {
            wall_ns: median(self.alone().map(|run| run.usage.wall_ns))?,
            cpu_ns: median(self.alone().map(|run| run.usage.cpu_ns))?,
            peak_bytes: median(self.alone().map(|run| run.usage.peak_bytes))?,
            instructions: median(self.alone().filter_map(|run| run.usage.instructions)),
        })
    }

    /// The host's speed drifts, so each pass's rounds alone are paired with the shared rounds since
    /// the last pair.
    pub fn lengthenings(self) -> Vec<Lengthening> {
        let (mut all, mut shared, mut alone) = (Vec::new(), Vec::new(), Vec::new());
        // Only in turns is the time that such a run lost to other work left out of its figure.
        let is_by_cpu =
            !self.is_own_figure && self.choice.is_some_and(|choice| choice.habits.fills_cores);
        let cost = |run: &Run| if is_by_cpu { run.usage.cpu_ns } else { self.cost(run) };
        for pass in self.each_pass() {
            shared.extend(pass.runs(Way::Shared).map(cost));
            if !pass.passes[0].alone.is_empty() {
                alone = pass.alone().map(cost).collect();
            }
            if !shared.is_empty() && !alone.is_empty() {
                all.push(Lengthening {
                    turn_ns: pass.passes[0].turn_ns,
                    shared: mean(shared.drain(..)),
                    alone: mean(alone.drain(..)),
                });
            }
        }
        all
    }

    /// By what factor some part of a run's usage is larger in shared rounds than alone.
    pub fn growth(self, part: fn(Usage) -> f64) -> f64 {
        let [shared, alone] = WAYS.map(|way| mean(self.runs(way).map(|run| part(run.usage))));
        shared / alone
    }

    /// The share of the figure that is the start of a process.
    pub fn start_share(self) -> f64 {
        let start_ns = if self.is_own_figure { 0.0 } else { START_NS };
        (start_ns / mean(self.alone().map(|run| run.usage.cpu_ns)).max(1.0)).min(1.0)
    }

    /// Sharing changes the start of a process in its own way, so the interval is wider than the noise.
    pub fn lengthening_pct(self) -> Option<Interval> {
        let pairs = self.lengthenings().into_iter().map(|pair| (pair.shared, pair.alone));
        let pct = pairs.collect::<Ratio>().rough_pct()?;
        Some(pct.with_error(100.0 * self.start_share()))
    }
}

/// The mean costs of some shared rounds, and of rounds alone at about the same time.
pub struct Lengthening {
    pub turn_ns: Option<f64>,
    pub shared: f64,
    pub alone: f64,
}
