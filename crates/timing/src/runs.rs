//! Gathers each figure's runs from all passes.

use crate::ratio::Ratio;
use analysis::stats::{mean, median};
use model::ids::{BuildId, CellId};
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::row::Interval;
use model::sweep::runs::{Failure, Figure, Run, Series, Survey, Usage};
use model::sweep::timing::Shares;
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
        let runs = track.passes.iter().flat_map(|pass| pass.in_turns().chain(&pass.alone));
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
    column: Column<'a>,
}

/// The two ways in which a round is played. As numbers, they index arrays of two.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    InTurns,
    Alone,
}

pub const WAYS: [Way; 2] = [Way::InTurns, Way::Alone];

impl<'a> Track<'a> {
    /// By the CPU clock, where the run has both.
    fn cost(self, run: &Run) -> f64 {
        self.column.figure.quantity.flip(run.cpu_value(self.column.place))
    }

    pub fn costs(self, way: Way) -> Vec<f64> {
        let rounds = self.rounds().filter(|(own, _)| *own == way);
        rounds.map(|(_, run)| self.cost(run)).collect()
    }

    /// In the order in which they were played.
    pub fn rounds(self) -> impl Iterator<Item = (Way, &'a Run)> {
        self.passes.iter().flat_map(|pass| {
            let in_turns = pass.in_turns().map(|run| (Way::InTurns, run));
            in_turns.chain(pass.alone.iter().map(|run| (Way::Alone, run)))
        })
    }

    pub fn alone(self) -> impl Iterator<Item = &'a Run> {
        self.passes.iter().flat_map(|pass| &pass.alone)
    }

    /// The median cost of a run alone, by the wall clock.
    pub fn usual_cost(self) -> Option<f64> {
        let Column { figure, place } = self.column;
        median(self.alone().map(|run| figure.quantity.flip(run.values[place])))
    }

    pub fn usual_usage(self) -> Option<Usage> {
        Some(Usage {
            wall_ns: median(self.alone().map(|run| run.usage.wall_ns))?,
            cpu_ns: median(self.alone().map(|run| run.usage.cpu_ns))?,
            peak_bytes: median(self.alone().map(|run| run.usage.peak_bytes))?,
            instructions: median(self.alone().filter_map(|run| run.usage.instructions)),
        })
    }

    /// The host's speed drifts, so rounds in turns are paired with the nearest rounds alone.
    /// Gives the turn of each pair, and its mean costs in turns and alone.
    pub fn lengthenings(self) -> Vec<(f64, (f64, f64))> {
        let (mut all, mut in_turns, mut alone) = (Vec::new(), None, None);
        for pass in self.passes.chunks(1) {
            let means = WAYS.map(|way| mean(Self { passes: pass, ..self }.costs(way)));
            in_turns = means[0].is_finite().then_some(means[0]).or(in_turns);
            alone = means[1].is_finite().then_some(means[1]).or(alone);
            if let Some(pair) = pass[0].turn_ns.zip(in_turns.zip(alone)) {
                all.push(pair);
                (in_turns, alone) = (None, None);
            }
        }
        all
    }

    /// Under equal shares it is not known, as a figure may be by the wall clock.
    pub fn lengthening_pct(self, survey: &Survey) -> Option<Interval> {
        survey.turns(self.column.figure.benchmark).filter(|turns| turns.shares != Shares::Equal)?;
        self.lengthenings().into_iter().map(|(_, costs)| costs).collect::<Ratio>().rough_pct()
    }
}
