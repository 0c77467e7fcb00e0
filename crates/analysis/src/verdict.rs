//! Verdicts, with false-discovery control within a curve.

use crate::estimate::estimate;
use model::sweep::build::Role;
use model::sweep::row::{Estimate, Interval, Verdict};
use model::sweep::variant::{Outcome, Samples, Variant};

const FALSE_DISCOVERY_RATE: f64 = 0.05;

/// A variant's estimate. A timed variant is `unclear` until `judge` has seen its whole curve.
pub fn assess(variant: &Variant, baseline: Option<&Samples>, role: Role) -> Estimate {
    match (&variant.outcome, role) {
        (Outcome::Failed(_), _) => Estimate::default(),
        (_, Role::Baseline) => {
            let alone = estimate(variant.samples(), None);
            Estimate { baseline_ns: alone.ns, verdict: Some(Verdict::Baseline), ..alone }
        }
        (Outcome::SameCode(samples), _) => Estimate {
            overhead: None,
            verdict: Some(Verdict::SameCode),
            ..estimate(samples.as_ref(), baseline)
        },
        (Outcome::Timed(samples), _) => {
            Estimate { verdict: Some(Verdict::Unclear), ..estimate(Some(samples), baseline) }
        }
    }
}

/// Decides the verdict of each point of one curve that has an overhead.
pub fn judge<'a>(curve: impl IntoIterator<Item = &'a mut Estimate>, margin_pct: f64) {
    let judged: Vec<_> = curve
        .into_iter()
        .filter_map(|estimate| Some((estimate.overhead?, &mut estimate.verdict)))
        .collect();
    let threshold =
        discovery_threshold(judged.iter().map(|(overhead, _)| overhead.p_value).collect());
    for (overhead, verdict) in judged {
        let is_discovery = threshold.is_some_and(|threshold| overhead.p_value <= threshold);
        *verdict = Some(match overhead.pct {
            pct if is_negligible(pct, margin_pct) => Verdict::Negligible,
            pct if is_discovery && pct.low > 0.0 => Verdict::Slower,
            pct if is_discovery && pct.high < 0.0 => Verdict::Faster,
            _ => Verdict::Unclear,
        });
    }
}

/// The verdict on a mean, which is judged by its interval alone.
pub(crate) fn of_mean(pct: Interval, margin_pct: f64) -> Verdict {
    if is_negligible(pct, margin_pct) {
        Verdict::Negligible
    } else if pct.holds(0.0) {
        Verdict::Unclear
    } else if pct.value > 0.0 {
        Verdict::Slower
    } else {
        Verdict::Faster
    }
}

/// Whether the whole interval is within the margin of zero.
pub(crate) fn is_negligible(pct: Interval, margin_pct: f64) -> bool {
    -margin_pct < pct.low && pct.high < margin_pct
}

/// The largest p-value that the Benjamini-Yekutieli procedure accepts. Points share layouts, so their
/// errors are related. With the less strict Benjamini-Hochberg procedure, one unlucky pass would give
/// dozens of false verdicts at once.
fn discovery_threshold(mut p_values: Vec<f64>) -> Option<f64> {
    p_values.sort_by(f64::total_cmp);
    let harmonic: f64 = (1..=p_values.len()).map(|rank| 1.0 / rank as f64).sum();
    let count = p_values.len() as f64 * harmonic;
    let mut ranked = p_values.into_iter().enumerate();
    let (_, p_value) =
        ranked.rfind(|(index, p)| *p <= FALSE_DISCOVERY_RATE * (index + 1) as f64 / count)?;
    Some(p_value)
}
