//! Compares a build with its baseline both ways, and weighs each way by its precision.

use crate::ratio::Ratio;
use crate::runs::{Column, Gathered, Track, WAYS, Way};
use crate::tuning::{CUT_SHORT, LONG_RUN_NS, USUAL_VARIANCE_ALONE};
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
    /// Whether its figure follows a clock that ran on during the other rivals' turns.
    pub has_running_clock: bool,
    /// The variance of one round, as a share of the ratio. It is infinite for a way that is not to count.
    variances: [f64; 2],
    /// The standard error that sharing leaves in the ratio, however many rounds there are.
    error_of_sharing: f64,
    /// The part of that which longer turns do not lessen.
    error_of_start: f64,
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
            all.insert(build, Comparison::new(sweep, track, baseline, ratios));
        }
    }
    // The noise is mostly the host's, so all builds tell it better than one does.
    let [shared, alone] = WAYS.map(|way| {
        let ratios = all.values().map(|row| &row.ratios[way as usize]);
        ratios.fold((0.0, 0.0), |sum, ratio| (sum.0 + ratio.squares(), sum.1 + ratio.freedom()))
    });
    let has_turns = survey.turns(column.figure.benchmark).is_some();
    // Short runs that follow each other meet nearly the same noise anyway.
    let runs_ns = all.values().flat_map(|row| row.baseline.passes.first());
    let run_ns = runs_ns.map(|pass| survey.cell(pass.cell()).run_ns).fold(0.0, f64::max);
    let length = if has_turns { (run_ns / LONG_RUN_NS).sqrt().min(1.0) } else { 0.0 };
    let usual_factor = 1.0 + (USUAL_VARIANCE_ALONE - 1.0) * length;
    // One round shows no spread. Until there are two, the noise is taken to outweigh any allowance.
    let known = [shared.0 / shared.1, alone.0 / alone.1 / usual_factor];
    let shared = known.into_iter().find(|variance| variance.is_finite()).unwrap_or(1.0);
    let shared = shared.max(f64::EPSILON);
    let alone = (alone.0 + usual_factor * shared) / (alone.1 + 1.0);
    let is_forced =
        sweep.spec.program.benchmark(column.figure.benchmark).timing == AskedTiming::Lockstep;
    for row in all.values_mut() {
        row.has_running_clock = has_turns
            && [row.track, row.baseline].into_iter().any(|one| runs_on(sweep, survey, one));
        let is_unsound = row.has_running_clock || row.ways_disagree && !is_forced;
        row.variances = if row.ratios[0].pairs.is_empty() || is_unsound {
            [f64::INFINITY, alone]
        } else {
            [shared, if is_forced && has_turns { f64::INFINITY } else { alone }]
        };
    }
    all
}

/// By a clock that runs on, work for a set time is at least halved in turns, and a figure grows to the
/// time of the whole round. Cold caches lengthen it far less, and the line is drawn halfway.
fn runs_on(sweep: &Sweep, survey: &Survey, track: Track<'_>) -> bool {
    let Some(own) = track.passes.first().map(|pass| pass.cell()) else { return false };
    let heat = sweep.builds[own.build].compiler_and_level();
    let rivals =
        sweep.builds.iter_enumerated().filter(|(_, build)| build.compiler_and_level() == heat);
    let round_ns: f64 = rivals.map(|(build, _)| survey.cells[build][own.benchmark].run_ns).sum();
    let line = (round_ns / survey.cell(own).run_ns).sqrt().max(1.0 / CUT_SHORT);
    let factor = track.lengthening_pct().map_or(1.0, |pct| 1.0 + pct.value / 100.0);
    // Other work on the host changes a figure too, but not the work done, and the run's own time with it.
    let is_cut_short = factor < CUT_SHORT && track.growth(|usage| usage.cpu_ns) < CUT_SHORT;
    is_cut_short
        || track.is_own_figure && factor / track.growth(|usage| usage.wall_ns).max(1.0) > line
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
    fn new(sweep: &Sweep, track: Track<'a>, baseline: Track<'a>, ratios: [Ratio; 2]) -> Self {
        let [shared, alone] = &ratios;
        let lengthenings = [track, baseline].map(Track::lengthening_pct);
        let correction = TurnCorrection::new(100.0 * (shared.value - 1.0), lengthenings);
        let allowance = (correction.allowance_pct / 100.0 / shared.value).max(0.0);
        let ways_disagree = shared.uncertainty().zip(alone.uncertainty()).is_some_and(|both| {
            let gap = (shared.value / alone.value).ln();
            exceeds(sweep, gap, Uncertainty::combined(&<[_; 2]>::from(both)), allowance)
        });
        // The allowance is a half-width, which is about two standard errors.
        let error_of_sharing = allowance / 2.0;
        let error_of_start = baseline.start_share() * (1.0 - shared.value.recip()).abs() / 2.0;
        Self {
            track,
            baseline,
            ratios,
            ways_disagree,
            has_running_clock: false,
            variances: [0.0; 2],
            error_of_sharing,
            error_of_start: error_of_start.min(error_of_sharing),
        }
    }

    /// The inverse of each way's variance, after so many more rounds of each. The coming shared rounds
    /// have `switches` times as many switches as those so far, and so much of their harm.
    pub fn precisions(&self, more: [f64; 2], switches: f64) -> [f64; 2] {
        let rounds = [0, 1].map(|way| self.ratios[way].pairs.len() as f64 + more[way]);
        let harm = 1.0 - (1.0 - switches) * more[0] / rounds[0].max(1.0);
        let [shared, alone] = self.variances;
        let shared = shared.min(alone) + harm * (shared - alone).max(0.0);
        let error = (harm * self.error_of_sharing).max(self.error_of_start);
        let variance = shared / rounds[0] + error.powi(2);
        [variance.recip(), rounds[1] / alone]
    }

    /// The lengthening whose allowance would be half of the noise, after so many more shared rounds.
    pub fn harmless_lengthening(&self, more: f64) -> f64 {
        let Ratio { value, pairs } = &self.ratios[0];
        (self.variances[0] / (pairs.len() as f64 + more)).sqrt() * value / (value - 1.0).abs()
    }

    pub fn is_quieter_alone(&self) -> bool {
        self.variances[1] < self.variances[0] && self.variances[0].is_finite()
    }

    /// The one rule: each way counts as much as it is precise, its allowance included.
    pub fn weights(&self) -> [f64; 2] {
        let precisions = self.precisions([0.0; 2], 1.0);
        precisions.map(|precision| precision / (precisions[0] + precisions[1]))
    }

    /// Whether any of its rounds counts. A rival that cannot take turns has none until one is played alone.
    fn is_measured(&self) -> bool {
        self.precisions([0.0; 2], 1.0).iter().sum::<f64>() > 0.0
    }

    /// The degrees of freedom of its interval, by Satterthwaite's rule. They are fewer than the
    /// passes suggest where it rests on a way that only some of them have.
    pub fn freedom(&self) -> f64 {
        let passes = WAYS.map(|way| self.track.passes_with(way) as f64);
        let weighed = self.weights().into_iter().zip(passes);
        if !self.is_measured()
            || weighed.clone().any(|(weight, passes)| weight > 0.99 && passes < 2.0)
        {
            return 0.0;
        }
        let inverse: f64 =
            weighed.map(|(weight, passes)| weight.powi(2) / (passes - 1.0).max(1.0)).sum();
        inverse.recip().min(self.track.passes.len() as f64 - 1.0)
    }

    /// A cost for each round, beside the baseline's in `others`. The two lists' means have the weighted
    /// ratio, and each round deviates from that ratio as it was measured to, times its weight.
    pub fn costs(&self, others: &[f64]) -> Vec<f64> {
        if !self.is_measured() {
            return Vec::new();
        }
        let (weights, total) = (self.weights(), others.iter().sum::<f64>());
        let counted = self.ratios.iter().zip(weights).filter(|(_, weight)| *weight > 0.0);
        let value: f64 = counted.map(|(ratio, weight)| weight * ratio.value).sum();
        // The estimator takes its degrees of freedom from the number of passes.
        let [right, assumed] =
            [self.freedom(), self.track.passes.len() as f64 - 1.0].map(|freedom| {
                let freedom = freedom.max(1.0);
                Uncertainty { error: (1.0 + 1.0 / freedom).sqrt(), freedom }.half_width()
            });
        let mut deviations = [0, 1].map(|way| {
            let pairs = &self.ratios[way].pairs;
            let scale = total * weights[way] / pairs.len() as f64 * right / assumed;
            pairs.iter().map(move |(own, other)| scale * (own - value * other))
        });
        let rounds = self.baseline.rounds().zip(others);
        rounds
            .map(|((way, _), other)| {
                let deviation = deviations.get_mut(way as usize).and_then(Iterator::next);
                value * other + deviation.unwrap_or(0.0)
            })
            .collect()
    }
}
