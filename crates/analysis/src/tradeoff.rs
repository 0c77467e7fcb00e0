//! Compares what profiles cost in a sweep with the number of bugs that they stop.

use model::jobs::detect::{Score, SweepCost};
use model::sweep::finding::CurveSummary;
use model::sweep::row::{Interval, Verdict};
use model::sweep::variant::Status;

/// The mean over a profile's points. A point with the baseline's code counts as zero. The ends
/// of the curves' intervals are averaged, which is valid however their errors are related.
pub fn cost(curves: &[&CurveSummary]) -> Option<SweepCost> {
    let baseline = curves.first()?.curve.baseline.clone();
    let mut failed = curves.iter().flat_map(|summary| summary.failures.keys());
    if let Some(status) = failed.find(|status| **status != Status::Skipped) {
        return Some(SweepCost {
            baseline,
            failure: Some(status.to_string()),
            ..SweepCost::default()
        });
    }
    let mut points = 0;
    let mut parts = Vec::new();
    for summary in curves {
        let all: u32 = summary.verdicts.values().sum();
        let timed = all - summary.verdicts.get(&Verdict::SameCode).unwrap_or(&0);
        match summary.middle() {
            Some(middle) => parts.extend(middle.pct.map(|pct| pct.times(all.into()))),
            // A program's mean counts those with the baseline's code already.
            None if timed > 0 && summary.mean_ns.is_none() => {
                parts.push(summary.mean_pct?.times(all.into()));
            }
            None if timed > 0 => parts.push(summary.mean_pct?.times(timed.into())),
            None => {}
        }
        points += all;
    }

    let overhead_pct = parts.into_iter().reduce(add).map(|sum| sum.times(1.0 / f64::from(points)));
    let at = curves.iter().find_map(|summary| Some(summary.middle()?.at.clone()));
    (points > 0).then_some(SweepCost { baseline, overhead_pct, failure: None, at })
}

fn add(a: Interval, b: Interval) -> Interval {
    Interval { value: a.value + b.value, low: a.low + b.low, high: a.high + b.high }
}

/// Marks the profiles that no other beats with the same compiler and level.
pub fn mark_best(scores: &mut [Score], baseline: &str) {
    for index in 0..scores.len() {
        let score = &scores[index];
        let mut others =
            scores.iter().filter(|other| other.compiler_and_level() == score.compiler_and_level());
        scores[index].best = stopped_and_cost(score, baseline).is_some()
            && !others.any(|other| beats(other, score, baseline));
    }
}

/// `None` for a cost over another baseline, which cannot be compared.
fn stopped_and_cost(score: &Score, baseline: &str) -> Option<(u32, Interval)> {
    if score.cost.as_ref()?.baseline != baseline {
        return None;
    }
    Some((score.stopped?, score.price()?))
}

/// Whether `a` stops more bugs than `b` at no higher cost, or as many at a clearly lower cost.
/// The baseline beats any profile that stops no more.
fn beats(a: &Score, b: &Score, baseline: &str) -> bool {
    let both = stopped_and_cost(a, baseline).zip(stopped_and_cost(b, baseline));
    let Some(((a_stopped, a_cost), (b_stopped, b_cost))) = both else { return false };
    a_stopped > b_stopped && a_cost.value <= b_cost.value
        || a_stopped >= b_stopped && (a_cost.high < b_cost.low || a.profile == baseline)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_alone_neither_earns_nor_loses_the_mark() {
        let table = [
            ("none", 4, 0.0, "none"),
            ("useless-but-lucky", 4, -0.4, "none"),
            ("cheap", 9, 1.0, "none"),
            ("as-cheap-within-noise", 9, 1.3, "none"),
            ("clearly-more-expensive", 9, 3.0, "none"),
            ("expensive-and-weak", 6, 2.0, "none"),
            ("thorough", 20, 80.0, "none"),
            ("other-baseline", 22, 0.1, "m32"),
        ];
        let mut scores = table.map(|(profile, stopped, pct, baseline)| Score {
            profile: profile.into(),
            compiler: "gcc".into(),
            opt: model::profile::Opt::O2,
            unsupported: None,
            stopped: Some(stopped),
            exempt: Vec::new(),
            cost: Some(SweepCost {
                baseline: baseline.into(),
                overhead_pct: (pct != 0.0).then(|| Interval::around(pct, 0.5)),
                ..SweepCost::default()
            }),
            best: false,
        });
        mark_best(&mut scores, "none");
        let best: Vec<&str> =
            scores.iter().filter(|score| score.best).map(|score| &*score.profile).collect();
        assert_eq!(best, ["cheap", "as-cheap-within-noise", "thorough"]);
    }
}
