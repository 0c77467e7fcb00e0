//! What each exemption is expected to gain.

use crate::attribution::{FunctionShare, Shares, run_ns, shares};
use crate::stats::mean;
use model::jobs::attribution::{ComparedFunction, Exemption, Risk, Sampled};
use model::profile::exempt::{self, Exemptions, Protection};
use std::collections::BTreeMap;

/// An exemption that wins back less than this share of what all of them do is a last resort.
const LEAST_GAIN: f64 = 0.001;
/// The range of what a canary costs in one call. Samples that suggest otherwise are not believed.
const LEAST_CANARY_NS: f64 = 0.05;
const MOST_CANARY_NS: f64 = 5.0;
/// Samples can move what a canary is expected to cost, from its calls, by at most this factor.
const MOST_CORRECTION: f64 = 2.0;
/// A protection is the main cause of a function's cost if it is expected to cause this share of it.
const MAIN_CAUSE: f64 = 0.8;

/// One change to the source or to a file's flags, which takes off one protection.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub protection: Protection,
    /// The functions or variables that ran, and that this change exempts.
    pub names: Vec<String>,
    /// In percentage points, as a mean over the benchmarks.
    pub gain: f64,
    /// The part of the gain that the samples prove.
    pub sure_gain: f64,
    pub risk: Risk,
}

/// The one that gains most comes first. `cost_pct` is what the profile costs with no exemption.
pub fn candidates(
    functions: &[ComparedFunction],
    benchmarks: &[Sampled],
    cost_pct: f64,
) -> Vec<Candidate> {
    let mut by_change = BTreeMap::new();
    for sampled in benchmarks {
        for Gain { exemption, expected, sure } in gains_in(functions, sampled) {
            let candidate = by_change.entry(&exemption.change).or_insert(Candidate {
                protection: exemption.protection,
                names: Vec::new(),
                gain: 1e-6,
                sure_gain: 0.0,
                risk: exemption.risk,
            });
            if !candidate.names.contains(&exemption.name) {
                candidate.names.push(exemption.name.clone());
            }
            candidate.gain += expected / benchmarks.len() as f64;
            candidate.sure_gain += sure / benchmarks.len() as f64;
        }
    }
    let mut all: Vec<Candidate> = by_change.into_values().collect();
    let whole = gain(&all);
    for one in &mut all {
        one.risk = if one.gain < LEAST_GAIN * whole { Risk::InVain } else { one.risk };
        // Some of a function's cost shows in other code, so the gains are scaled up to the whole cost.
        one.gain *= (cost_pct / whole).max(1.0);
    }
    all.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    all
}

/// What an exemption gains in one function and benchmark, in percentage points.
struct Gain<'a> {
    exemption: &'a Exemption,
    expected: f64,
    sure: f64,
}

/// Divides what each function pays among its exemptions.
fn gains_in<'a>(functions: &'a [ComparedFunction], sampled: &Sampled) -> Vec<Gain<'a>> {
    let shares = shares(functions, sampled);
    let by_calls = sampled
        .calls
        .as_ref()
        .map(|calls| (calls, cost_of_a_canary(functions, &shares, sampled, calls)));
    let mut gains = Vec::new();
    for &(index, FunctionShare { pct, .. }) in &shares.functions {
        let function = &functions[index];
        // A share that is not clearly above zero is reduced, so that noise does not choose exemptions.
        let measured = if pct.low > 0.0 { pct.value } else { (pct.value + pct.low).max(0.0) / 2.0 };
        let (canaries, others): (Vec<_>, Vec<_>) =
            function.exemptions.iter().partition(|one| one.protection == Protection::Ssp);
        let all_ns = usual_ns(&canaries) + usual_ns(&others);
        let canary = match by_calls.map(|(calls, each)| each * calls[index] as f64) {
            _ if canaries.is_empty() => 0.0,
            Some(expected) if others.is_empty() => expected
                .clamp(pct.low, pct.high)
                .clamp(expected / MOST_CORRECTION, expected * MOST_CORRECTION),
            Some(expected) => expected,
            None => measured * usual_ns(&canaries) / all_ns,
        };
        for (group, points) in [(canaries, canary), (others, (measured - canary).max(0.0))] {
            for &exemption in &group {
                let ns = usual_ns(&[exemption]);
                // A callee's cost can show in its caller, so only half of what was seen is relied on.
                let sure = if ns >= MAIN_CAUSE * all_ns { pct.low.max(0.0) / 2.0 } else { 0.0 };
                gains.push(Gain { exemption, expected: points * ns / usual_ns(&group), sure });
            }
        }
    }
    gains
}

/// Roughly what some protections add to a call. Samples tell only what a whole function pays, so this
/// decides which of its exemptions is tried first.
fn usual_ns(exemptions: &[&Exemption]) -> f64 {
    let mut ns = 0.0;
    for Exemption { protection, signs, .. } in exemptions {
        let amount = signs.amount(*protection).max(1) as f64;
        ns += match protection {
            Protection::ZeroInit if signs.zeroes_at_run_time => 20.0 + 0.02 * amount,
            Protection::ZeroInit => 0.02 * amount,
            Protection::Retpoline => 10.0 * amount,
            Protection::Fortify => 2.0 * amount,
            Protection::ZeroRegs => 0.05 * amount,
            _ => 0.3 * amount,
        };
    }
    ns
}

fn has_only_a_canary(function: &ComparedFunction) -> bool {
    function.exemptions.iter().all(|one| one.protection == Protection::Ssp)
}

/// The cost of one call, in percentage points. Calls are counted exactly, so they rank small
/// functions far better than a few samples do.
fn cost_of_a_canary(
    functions: &[ComparedFunction],
    shares: &Shares,
    sampled: &Sampled,
    calls: &[u64],
) -> f64 {
    let mut pct = 0.0;
    let mut count = 0;
    for &(index, share) in &shares.functions {
        if functions[index].added.canary && has_only_a_canary(&functions[index]) {
            pct += share.pct.value;
            count += calls[index];
        }
    }
    let baseline_ns = mean(sampled.passes.iter().map(|[baseline, _]| run_ns(baseline)));
    let least = 100.0 * LEAST_CANARY_NS / baseline_ns;
    let most = 100.0 * MOST_CANARY_NS / baseline_ns;
    (pct / count.max(1) as f64).clamp(least, most)
}

pub fn exemptions<'a>(set: impl IntoIterator<Item = &'a Candidate>) -> Exemptions {
    let mut all = Exemptions::new();
    for one in set {
        exempt::join(&mut all, [(one.protection, one.names.clone())].into());
    }
    all
}

pub fn gain<'a>(set: impl IntoIterator<Item = &'a Candidate>) -> f64 {
    set.into_iter().map(|one| one.gain).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::jobs::attribution::{Place, Times};
    use model::jobs::signs::Signs;

    fn with_canary(name: &str) -> ComparedFunction {
        ComparedFunction {
            added: Signs { canary: true, ..Signs::default() },
            is_changed: true,
            exemptions: vec![Exemption {
                protection: Protection::Ssp,
                name: name.to_owned(),
                change: name.to_owned(),
                signs: Signs::default(),
                risk: Risk::Harmless,
            }],
            ..ComparedFunction::default()
        }
    }

    fn times(main_ns: f64) -> Times {
        Times {
            ns: [(Place::Function(0), main_ns), (Place::Function(1), 5e6)].into(),
            samples: 10_000,
            runs: 1,
        }
    }

    #[test]
    fn a_canarys_cost_that_shows_in_a_caller_goes_to_the_function_that_is_called_often() {
        let sampled =
            Sampled { passes: vec![[times(5e6), times(6e6)]; 8], calls: Some(vec![1, 1_000_000]) };
        let found = candidates(&[with_canary("main"), with_canary("hot")], &[sampled], 10.0);
        let ranked: Vec<_> =
            found.iter().map(|one| (&*one.names[0], one.risk, one.gain.round())).collect();
        assert_eq!(ranked, [("hot", Risk::Harmless, 10.0), ("main", Risk::InVain, 0.0)]);
    }
}
