//! Runs a baseline several times in a round of lockstep, where many rivals are compared with it.
//!
//! The baseline's noise is half of each rival's. Two more runs of it remove a third of the variance
//! from every comparison, which is more than the same time would remove as further rounds.

use model::ids::CellId;
use model::sweep::Sweep;
use model::sweep::runs::{Run, Series, Usage};

/// With fewer rivals than this, twins would gain little more than their time costs.
const FEWEST_RIVALS: usize = 10;
const TWINS: usize = 2;

/// How many further runs a variant has in each round. `cells` are those of the pass.
pub fn count(sweep: &Sweep, cells: &[CellId], cell: CellId) -> usize {
    let is_rival = |other: &&CellId| {
        other.benchmark == cell.benchmark
            && other.build != cell.build
            && sweep.builds[other.build].baseline == cell.build
    };
    // The commands of `versus` have one folder, and no copy to make a twin of.
    let is_worth_it =
        !sweep.spec.is_versus() && cells.iter().filter(is_rival).count() >= FEWEST_RIVALS;
    if is_worth_it { TWINS } else { 0 }
}

/// Makes one series of each variant's own and its twins'.
pub fn merge(mut all: Vec<Series>) -> Vec<Series> {
    let variant = |series: &Series| (series.benchmark, series.build);
    all.sort_by_key(variant);
    all.chunk_by(|a, b| variant(a) == variant(b)).map(mean_series).collect()
}

fn mean_series(all: &[Series]) -> Series {
    if let Some(whole) = all.iter().find(|series| all.len() == 1 || series.runs.is_err()) {
        return whole.clone();
    }
    let layouts: Vec<_> = all.iter().flat_map(|series| &series.runs).collect();
    // In lockstep each round is a layout, with one run.
    let round = |index: usize| {
        vec![mean_run(&layouts.iter().map(|own| &own[index][0]).collect::<Vec<_>>())]
    };
    Series {
        runs: Ok((0..layouts[0].len()).map(round).collect()),
        // These are compared by medians, which a mean on one side alone would shift.
        undisturbed: all[0].undisturbed.clone(),
        failure_in_lockstep: all.iter().find_map(|series| series.failure_in_lockstep.clone()),
        ..all[0].clone()
    }
}

fn mean_run(runs: &[&Run]) -> Run {
    let count = runs.len() as f64;
    let mean = |part: &dyn Fn(&Run) -> f64| runs.iter().copied().map(part).sum::<f64>() / count;
    let instructions: Option<f64> = runs.iter().map(|run| run.usage.instructions).sum();
    Run {
        usage: Usage {
            wall_ns: mean(&|run| run.usage.wall_ns),
            cpu_ns: mean(&|run| run.usage.cpu_ns),
            peak_bytes: mean(&|run| run.usage.peak_bytes),
            instructions: instructions.map(|sum| sum / count),
        },
        values: (0..runs[0].values.len()).map(|place| mean(&|run| run.values[place])).collect(),
        lost: runs.iter().flat_map(|run| run.lost.clone()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::sweep::runs::Failure;
    use model::sweep::variant::Status;

    fn series(build: usize, rounds: [f64; 2]) -> Series {
        let run = |ns: f64| Run::new(Usage { cpu_ns: ns, ..Usage::default() }, vec![ns]);
        let layouts = rounds.map(|ns| vec![run(ns)]).into();
        Series { undisturbed: vec![run(5.0)], ..Series::new(build.into(), 0.into(), Ok(layouts)) }
    }

    #[test]
    fn twins_are_averaged_round_by_round_and_rivals_stay_as_they_are() {
        let all = vec![series(0, [1.0, 10.0]), series(1, [7.0, 8.0]), series(0, [3.0, 30.0])];
        assert_eq!(merge(all), [series(0, [2.0, 20.0]), series(1, [7.0, 8.0])]);
    }

    #[test]
    fn a_twin_that_fails_fails_its_baseline() {
        let failed =
            Series::new(0.into(), 0.into(), Err(Failure::new(Status::Crashed, "it crashed")));
        assert_eq!(merge(vec![series(0, [1.0, 2.0]), failed.clone()]), [failed]);
    }
}
