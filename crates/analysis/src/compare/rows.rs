//! Gives the differences between the overheads of matched rows, and between those of their curves.

use super::matching::Matching;
use super::{answers, caveats};
use crate::stats::Uncertainty;
use crate::verdict;
use indexmap::IndexSet;
use model::jobs::FORMAT_VERSION;
use model::jobs::sweep::Summary;
use model::sweep::comparison::{ComparedRow, Comparison, CurvePair, RowPair};
use model::sweep::finding::{Curve, CurveSummary};
use model::sweep::row::{Estimate, Interval, Overhead, Verdict};
use std::collections::BTreeMap;

pub fn compare(matching: Matching) -> Comparison {
    let (sweeps, mut results, sides) = matching.finish();
    let sweeps = sweeps.each_ref();
    let mut labels = IndexSet::new();
    for pair in &mut results {
        let mut curve = curve_of(pair, 0, sweeps);
        if pair.b.names.compiler != curve.compiler {
            curve.compiler = format!("{} | {}", curve.compiler, pair.b.names.compiler);
        }
        (pair.curve, _) = labels.insert_full((curve.to_string(), pair.spec_opt));
    }
    results.sort_unstable_by_key(|pair| (pair.curve, pair.a.id));
    let groups = results.chunk_by_mut(|a, b| a.curve == b.curve).zip(labels);
    let curves: Vec<_> = groups.map(|(pairs, (label, _))| judge(label, pairs, sweeps)).collect();
    let warnings = caveats::warnings(sweeps, sides.each_ref(), &results);
    let answers = answers::answers(&curves, &results);
    let [a, b] = sides;
    Comparison { format_version: FORMAT_VERSION, answers, a, b, warnings, curves, results }
}

/// Fills in the differences and verdicts of one curve's pairs.
fn judge(label: String, pairs: &mut [RowPair], sweeps: [&Summary; 2]) -> CurvePair {
    let mut estimates: Vec<_> = pairs
        .iter()
        .map(|pair| Estimate { overhead: difference(&pair.a, &pair.b), ..Estimate::default() })
        .collect();
    let [a, b] = sweeps;
    verdict::judge(&mut estimates, a.sweep.spec.margin_pct.min(b.sweep.spec.margin_pct));
    let mut verdicts = BTreeMap::new();
    for (pair, estimate) in pairs.iter_mut().zip(estimates) {
        let is_same = [&pair.a, &pair.b].iter().all(|row| row.verdict == Some(Verdict::SameCode));
        let pct = estimate.overhead.map(|found| found.pct);
        pair.difference_pct = pct.map(|pct| pct.value).into();
        pair.low_pct = pct.map(|pct| pct.low).into();
        pair.high_pct = pct.map(|pct| pct.high).into();
        pair.verdict = estimate.verdict.or(is_same.then_some(Verdict::SameCode));
        if let Some(verdict) = pair.verdict {
            *verdicts.entry(verdict).or_default() += 1;
        }
    }
    let summaries = summaries(sweeps, pairs);
    let means = summaries.and_then(|[a, b]| Some([a.mean_pct?, b.mean_pct?]));
    CurvePair {
        label,
        profile: pairs[0].profile.to_string(),
        points: pairs.len() as u32,
        a_pct: means.map(|[a, _]| a),
        b_pct: means.map(|[_, b]| b),
        // Adding half-widths in quadrature covers at least 95%, whatever the degrees of freedom.
        difference_pct: means.map(|[a, b]| {
            Interval::around(b.value - a.value, a.half_width().hypot(b.half_width()))
        }),
        means_tell: summaries
            .is_some_and(|both| both.iter().all(|one| one.telling_mean().is_some())),
        verdicts,
    }
}

/// The sweeps share no passes, so their errors are independent and add in quadrature.
/// A row with the baseline's code has no overhead, and no error.
fn difference(a: &ComparedRow, b: &ComparedRow) -> Option<Overhead> {
    let mut errors = Vec::new();
    for row in [a, b] {
        if row.verdict != Some(Verdict::SameCode) {
            errors.push(Uncertainty::of(row.pct()?, row.passes.filter(|&passes| passes > 1)?));
        }
    }
    if errors.is_empty() {
        return None;
    }
    let error = Uncertainty::combined(&errors);
    let value = b.overhead_pct.get().unwrap_or(0.0) - a.overhead_pct.get().unwrap_or(0.0);
    let pct = error.around(value);
    Some(Overhead { ns: pct, pct, p_value: error.p_value(value) })
}

/// `side` is 0 for A and 1 for B.
fn curve_of(pair: &RowPair, side: usize, sweeps: [&Summary; 2]) -> Curve {
    let names = &[&pair.a, &pair.b][side].names;
    let varied = pair.params.iter().filter(|(name, _)| sweeps[side].sweep.varied.contains(name));
    Curve {
        compiler: names.compiler.clone(),
        opt: pair.opt,
        profile: pair.profile.to_string(),
        baseline: names.baseline.clone(),
        params: varied.map(|(name, value)| (name.clone(), value.clone())).collect(),
    }
}

/// The stored summaries of two curves, if their means are of the same kind and over the same points.
fn summaries<'a>(sweeps: [&'a Summary; 2], pairs: &[RowPair]) -> Option<[&'a CurveSummary; 2]> {
    let are_alike = pairs
        .iter()
        .all(|RowPair { a, b, .. }| a.pct().is_some() == b.pct().is_some() && a.status == b.status);
    are_alike.then_some([summary(sweeps, 0, pairs)?, summary(sweeps, 1, pairs)?])
}

/// The one stored summary on a side that covers exactly these rows.
fn summary<'a>(
    sweeps: [&'a Summary; 2],
    side: usize,
    pairs: &[RowPair],
) -> Option<&'a CurveSummary> {
    let curve = curve_of(&pairs[0], side, sweeps);
    let stored = &sweeps[side].conclusions.curves;
    let mut matching = stored.iter().filter(|summary| summary.curve == curve);
    let summary = matching.next()?;
    let is_exact = matching.next().is_none()
        && summary.points as usize == pairs.len()
        && pairs.iter().all(|pair| curve_of(pair, side, sweeps) == curve);
    is_exact.then_some(summary)
}
