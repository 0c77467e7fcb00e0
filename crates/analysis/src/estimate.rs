//! One variant against its baseline: means over layouts, and intervals from independent passes.

use crate::stats::{Uncertainty, mean, quantile, variance};
use model::sweep::row::{Estimate, Interval, Overhead};
use model::sweep::variant::Samples;

/// What a sample costs besides its calls differs by a few nanoseconds between executables, in every
/// pass alike, so passes cannot show it. On very quiet code, controls put it at about this much.
pub(crate) const HARNESS_ERROR_PCT: f64 = 0.025;

/// Means are arithmetic, because code that runs at two speeds costs its users the mean of them.
pub fn mean_ns(samples: &Samples) -> Option<f64> {
    Some(pass_mean(&samples.ns)).filter(|mean| mean.is_finite())
}

/// The times and the overhead, without a verdict. Pass `None` as a baseline's baseline.
pub fn estimate(own: Option<&Samples>, baseline: Option<&Samples>) -> Estimate {
    Estimate {
        ns: own.and_then(mean_ns),
        baseline_ns: baseline.and_then(mean_ns),
        overhead: own
            .zip(baseline)
            .and_then(|(own, baseline)| Paired::new(own, baseline))
            .map(|paired| paired.overhead()),
        verdict: None,
    }
}

/// What taking turns does to a cost, in every pass alike, so that their spread cannot show it.
///
/// Turns add time to both runs. If they add the same time, they dilute the cost by the share by which
/// they lengthen a run. If they add in proportion, they do not dilute it at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TurnCorrection {
    /// What the measured cost is multiplied by.
    pub factor: f64,
    /// A further half-width, in points, for not knowing which case holds.
    pub allowance_pct: f64,
}

impl TurnCorrection {
    /// Where real programs lie between the second case, 0, and the first, 1. Their spread is about 0.5.
    const USUAL_DILUTION: f64 = 0.6;

    /// `lengthenings` are those of the variant and of its baseline, in percent.
    pub fn new(cost_pct: f64, lengthenings: [Option<Interval>; 2]) -> Self {
        let [own, baseline] = lengthenings.map(|pct| pct.unwrap_or(Interval::around(0.0, 0.0)));
        // A cost is a share of the faster side's time, and for a gain that side is the variant.
        let faster = if cost_pct < 0.0 { own } else { baseline };
        let larger = if own.value > baseline.value { own } else { baseline };
        let share = (1.0 + cost_pct / 100.0).min(1.0) / 100.0;
        // Sharing can also clearly shorten a run, as when it makes a server work in larger batches.
        let unknown =
            larger.value.max(-larger.high).max(0.0).hypot((faster.high - faster.low) / 2.0);
        Self {
            factor: 1.0 + Self::USUAL_DILUTION * share * faster.value.max(0.0),
            allowance_pct: share * unknown * cost_pct.abs(),
        }
    }

    fn apply(self, cost: Interval, allowance: f64) -> Interval {
        cost.times(self.factor).with_error(allowance)
    }
}

pub fn correct_for_turns(
    estimate: &mut Estimate,
    lengthenings: [Option<Interval>; 2],
) -> TurnCorrection {
    let cost_pct = estimate.overhead.map_or(0.0, |overhead| overhead.pct.value);
    let correction = TurnCorrection::new(cost_pct, lengthenings);
    if let (Some(Overhead { ns, pct, .. }), Some(baseline_ns), Some(_)) =
        (&mut estimate.overhead, estimate.baseline_ns, lengthenings[0])
    {
        *ns = correction.apply(*ns, correction.allowance_pct / 100.0 * baseline_ns);
        *pct = correction.apply(*pct, correction.allowance_pct).possible();
        estimate.ns = Some(baseline_ns + ns.value);
    }
    correction
}

/// How many passes bring the interval's half-width down to `target_pct`, by Stein's rule.
pub fn passes_needed(own: &Samples, baseline: &Samples, target_pct: f64) -> usize {
    Paired::new(own, baseline).map_or(0, |pilot| {
        let half_width = pilot.uncertainty(&pilot.pct_residuals()).half_width();
        // Ten times the baseline need not be known to a fraction of the baseline.
        let target_pct = target_pct * (1.0 + pilot.pct() / 100.0).max(1.0);
        (pilot.differences.len() as f64 * (half_width / target_pct).powi(2)).ceil() as usize
    })
}

fn pass_mean(pass: &[f32]) -> f64 {
    mean(pass.iter().map(|&ns| f64::from(ns)))
}

/// For the mean of `count` values that vary as `sample` does.
fn uncertainty_of_mean(sample: &[f64], count: usize) -> Uncertainty {
    Uncertainty {
        error: (variance(sample) / count as f64).sqrt(),
        freedom: (sample.len() - 1) as f64,
    }
}

/// The mean of each pass. Samples within a pass share layouts and a process; passes share nothing.
pub(crate) struct Paired {
    differences: Vec<f64>,
    baselines: Vec<f64>,
    pub pilot_passes: usize,
    pub difference: f64,
    pub baseline: f64,
}

impl Paired {
    /// `None` where no interval can be had.
    pub fn new(own: &Samples, baseline: &Samples) -> Option<Self> {
        let pairs = own.passes().map(pass_mean).zip(baseline.passes().map(pass_mean));
        let (differences, baselines): (Vec<f64>, Vec<f64>) =
            pairs.map(|(own, baseline)| (own - baseline, baseline)).unzip();
        let difference = mean(differences.iter().copied());
        let baseline = mean(baselines.iter().copied());
        let pilot_passes = own.pilot_passes.min(differences.len());
        let is_sound = pilot_passes >= 2 && difference.is_finite() && baseline > 0.0;
        is_sound.then_some(Self { differences, baselines, pilot_passes, difference, baseline })
    }

    pub fn pct(&self) -> f64 {
        100.0 * self.difference / self.baseline
    }

    pub fn ns_residuals(&self) -> Vec<f64> {
        self.differences.iter().map(|difference| difference - self.difference).collect()
    }

    /// What each pass adds to the error of the overhead in percent.
    ///
    /// One pass in which the baseline stalled drags the ratio towards -100%, and hides its error.
    /// The difference shows that error, so its residuals are used where they are the larger.
    pub fn pct_residuals(&self) -> Vec<f64> {
        const STALL: f64 = 3.0;
        let of_ratio = self.ratio_residuals();
        let [usual, slowest] = [0.25, 1.0].map(|share| quantile(self.baselines.clone(), share));
        if slowest <= usual.map(|usual| STALL * usual) {
            return of_ratio;
        }
        let plain: Vec<_> =
            self.ns_residuals().iter().map(|ns| 100.0 * ns / self.baseline).collect();
        if variance(&plain) > variance(&of_ratio) { plain } else { of_ratio }
    }

    /// What each pass adds to the error of the ratio, to first order. This counts the baseline's
    /// own uncertainty, which dividing the difference's interval by it would not.
    fn ratio_residuals(&self) -> Vec<f64> {
        let passes = self.differences.iter().zip(&self.baselines);
        passes
            .map(|(difference, baseline)| {
                (100.0 * difference - self.pct() * baseline) / self.baseline
            })
            .collect()
    }

    /// A ratio of noisy means is a little too high on average. That is nothing beside one point's
    /// interval, but it does not shrink in the mean of a thousand points.
    pub fn pct_bias(&self) -> f64 {
        let products = self
            .ratio_residuals()
            .into_iter()
            .zip(&self.baselines)
            .map(|(residual, baseline)| residual * baseline);
        -mean(products) / self.baseline / (self.baselines.len() - 1) as f64
    }

    /// Stein's interval takes its spread from the pilot alone, since the pilot chose the number of
    /// passes. Later passes may meet a slow layout that the pilot missed, so the ordinary
    /// interval is used when it is the wider. It is also used once the pilot is no more than half of
    /// the passes, where simulation shows that the choice no longer narrows it.
    fn uncertainty(&self, residuals: &[f64]) -> Uncertainty {
        let pilot = uncertainty_of_mean(&residuals[..self.pilot_passes], residuals.len());
        let all = uncertainty_of_mean(residuals, residuals.len());
        let is_mostly_fresh = residuals.len() >= 2 * self.pilot_passes;
        if is_mostly_fresh || all.half_width() > pilot.half_width() { all } else { pilot }
    }

    pub fn overhead(&self) -> Overhead {
        let pct = self.uncertainty(&self.pct_residuals()).and(HARNESS_ERROR_PCT);
        let ns =
            self.uncertainty(&self.ns_residuals()).and(HARNESS_ERROR_PCT / 100.0 * self.baseline);
        Overhead {
            ns: ns.around(self.difference),
            pct: pct.around(self.pct()).possible(),
            p_value: pct.p_value(self.pct()),
        }
    }
}
