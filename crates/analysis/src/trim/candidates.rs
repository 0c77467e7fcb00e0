//! What exempting each function is expected to gain.

use crate::attribution::{FunctionShare, Shares, shares};
use model::jobs::attribution::{ComparedFunction, Sampled};
use model::profile::exempt::Protection;
use std::collections::BTreeMap;

/// An exemption that wins back less than this share of what all of them do is not worth a line of a patch.
const LEAST_GAIN: f64 = 0.001;

/// One function going without its canary, or without its other protections.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub exemptions: Vec<(Protection, String)>,
    /// In points, as a mean over the benchmarks.
    pub gain: f64,
    /// Whether what it gives up could have stopped a bug.
    pub is_exposed: bool,
}

/// The one that gains most comes first.
pub fn candidates(functions: &[ComparedFunction], benchmarks: &[Sampled]) -> Vec<Candidate> {
    let mut gains = BTreeMap::<(usize, bool), f64>::new();
    for sampled in benchmarks {
        let shares = shares(functions, sampled);
        let call_pct =
            sampled.calls.as_ref().and_then(|calls| cost_of_a_canary(functions, &shares, calls));
        for &(index, FunctionShare { pct, .. }) in &shares.functions {
            let function = &functions[index];
            // Half of an interval is taken off what is only measured, or noise would be chosen.
            let cautious = if pct.low > 0.0 { pct.value } else { (pct.value + pct.low) / 2.0 };
            let by_calls = call_pct
                .zip(sampled.calls.as_ref())
                .map(|(each, calls)| each * calls[index] as f64);
            let canary = match by_calls {
                _ if !function.added.canary => 0.0,
                Some(expected) if has_only_a_canary(function) => expected.clamp(pct.low, pct.high),
                Some(expected) => expected.min(pct.high),
                None if has_only_a_canary(function) => cautious,
                None => cautious / 2.0,
            };
            *gains.entry((index, true)).or_default() += canary / benchmarks.len() as f64;
            *gains.entry((index, false)).or_default() +=
                (cautious - canary.max(0.0)) / benchmarks.len() as f64;
        }
    }
    let candidate = |((index, is_canary), gain): ((usize, bool), f64)| {
        let function = &functions[index];
        let own = function
            .exemptions
            .iter()
            .filter(|(protection, _)| (*protection == Protection::Ssp) == is_canary);
        Candidate {
            exemptions: own.cloned().collect(),
            gain,
            is_exposed: !is_canary || function.exposure.is_some(),
        }
    };
    let mut all = Vec::from_iter(
        gains.into_iter().map(candidate).filter(|one| !one.exemptions.is_empty() && one.gain > 0.0),
    );
    let whole = gain(&all);
    all.retain(|one| one.gain >= LEAST_GAIN * whole);
    all.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    all
}

fn has_only_a_canary(function: &ComparedFunction) -> bool {
    function.exemptions.iter().all(|(protection, _)| *protection == Protection::Ssp)
}

/// Calls are counted exactly, so they rank small functions far better than a few samples do. This
/// fits the cost of one call to all functions that got only a canary, each by how well it was measured.
fn cost_of_a_canary(functions: &[ComparedFunction], shares: &Shares, calls: &[u64]) -> Option<f64> {
    let guarded = || {
        shares.functions.iter().filter(|(index, _)| {
            functions[*index].added.canary && has_only_a_canary(&functions[*index])
        })
    };
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        guarded()
            .map(|(index, share)| {
                term(calls[*index] as f64, share.pct.value) / share.pct.half_width().powi(2)
            })
            .sum::<f64>()
    };
    Some(sum(&|calls, pct| calls * pct) / sum(&|calls, _| calls * calls)).filter(|pct| *pct > 0.0)
}

pub fn gain<'a>(set: impl IntoIterator<Item = &'a Candidate>) -> f64 {
    set.into_iter().map(|one| one.gain).sum()
}
