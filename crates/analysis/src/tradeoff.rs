//! Sets what profiles cost on a sweep against the bugs that they stop.

use model::jobs::detect::{Score, SweepCost};
use model::sweep::finding::CurveSummary;
use model::sweep::row::{Interval, Verdict};
use model::sweep::variant::Status;

/// The mean over a profile's points, of which those with the baseline's code add nothing. The ends
/// of the curves' intervals are averaged, which holds however their errors are related.
pub fn cost(curves: &[&CurveSummary]) -> Option<SweepCost> {
    let baseline = curves.first()?.curve.baseline.clone();
    let failed = curves.iter().flat_map(|summary| summary.failures.keys());
    if let Some(status) = failed.into_iter().find(|status| **status != Status::Skipped) {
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
    let add = |a: Interval, b: Interval| Interval {
        value: a.value + b.value,
        low: a.low + b.low,
        high: a.high + b.high,
    };
    let overhead_pct = parts.into_iter().reduce(add).map(|sum| sum.times(1.0 / f64::from(points)));
    let at = curves.iter().find_map(|summary| Some(summary.middle()?.at.clone()));
    (points > 0).then_some(SweepCost { baseline, overhead_pct, failure: None, at })
}

/// Costs over another baseline are not comparable, and take no part.
pub fn mark_best(scores: &mut [Score], baseline: &str) {
    let standing = |score: &Score| {
        score.cost.as_ref().filter(|cost| cost.baseline == baseline)?;
        Some((score.stopped?, score.price()?))
    };
    let is_best = |own: &Score| {
        let Some((stopped, price)) = standing(own) else { return false };
        let mut rivals =
            scores.iter().filter(|other| other.compiler_and_level() == own.compiler_and_level());
        let is_beaten_by = |other: &Score| {
            standing(other).is_some_and(|(theirs, their_price)| {
                theirs > stopped && their_price.value <= price.value
                    || theirs >= stopped
                        && (their_price.high < price.low || other.profile == baseline)
            })
        };
        !rivals.any(is_beaten_by)
    };
    let marks: Vec<bool> = scores.iter().map(is_best).collect();
    scores.iter_mut().zip(marks).for_each(|(score, is_best)| score.best = is_best);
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
            ("surely-dearer", 9, 3.0, "none"),
            ("dear-and-weak", 6, 2.0, "none"),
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
