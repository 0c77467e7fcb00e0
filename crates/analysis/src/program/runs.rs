//! Gathers the runs of all passes, and turns them into samples.

use model::ids::CellId;
use model::sweep::runs::{Cell, Failure, Figure, Run, Series, Survey, Usage};
use statrs::statistics::{Data, Median};
use std::collections::HashMap;

fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.into_iter().collect();
    (!values.is_empty()).then(|| Data::new(values).median())
}

/// The runs of one benchmark under one build, over all passes.
#[derive(Default)]
pub struct Runs<'a> {
    pub layouts: Vec<&'a [Run]>,
    /// For sequential timing, these are all of them.
    pub undisturbed: Vec<&'a Run>,
    /// In lockstep, the undisturbed runs of each pass.
    pub checks: Vec<&'a [Run]>,
    /// Runs in lockstep, each with the undisturbed run that followed it in the same layout.
    pub repeated: Vec<(&'a Run, &'a Run)>,
    pub passes: usize,
}

/// One failed run fails its variant, as the runs that are left would be a biased sample.
pub type Gathered<'a> = Result<Runs<'a>, &'a Failure>;

/// For every cell of the survey.
pub fn gather<'a>(survey: &'a Survey, passes: &'a [Vec<Series>]) -> HashMap<CellId, Gathered<'a>> {
    let mut all = HashMap::new();
    for (build, cells) in survey.cells.iter_enumerated() {
        for (benchmark, cell) in cells.iter_enumerated() {
            all.insert(
                CellId { build, benchmark },
                cell.failure.as_ref().map_or(Ok(Runs::default()), Err),
            );
        }
    }
    let numbered = (0..).zip(passes).flat_map(|(pass, all)| all.iter().map(move |one| (pass, one)));
    for (pass, series) in numbered {
        let cell = all.get_mut(&series.cell()).expect("the survey has it");
        match (cell, &series.runs) {
            (Ok(runs), Ok(layouts)) => {
                runs.passes += 1;
                runs.layouts.extend(layouts.iter().map(Vec::as_slice));
                match survey.turns(series.benchmark) {
                    Some(_) => {
                        runs.undisturbed.extend(&series.undisturbed);
                        runs.checks.push(&series.undisturbed);
                        runs.repeated.extend(repeated(survey, pass, series));
                    }
                    None => runs.undisturbed.extend(layouts.iter().flatten()),
                }
            }
            (cell, Err(failure)) => *cell = Err(failure),
            (Err(_), Ok(_)) => {}
        }
    }
    all
}

/// A pass that failed in lockstep went on alone, so it gives none.
fn repeated<'a>(survey: &Survey, pass: u32, series: &'a Series) -> Vec<(&'a Run, &'a Run)> {
    let choice = &survey.choices[series.benchmark];
    let rounds = series.runs.iter().flatten().flatten().enumerate();
    let checked = rounds.filter(|(round, _)| survey.schedule.is_checked(choice, pass, *round));
    let checked: Vec<_> = checked.map(|(_, run)| run).collect();
    if checked.len() == series.undisturbed.len() {
        checked.into_iter().zip(&series.undisturbed).collect()
    } else {
        Vec::new()
    }
}

/// Reads one figure out of its benchmark's runs.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub figure: &'a Figure,
    place: usize,
}

impl<'a> Column<'a> {
    /// One for each point.
    pub fn all(survey: &'a Survey) -> impl Iterator<Item = Self> {
        let benchmarks = survey.figures.chunk_by(|a, b| a.benchmark == b.benchmark);
        benchmarks
            .flat_map(|own| own.iter().enumerate().map(|(place, figure)| Self { figure, place }))
    }

    /// A cell's runs, unless the cell or any run of it lacks this figure.
    pub fn within<'b>(
        self,
        cell: &'b Cell,
        gathered: &'b Gathered<'b>,
    ) -> Result<&'b Runs<'b>, &'b Failure> {
        let runs = gathered.as_ref().map_err(|failure| *failure)?;
        let all = runs.layouts.iter().copied().flatten().chain(runs.undisturbed.iter().copied());
        let mut lost = cell.lost.iter().chain(all.flat_map(|run| &run.lost));
        lost.find(|(place, _)| *place == self.place).map_or(Ok(runs), |(_, failure)| Err(failure))
    }

    pub fn cost(self, run: &Run) -> f64 {
        self.figure.quantity.flip(run.values[self.place])
    }
}

impl Runs<'_> {
    /// Each layout's cost. The host's speed changes from one round to the next, so beside a
    /// baseline it is the baseline's median times the median of the rounds' ratios.
    pub fn costs(&self, baseline: Option<&Self>, column: Column<'_>) -> Vec<f64> {
        let cost = |run: &Run| column.cost(run);
        let of_layout = |(index, runs): (usize, &&[Run])| {
            let Some(others) = baseline.and_then(|baseline| baseline.layouts.get(index)) else {
                return median(runs.iter().map(cost));
            };
            let ratios = runs.iter().zip(*others).map(|(run, other)| cost(run) / cost(other));
            Some(median(others.iter().map(cost))? * median(ratios)?)
        };
        self.layouts.iter().enumerate().filter_map(of_layout).collect()
    }

    /// The same for a rival that took no turns: its baseline's costs in lockstep, times the median
    /// ratio in the undisturbed rounds of their pass.
    pub fn costs_apart(&self, baseline: Option<&Self>, column: Column<'_>) -> Vec<f64> {
        let cost = |run: &Run| column.cost(run);
        let Some(baseline) = baseline.filter(|baseline| !baseline.layouts.is_empty()) else {
            return self.checks.iter().filter_map(|runs| median(runs.iter().map(cost))).collect();
        };
        let ratios = self.checks.iter().zip(&baseline.checks).filter_map(|(own, others)| {
            median(own.iter().zip(*others).map(|(run, other)| cost(run) / cost(other)))
        });
        let theirs = baseline.costs(None, column);
        let passes = theirs.chunks(theirs.len().div_ceil(baseline.passes)).zip(ratios);
        passes.flat_map(|(costs, ratio)| costs.iter().map(move |cost| cost * ratio)).collect()
    }

    /// The factor that takes costs in lockstep to those of the undisturbed runs.
    pub fn scale(&self, column: Column<'_>) -> Option<f64> {
        let together = crate::stats::mean(self.costs(None, column));
        let alone = median(self.undisturbed.iter().map(|run| column.cost(run)))?;
        (!self.layouts.is_empty()).then(|| alone / together)
    }

    pub fn usage(&self) -> Option<Usage> {
        let typical = |part: fn(&Usage) -> Option<f64>| {
            median(self.undisturbed.iter().filter_map(|run| part(&run.usage)))
        };
        Some(Usage {
            wall_ns: typical(|usage| Some(usage.wall_ns))?,
            cpu_ns: typical(|usage| Some(usage.cpu_ns))?,
            peak_bytes: typical(|usage| Some(usage.peak_bytes))?,
            instructions: typical(|usage| usage.instructions),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::subject::program::Metric;

    fn runs(values: &[f64]) -> Vec<Run> {
        values.iter().map(|&ns| Run::new(Usage::default(), vec![ns])).collect()
    }

    #[test]
    fn a_rival_that_runs_apart_has_the_ratio_of_each_pass_in_the_undisturbed_rounds() {
        let figure = Figure {
            benchmark: 0.into(),
            params: Default::default(),
            quantity: Metric::Time.into(),
        };
        let column = Column { figure: &figure, place: 0 };
        let together = runs(&[13.0, 14.0, 15.0, 16.0]);
        let theirs = runs(&[10.0, 20.0, 10.0, 10.0]);
        let own = runs(&[30.0, 60.0, 500.0, 20.0]);
        let baseline = Runs {
            layouts: together.chunks(1).collect(),
            checks: theirs.chunks(3).collect(),
            passes: 2,
            ..Runs::default()
        };
        let own = Runs { checks: own.chunks(3).collect(), passes: 2, ..Runs::default() };
        assert_eq!(own.costs_apart(Some(&baseline), column), [39.0, 42.0, 30.0, 32.0]);
        assert_eq!(own.costs_apart(None, column), [60.0, 20.0]);
    }
}
