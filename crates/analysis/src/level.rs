//! The one test of whether some points differ from their baselines. Findings and answers are both
//! worded from its outcome.

use crate::curve::{CurvePoint, Timed, Unit, pooled_mean};
use model::sweep::row::{Interval, Verdict};

/// A mean is called a difference at this level, and not at 5%, as a sweep has many curves.
pub(crate) const MEAN_LEVEL: f64 = 0.002;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    Negligible(Interval),
    Unclear(Interval),
    /// The percentage decides. The time is given only if it is as surely on the same side of zero.
    Differs {
        pct: Interval,
        ns: Option<Interval>,
    },
}

impl Level {
    /// `None` if none of the points was timed.
    pub fn of(points: &[&CurvePoint], margin_pct: f64) -> Option<Self> {
        let timed: Vec<_> = points.iter().copied().filter(|point| point.timed.is_some()).collect();
        let readings: Vec<&Timed> = timed.iter().filter_map(|point| point.timed.as_ref()).collect();
        let (mean, error) = pooled_mean(&readings, Unit::Pct)?;
        let (pct, ns) = match timed[..] {
            [only] => only.estimate.overhead.map(|overhead| (overhead.pct, overhead.ns))?,
            _ => (error.around(mean).possible(), crate::curve::mean(&readings, Unit::Ns)?),
        };
        let all_are = |verdict| timed.iter().all(|point| point.estimate.verdict == Some(verdict));
        let is_real = all_are(Verdict::Slower)
            || all_are(Verdict::Faster)
            || timed.len() > 1 && error.p_value(mean) < MEAN_LEVEL;
        Some(if -margin_pct < pct.low && pct.high < margin_pct {
            Self::Negligible(pct)
        } else if is_real && !pct.holds(0.0) {
            let agrees = !ns.holds(0.0) && (ns.value > 0.0) == (pct.value > 0.0);
            Self::Differs { pct, ns: agrees.then_some(ns) }
        } else {
            Self::Unclear(pct)
        })
    }
}
