//! Compares a build with its baseline both ways, and weighs each way by its precision.

use crate::ratio::Ratio;
use crate::runs::{Column, Gathered, Track, WAYS, Way};
use crate::tuning::USUAL_VARIANCE_ALONE;
use analysis::estimate::TurnCorrection;
use analysis::stats::Uncertainty;
use model::ids::BuildId;
use model::subject::program::AskedTiming;
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::runs::Survey;
use std::collections::BTreeMap;

/// One figure of a build beside its baseline's. Arrays have an entry for each [`Way`].
pub struct Comparison<'a> {
    pub track: Track<'a>,
    pub baseline: Track<'a>,
    pub ratios: [Ratio; 2],
    /// Whether the two ways differ by more than chance, the allowance and the margin.
    pub ways_disagree: bool,
    /// The variance of one round, as a share of the ratio. It is infinite for a way that is not to count.
    variances: [f64; 2],
    /// The standard error that turns leave in the ratio, however many rounds there are.
    error_of_turns: f64,
}

/// Every build that was timed beside its baseline.
pub fn comparisons<'a>(
    sweep: &Sweep,
    survey: &Survey,
    gathered: &'a Gathered<'a>,
    column: Column<'a>,
) -> BTreeMap<BuildId, Comparison<'a>> {
    let mut all = BTreeMap::new();
    for (build, about) in sweep.builds.iter_enumerated() {
        if let (Ok(track), Ok(baseline)) =
            (gathered.track(build, column), gathered.track(about.baseline, column))
            && build != about.baseline
            && !track.passes.is_empty()
        {
            let ratios = WAYS.map(|way| {
                let others = match about.role {
                    Role::Control => baseline.costs(way),
                    _ => costs_with_control(sweep, gathered, about.baseline, column, way),
                };
                track.costs(way).into_iter().zip(others).collect()
            });
            all.insert(build, Comparison::new(sweep, survey, track, baseline, ratios));
        }
    }
    // The noise is mostly the host's, so all builds tell it better than one does.
    let [in_turns, alone] = WAYS.map(|way| {
        let ratios = all.values().map(|row| &row.ratios[way as usize]);
        ratios.fold((0.0, 0.0), |sum, ratio| (sum.0 + ratio.squares(), sum.1 + ratio.freedom()))
    });
    let in_turns = (in_turns.0 / in_turns.1).max(f64::EPSILON);
    let alone = (alone.0 + USUAL_VARIANCE_ALONE * in_turns) / (alone.1 + 1.0);
    let benchmark = sweep.spec.program.benchmarks().nth(column.figure.benchmark.index());
    let is_forced = benchmark.is_some_and(|benchmark| benchmark.timing == AskedTiming::Lockstep);
    for row in all.values_mut() {
        row.variances = if row.ratios[0].pairs.is_empty() || (row.ways_disagree && !is_forced) {
            [f64::INFINITY, alone]
        } else {
            [in_turns, if is_forced { f64::INFINITY } else { alone }]
        };
    }
    all
}

/// A control is its baseline again, so their mean is a baseline with half the variance. That mean is
/// independent of their difference, so the control is still a check.
pub fn costs_with_control(
    sweep: &Sweep,
    gathered: &Gathered<'_>,
    baseline: BuildId,
    column: Column<'_>,
    way: Way,
) -> Vec<f64> {
    let mut costs =
        gathered.track(baseline, column).map(|track| track.costs(way)).unwrap_or_default();
    let control =
        sweep.builds.position(|other| other.role == Role::Control && other.baseline == baseline);
    if let Some(Ok(control)) = control.map(|control| gathered.track(control, column)) {
        for (cost, other) in costs.iter_mut().zip(control.costs(way)) {
            *cost = cost.midpoint(other);
        }
    }
    costs
}

/// Whether a difference is larger than is tolerated, and by no chance among all of a sweep's rows.
pub fn exceeds(sweep: &Sweep, gap: f64, uncertainty: Uncertainty, tolerated: f64) -> bool {
    // As if there were three times the rows, so that about one sound sweep in a hundred is doubted.
    let interval = uncertainty.around_one_of(gap, 3 * sweep.variants() as usize);
    gap.abs() > tolerated + sweep.spec.margin_pct / 100.0 && !interval.holds(0.0)
}

impl<'a> Comparison<'a> {
    fn new(
        sweep: &Sweep,
        survey: &Survey,
        track: Track<'a>,
        baseline: Track<'a>,
        ratios: [Ratio; 2],
    ) -> Self {
        let [in_turns, alone] = &ratios;
        let lengthenings = [track, baseline].map(|track| track.lengthening_pct(survey));
        let correction = TurnCorrection::new(100.0 * (in_turns.value - 1.0), lengthenings);
        let allowance = (correction.allowance_pct / 100.0 / in_turns.value).max(0.0);
        let ways_disagree = in_turns.uncertainty().zip(alone.uncertainty()).is_some_and(|both| {
            let gap = (in_turns.value / alone.value).ln();
            exceeds(sweep, gap, Uncertainty::combined(&<[_; 2]>::from(both)), allowance)
        });
        // The allowance is a half-width, which is about two standard errors.
        let error_of_turns = allowance / 2.0;
        Self { track, baseline, ratios, ways_disagree, variances: [0.0; 2], error_of_turns }
    }

    /// The inverse of each way's variance, after so many more rounds of each.
    pub fn precisions(&self, more: [f64; 2]) -> [f64; 2] {
        let [in_turns, alone] = [0, 1]
            .map(|way| self.variances[way] / (self.ratios[way].pairs.len() as f64 + more[way]));
        [(in_turns + self.error_of_turns.powi(2)).recip(), alone.recip()]
    }

    /// The one rule: each way counts as much as it is precise, its allowance included.
    pub fn weights(&self) -> [f64; 2] {
        let precisions = self.precisions([0.0; 2]);
        precisions.map(|precision| precision / (precisions[0] + precisions[1]))
    }

    /// A cost for each round, beside the baseline's in `others`. The two lists' means have the weighted
    /// ratio, and each round deviates from that ratio as it was measured to, times its weight.
    pub fn costs(&self, others: &[f64]) -> Vec<f64> {
        let (weights, total) = (self.weights(), others.iter().sum::<f64>());
        let counted = self.ratios.iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
        let value: f64 = counted.map(|(ratio, weight)| weight * ratio.value).sum();
        let mut deviations = [0, 1].map(|way| {
            let pairs = &self.ratios[way].pairs;
            let scale = total * weights[way] / pairs.len() as f64;
            pairs.iter().map(move |(own, other)| scale * (own - value * other))
        });
        let rounds = self.baseline.rounds().zip(others);
        rounds
            .map(|((way, _), other)| value * other + deviations[way as usize].next().unwrap_or(0.0))
            .collect()
    }
}
