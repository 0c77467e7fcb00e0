//! Verdicts, with false-discovery control within a curve.

use model::sweep::build::Role;
use model::sweep::row::{Estimate, Verdict};
use model::sweep::variant::{Outcome, Samples, Variant};

const FALSE_DISCOVERY_RATE: f64 = 0.05;

/// A variant's estimate, with the verdict that needs no other point, if there is one.
pub fn assess(variant: &Variant, baseline: Option<&Samples>, role: Role) -> Estimate {
    let estimate = |own, baseline| crate::estimate::estimate(own, baseline);
    match (&variant.outcome, role) {
        (Outcome::Failed(_), _) => Estimate::default(),
        (_, Role::Baseline) => {
            let own = estimate(variant.samples(), None);
            Estimate { baseline_ns: own.ns, verdict: Some(Verdict::Baseline), ..own }
        }
        (Outcome::SameCode(own), _) => Estimate {
            overhead: None,
            verdict: Some(Verdict::SameCode),
            ..estimate(own.as_ref(), baseline)
        },
        (Outcome::Timed(own), _) => {
            Estimate { verdict: Some(Verdict::Unclear), ..estimate(Some(own), baseline) }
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
            pct if -margin_pct < pct.low && pct.high < margin_pct => Verdict::Negligible,
            pct if is_discovery && pct.low > 0.0 => Verdict::Slower,
            pct if is_discovery && pct.high < 0.0 => Verdict::Faster,
            _ => Verdict::Unclear,
        });
    }
}

/// The largest p-value that the Benjamini-Yekutieli procedure accepts. Points share layouts and so
/// err together; under the laxer Benjamini-Hochberg, one unlucky pass has dozens called at once.
fn discovery_threshold(mut p_values: Vec<f64>) -> Option<f64> {
    p_values.sort_by(f64::total_cmp);
    let harmonic: f64 = (1..=p_values.len()).map(|rank| 1.0 / rank as f64).sum();
    let count = p_values.len() as f64 * harmonic;
    let ranked = p_values.into_iter().enumerate().rev();
    ranked
        .filter(|(index, p)| *p <= FALSE_DISCOVERY_RATE * (index + 1) as f64 / count)
        .map(|(_, p)| p)
        .next()
}
