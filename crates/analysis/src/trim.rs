//! Chooses the exemptions that win back a profile's cost, and says what they did.

use crate::attribution::{FunctionShare, Shares, shares};
use model::jobs::attribution::{ComparedFunction, Sampled};
use model::jobs::trim::{Trim, TrimOutcome};
use model::profile::exempt::{self, Exemptions, Protection};
use model::sweep::row::Interval;
use model::units::{count, counted, trimmed};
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
        let call_pct = sampled.calls.as_ref().and_then(|calls| cost_of_a_canary(functions, &shares, calls));
        for &(index, FunctionShare { pct, .. }) in &shares.functions {
            let function = &functions[index];
            // Half of an interval is taken off what is only measured, or noise would be chosen.
            let cautious = if pct.low > 0.0 { pct.value } else { (pct.value + pct.low) / 2.0 };
            let by_calls = call_pct.zip(sampled.calls.as_ref()).map(|(each, calls)| each * calls[index] as f64);
            let canary = match by_calls {
                _ if !function.added.canary => 0.0,
                Some(expected) if has_only_a_canary(function) => expected.clamp(pct.low, pct.high),
                Some(expected) => expected.min(pct.high),
                None if has_only_a_canary(function) => cautious,
                None => cautious / 2.0,
            };
            *gains.entry((index, true)).or_default() += canary / benchmarks.len() as f64;
            *gains.entry((index, false)).or_default() += (cautious - canary.max(0.0)) / benchmarks.len() as f64;
        }
    }
    let candidate = |((index, is_canary), gain): ((usize, bool), f64)| {
        let function = &functions[index];
        let own = function.exemptions.iter().filter(|(protection, _)| (*protection == Protection::Ssp) == is_canary);
        Candidate { exemptions: own.cloned().collect(), gain, is_exposed: !is_canary || function.exposure.is_some() }
    };
    let mut all = Vec::from_iter(gains.into_iter().map(candidate).filter(|one| !one.exemptions.is_empty() && one.gain > 0.0));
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
    let guarded = || shares.functions.iter().filter(|(index, _)| functions[*index].added.canary && has_only_a_canary(&functions[*index]));
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        guarded().map(|(index, share)| term(calls[*index] as f64, share.pct.value) / share.pct.half_width().powi(2)).sum::<f64>()
    };
    Some(sum(&|calls, pct| calls * pct) / sum(&|calls, _| calls * calls)).filter(|pct| *pct > 0.0)
}

pub fn gain<'a>(set: impl IntoIterator<Item = &'a Candidate>) -> f64 {
    set.into_iter().map(|one| one.gain).sum()
}

/// The fewest that are expected to gain what is needed, or all if none do. An exposed one is taken
/// only for what all of the others together cannot gain.
pub fn choose(candidates: &[Candidate], needed: f64) -> Vec<&Candidate> {
    let of_kind = |is_exposed: bool| candidates.iter().filter(move |one| one.is_exposed == is_exposed);
    let enough = |is_exposed: bool, mut left: f64| {
        Vec::from_iter(of_kind(is_exposed).take_while(|one| {
            let is_needed = left > 1e-9;
            left -= one.gain;
            is_needed
        }))
    };
    let exposed = enough(true, needed - gain(of_kind(false)));
    [enough(false, needed - gain(exposed.iter().copied())), exposed].concat()
}

pub fn exemptions(set: &[&Candidate]) -> Exemptions {
    let mut all = Exemptions::new();
    for (protection, name) in set.iter().flat_map(|one| &one.exemptions) {
        exempt::join(&mut all, [(*protection, vec![name.clone()])].into());
    }
    all
}

/// How much more a set must gain, given its cost, so that a measurement like this one will show that it fits.
/// Where intervals are too wide for that, half of the budget is aimed at.
pub fn shortfall(cost: Interval, budget_pct: f64) -> f64 {
    cost.value + cost.half_width().min(budget_pct / 2.0) - budget_pct
}

pub fn headline(trim: &Trim) -> String {
    let (profile, budget) = (&trim.profile, trimmed(trim.budget_pct));
    let cost = format!("{profile} costs {}", trim.before.describe());
    let functions = counted(trim.given_up.exempted.len() as u64, "function");
    let after = trim.after.as_ref().map(|after| if after.is_same_code { "nothing, as the code is then the baseline's".to_owned() } else { after.describe() });
    match (trim.outcome, after) {
        (TrimOutcome::Trimmed, Some(after)) => {
            let verdict = match trim.fits {
                Some(true) => format!("which is within {budget}%."),
                _ => format!("so it cannot be told whether that is within {budget}%; raise --seconds for that."),
            };
            format!("{cost}. With {functions} exempt it costs {after}, {verdict} {}", given_up(trim))
        }
        (TrimOutcome::NothingFits, after) => {
            let why = match after {
                Some(after) => format!("With all that were seen to pay exempt, {functions}, it still costs {after}."),
                None => "No function was seen to pay for a protection that it could go without.".to_owned(),
            };
            format!("{cost}, and nothing short of dropping a flag brings that within {budget}%. {why}")
        }
        _ if trim.fits == Some(true) => format!("{cost}, which is within {budget}% as it is. Nothing needs to be exempt."),
        _ => format!("{cost}, so it cannot be told whether that is over {budget}%, and nothing is exempted on a doubt. Raise --seconds to tell."),
    }
}

fn given_up(trim: &Trim) -> String {
    let kept = trim.given_up.kept.iter().map(|kept| match kept.after {
        0 => format!("No function keeps its {}, which is as good as dropping that flag.", kept.protection.gift()),
        after => format!("{} of {} keep their {}.", count(after), counted(kept.before, "function"), kept.protection.gift()),
    });
    let exposed = match trim.given_up.exempted.iter().filter(|function| function.exposure.is_some()).count() {
        0 => "None of the exempted holds an array or passes on a local's address.".to_owned(),
        1 => "One of the exempted holds an array or passes on a local's address.".to_owned(),
        many => format!("{many} of the exempted hold an array or pass on a local's address."),
    };
    Vec::from_iter(kept.chain([exposed])).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exposed_function_goes_only_when_the_others_cannot_do() {
        let one = |(name, gain): (&str, f64)| Candidate { exemptions: vec![(Protection::Ssp, name.to_owned())], gain, is_exposed: name < "a" };
        let all = [("A", 3.0), ("b", 1.0), ("C", 0.9), ("d", 0.5), ("e", 0.25)].map(one);
        let chosen = |needed| String::from_iter(choose(&all, needed).iter().map(|one| &*one.exemptions[0].1));
        assert_eq!([0.0, 1.2, 1.75, 2.0, 3.5, 9.0].map(chosen), ["", "bd", "bde", "A", "bA", "bdeAC"]);
    }
}
