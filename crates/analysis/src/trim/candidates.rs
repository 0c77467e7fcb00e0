//! What exempting each function is expected to gain.

use crate::attribution::{FunctionShare, Shares, shares};
use crate::stats::mean;
use model::jobs::attribution::{ComparedFunction, Sampled};
use model::profile::exempt::Protection;
use std::collections::BTreeMap;

/// An exemption that wins back less than this share of what all of them do is a last resort.
const LEAST_GAIN: f64 = 0.001;
/// No canary costs less or more than this in a call, whatever a few samples say.
const CANARY_NS: [f64; 2] = [0.05, 5.0];
/// Samples can move what a canary is expected to cost, from its calls, by at most this factor.
const MOST_CORRECTION: f64 = 2.0;

/// One function going without its canary, or without its other protections.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub exemptions: Vec<(Protection, String)>,
    /// In points, as a mean over the benchmarks.
    pub gain: f64,
    pub risk: Risk,
}

/// What an exemption gives up, in the order in which they are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// The canary of a function that holds no array and passes on no local's address.
    Harmless,
    /// A protection that could have stopped a bug in this function.
    Exposed,
    /// A protection of all the functions in its file.
    WholeFile,
    /// Any of those, of a function that ran and was not seen to pay. Samples can miss a cost, so these
    /// are tried before it is said that nothing fits.
    InVain,
}

/// The one that gains most comes first. `cost_pct` is what the profile costs with no exemption.
pub fn candidates(
    functions: &[ComparedFunction],
    benchmarks: &[Sampled],
    cost_pct: f64,
) -> Vec<Candidate> {
    let mut gains = BTreeMap::<(usize, bool), f64>::new();
    for sampled in benchmarks {
        for (index, [canary, others]) in gains_in(functions, sampled) {
            *gains.entry((index, true)).or_default() += canary / benchmarks.len() as f64;
            *gains.entry((index, false)).or_default() += others / benchmarks.len() as f64;
        }
    }
    let candidate = |((index, is_canary), gain): ((usize, bool), f64)| {
        let function = &functions[index];
        let own = function
            .exemptions
            .iter()
            .filter(|(protection, _)| (*protection == Protection::Ssp) == is_canary);
        let risk = match () {
            _ if own.clone().any(|(protection, _)| function.needs_a_flag.contains(protection)) => {
                Risk::WholeFile
            }
            _ if is_canary && function.exposure.is_none() => Risk::Harmless,
            _ => Risk::Exposed,
        };
        Candidate { exemptions: own.cloned().collect(), gain: gain.max(1e-6), risk }
    };
    let mut all =
        Vec::from_iter(gains.into_iter().map(candidate).filter(|one| !one.exemptions.is_empty()));
    let whole = gain(&all);
    for one in &mut all {
        one.risk = if one.gain < LEAST_GAIN * whole { Risk::InVain } else { one.risk };
        // A part of a function's cost shows elsewhere, so until that is disproved they account for all of it.
        one.gain *= (cost_pct / whole).max(1.0);
    }
    all.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    all
}

/// For each function that ran, what its canary costs and what its other protections do.
fn gains_in(functions: &[ComparedFunction], sampled: &Sampled) -> Vec<(usize, [f64; 2])> {
    let shares = shares(functions, sampled);
    let by_calls = sampled
        .calls
        .as_ref()
        .map(|calls| (calls, cost_of_a_canary(functions, &shares, sampled, calls)));
    let gains = |&(index, FunctionShare { pct, .. }): &(usize, FunctionShare)| {
        let function = &functions[index];
        // Half of an interval is taken off what is not sure, or noise would be chosen.
        let measured = if pct.low > 0.0 { pct.value } else { (pct.value + pct.low) / 2.0 };
        let canary = match by_calls.map(|(calls, each)| each * calls[index] as f64) {
            _ if !function.added.canary => 0.0,
            Some(expected) if has_only_a_canary(function) => expected
                .clamp(pct.low, pct.high)
                .clamp(expected / MOST_CORRECTION, expected * MOST_CORRECTION),
            Some(expected) => expected,
            None if has_only_a_canary(function) => measured.max(0.0),
            None => measured.max(0.0) / 2.0,
        };
        (index, [canary, (measured - canary).max(0.0)])
    };
    shares.functions.iter().map(gains).collect()
}

fn has_only_a_canary(function: &ComparedFunction) -> bool {
    function.exemptions.iter().all(|(protection, _)| *protection == Protection::Ssp)
}

/// In points. Calls are counted exactly, so they rank small functions far better than a few samples do.
fn cost_of_a_canary(
    functions: &[ComparedFunction],
    shares: &Shares,
    sampled: &Sampled,
    calls: &[u64],
) -> f64 {
    let guarded = shares.functions.iter().filter(|(index, _)| {
        functions[*index].added.canary && has_only_a_canary(&functions[*index])
    });
    let (pct, count) = guarded.fold((0.0, 0), |(pct, count), (index, share)| {
        (pct + share.pct.value, count + calls[*index])
    });
    let run_ns = mean(
        sampled
            .passes
            .iter()
            .map(|[baseline, _]| baseline.ns.values().sum::<f64>() / baseline.runs as f64),
    );

    let [least, most] = CANARY_NS.map(|ns| 100.0 * ns / run_ns);
    (pct / count.max(1) as f64).clamp(least, most)
}

pub fn gain<'a>(set: impl IntoIterator<Item = &'a Candidate>) -> f64 {
    set.into_iter().map(|one| one.gain).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::jobs::attribution::{Place, Times};
    use model::jobs::signs::Signs;

    #[test]
    fn a_canarys_cost_that_shows_in_a_caller_goes_to_the_function_that_is_called_often() {
        let guarded = |name: &str| ComparedFunction {
            added: Signs { canary: true, ..Signs::default() },
            is_changed: true,
            exemptions: vec![(Protection::Ssp, name.to_owned())],
            ..ComparedFunction::default()
        };
        let times = |main_ns| Times {
            ns: [(Place::Function(0), main_ns), (Place::Function(1), 5e6)].into(),
            samples: 10_000,
            runs: 1,
        };
        let sampled =
            Sampled { passes: vec![[times(5e6), times(6e6)]; 8], calls: Some(vec![1, 1_000_000]) };
        let found = candidates(&["main", "hot"].map(guarded), &[sampled], 10.0);
        let ranked = Vec::from_iter(
            found.iter().map(|one| (&*one.exemptions[0].1, one.risk, one.gain.round())),
        );
        assert_eq!(ranked, [("hot", Risk::Harmless, 10.0), ("main", Risk::InVain, 0.0)]);
    }
}
