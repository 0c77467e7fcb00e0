//! The points of a curve, and their means and summary.

use crate::estimate::{HARNESS_ERROR_PCT, Paired, TurnCorrection, correct_for_turns};
use crate::growth::Growth;
use crate::stats::{Uncertainty, median, quantile};
use crate::verdict;
use model::sweep::build::Role;
use model::sweep::finding::{Curve, CurveSummary};
use model::sweep::row::{Estimate, Interval, Verdict};
use model::sweep::runs::Failure;
use model::sweep::variant::{Frame, Samples, Status, Variant};
use model::units::Bytes;
use std::collections::BTreeMap;

/// What is kept of a variant while its curve is analysed.
#[derive(Clone, Debug)]
pub struct CurvePoint {
    pub status: Status,
    pub estimate: Estimate,
    /// The baseline's frame size, which is the x of all variants of a point.
    pub frame: Option<Bytes>,
    /// The value of the swept parameter.
    pub swept: Option<i64>,
    /// The ratio of the 90th to the 10th percentile of its layouts' times, within a pass.
    pub layout_spread: Option<f64>,
    pub growth: Growth,
    /// A client's figure is left out of means, where its server has a figure of its own.
    pub(crate) is_of_client: bool,
    /// What its own machine code shows, and what was notable about that.
    pub(crate) code: Option<Frame>,
    pub(crate) note: Option<String>,
    /// How it failed, and how its baseline did.
    pub(crate) failure: Option<Failure>,
    pub(crate) baseline_failure: Option<Failure>,
    pub(crate) timed: Option<Timed>,
    /// It has been applied to `estimate`, and not to `timed`.
    pub(crate) turns: TurnCorrection,
}

#[derive(Clone, Debug)]
pub(crate) struct Timed {
    chunk: u32,
    pilot_passes: usize,
    pub baseline_ns: f64,
    pub ns: Reading,
    pub pct: Reading,
}

/// An overhead, and how far each pass is from it.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub value: f64,
    residuals: Vec<f32>,
}

impl Reading {
    /// The squared standard error of the value.
    pub fn variance(&self) -> f64 {
        let passes = self.residuals.len() as f64;
        self.residuals.iter().map(|&residual| f64::from(residual).powi(2)).sum::<f64>()
            / (passes * (passes - 1.0))
    }

    fn new(value: f64, residuals: Vec<f64>) -> Self {
        Self { value, residuals: residuals.into_iter().map(|residual| residual as f32).collect() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Ns,
    Pct,
}

impl Timed {
    pub fn reading(&self, unit: Unit) -> &Reading {
        match unit {
            Unit::Ns => &self.ns,
            Unit::Pct => &self.pct,
        }
    }
}

fn failure(variant: &Variant) -> Option<Failure> {
    let detail = variant.detail.as_deref().unwrap_or_default();
    (variant.status() != Status::Ok).then(|| Failure::new(variant.status(), detail))
}

impl CurvePoint {
    pub fn new(
        variant: &Variant,
        baseline: &Variant,
        role: Role,
        chunk: u32,
        swept: Option<i64>,
    ) -> Self {
        let estimate = verdict::assess(variant, baseline.samples(), role);
        let pair = estimate.overhead.and(variant.samples().zip(baseline.samples()));
        let timed =
            pair.and_then(|(samples, baseline)| Paired::new(samples, baseline)).map(|paired| {
                Timed {
                    chunk,
                    pilot_passes: paired.pilot_passes,
                    baseline_ns: paired.baseline,
                    ns: Reading::new(paired.difference, paired.ns_residuals()),
                    pct: Reading::new(paired.pct() - paired.pct_bias(), paired.pct_residuals()),
                }
            });
        Self {
            status: variant.status(),
            failure: failure(variant),
            baseline_failure: failure(baseline),
            estimate,
            frame: baseline.frame.and_then(|frame| frame.bytes),
            swept,
            layout_spread: variant.samples().and_then(layout_spread),
            growth: Growth::default(),
            is_of_client: false,
            code: variant.frame,
            note: if variant.status() == Status::Ok { variant.detail.clone() } else { None },
            timed,
            turns: TurnCorrection::new(0.0, [None, None]),
        }
    }

    pub(crate) fn is_same_code(&self) -> bool {
        self.estimate.verdict == Some(Verdict::SameCode)
    }

    /// Whether it was compared with its baseline, by its time or by its code.
    pub(crate) fn is_judged(&self) -> bool {
        self.timed.is_some() || self.is_same_code()
    }

    /// For a point whose runs, and its baseline's, were made so much longer by taking turns.
    pub fn lengthened(mut self, lengthenings: [Option<Interval>; 2]) -> Self {
        self.turns = correct_for_turns(&mut self.estimate, lengthenings);
        self
    }
}

/// Each time is divided by its pass's median, so that a change in the host's speed has no effect.
fn layout_spread(samples: &Samples) -> Option<f64> {
    let mut relative = Vec::new();
    for pass in samples.passes() {
        let times = pass.iter().map(|&ns| f64::from(ns));
        let typical = median(times.clone()).unwrap_or(f64::NAN);
        relative.extend(times.map(|ns| ns / typical));
    }
    let spread = quantile(relative.iter().copied(), 0.9)? / quantile(relative, 0.1)?;
    spread.is_finite().then_some(spread)
}

/// A weighted sum of points' overheads.
///
/// The points of a chunk are timed together and in the same layouts, so their errors do not average out
/// as independent ones would. The sum is therefore taken pass by pass, and its error comes from
/// the spread of the passes.
pub(crate) fn pool<'a>(
    terms: impl IntoIterator<Item = (&'a Timed, f64)>,
    unit: Unit,
) -> Option<(f64, Uncertainty)> {
    let mut value = 0.0;
    let mut chunks = BTreeMap::<u32, (usize, Vec<f64>)>::new();
    for (timed, weight) in terms {
        let Reading { value: overhead, residuals } = timed.reading(unit);
        let passes = residuals.len() as f64;
        let (pilot, sums) = chunks.entry(timed.chunk).or_insert((timed.pilot_passes, Vec::new()));
        // A program's benchmarks differ in their passes, and the one with the fewest may have most of the error.
        *pilot = timed.pilot_passes.min(*pilot);
        sums.resize(sums.len().max(residuals.len()), 0.0);
        for (sum, &residual) in sums.iter_mut().zip(residuals) {
            *sum += weight * f64::from(residual) / (passes * (passes - 1.0)).sqrt();
        }
        value += weight * overhead;
    }
    let variances = chunks
        .values()
        .map(|(pilot, sums)| (sums.iter().map(|sum| sum * sum).sum::<f64>(), (pilot - 1) as f64));
    let variance: f64 = variances.clone().map(|(variance, _)| variance).sum();
    let fewest = variances.clone().map(|(_, freedom)| freedom).reduce(f64::min)?;
    // Satterthwaite's degrees of freedom, for chunks that were not equally noisy.
    let freedom = variance.powi(2)
        / variances.map(|(variance, freedom)| variance.powi(2) / freedom).sum::<f64>();
    Some((value, Uncertainty { error: variance.sqrt(), freedom: freedom.max(fewest).floor() }))
}

pub(crate) fn pooled_mean(points: &[&Timed], unit: Unit) -> Option<(f64, Uncertainty)> {
    let (value, uncertainty) =
        pool(points.iter().map(|&timed| (timed, 1.0 / points.len() as f64)), unit)?;
    let percent = match unit {
        Unit::Ns => crate::stats::mean(points.iter().map(|timed| timed.baseline_ns)) / 100.0,
        Unit::Pct => 1.0,
    };
    Some((value, uncertainty.and(HARNESS_ERROR_PCT * percent)))
}

pub(crate) fn mean(points: &[&Timed], unit: Unit) -> Option<Interval> {
    pooled_mean(points, unit).map(|(value, uncertainty)| uncertainty.around(value))
}

pub fn summarise(curve: Curve, points: &[CurvePoint]) -> CurveSummary {
    let timed: Vec<&Timed> = points.iter().filter_map(|point| point.timed.as_ref()).collect();
    let overheads = points.iter().filter_map(|point| Some(point.estimate.overhead?.pct.value));
    let mut summary = CurveSummary {
        curve,
        points: points.len() as u32,
        mean_pct: mean(&timed, Unit::Pct).map(|pct| pct.possible()),
        mean_ns: mean(&timed, Unit::Ns),
        range_pct: overheads
            .clone()
            .reduce(f64::min)
            .zip(overheads.reduce(f64::max))
            .map(Into::into),
        verdicts: BTreeMap::new(),
        failures: BTreeMap::new(),
        spots: Vec::new(),
        programs: Vec::new(),
        overall: None,
    };
    for point in points {
        match point.estimate.verdict {
            Some(verdict) => *summary.verdicts.entry(verdict).or_default() += 1,
            None => *summary.failures.entry(point.status).or_default() += 1,
        }
    }
    summary
}

/// Half the width of a typical point's interval, and of the interval of the curve's mean, in percent.
pub fn resolution(points: &[CurvePoint]) -> Option<(f64, f64)> {
    let widths = points.iter().filter_map(|point| Some(point.estimate.overhead?.pct.half_width()));
    let timed: Vec<&Timed> = points.iter().filter_map(|point| point.timed.as_ref()).collect();
    Some((median(widths)?, mean(&timed, Unit::Pct)?.half_width()))
}
