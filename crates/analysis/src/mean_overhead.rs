//! Tests whether some points differ from their baselines on average. Findings and answers both use
//! this test, so they cannot contradict each other.

use crate::curve::{CurvePoint, Timed, Unit, pooled_mean};
use crate::verdict::is_negligible;
use model::sweep::row::{Interval, Verdict};

/// The significance level for a mean. It is stricter than 5% because a sweep has many curves.
pub(crate) const MEAN_SIGNIFICANCE: f64 = 0.002;

#[derive(Clone, Copy, Debug)]
pub(crate) enum MeanOverhead {
    Negligible(Interval),
    Unclear(Interval),
    /// The percentage decides. The time is given only if it is clearly on the same side of zero.
    Differs {
        pct: Interval,
        ns: Option<Interval>,
    },
}

impl MeanOverhead {
    /// `None` if none of the points was timed.
    pub fn of(points: &[&CurvePoint], margin_pct: f64) -> Option<Self> {
        let timed: Vec<_> = points.iter().copied().filter(|point| point.timed.is_some()).collect();
        let readings: Vec<&Timed> = timed.iter().filter_map(|point| point.timed.as_ref()).collect();
        let (mean, error) = pooled_mean(&readings, Unit::Pct)?;
        let (pct, ns) = match timed[..] {
            [only] => only.estimate.overhead.map(|overhead| (overhead.pct, overhead.ns))?,
            _ => (error.around(mean).possible(), crate::curve::mean(&readings, Unit::Ns)?),
        };
        let is_significant = all_have(&timed, Verdict::Slower)
            || all_have(&timed, Verdict::Faster)
            || timed.len() > 1 && error.p_value(mean) < MEAN_SIGNIFICANCE;
        Some(if is_negligible(pct, margin_pct) {
            Self::Negligible(pct)
        } else if is_significant && !pct.holds(0.0) {
            let agrees = !ns.holds(0.0) && (ns.value > 0.0) == (pct.value > 0.0);
            Self::Differs { pct, ns: agrees.then_some(ns) }
        } else {
            Self::Unclear(pct)
        })
    }
}

fn all_have(points: &[&CurvePoint], verdict: Verdict) -> bool {
    points.iter().all(|point| point.estimate.verdict == Some(verdict))
}
