//! Chooses members of a bundle within a budget, and says what a split found.

use model::jobs::split::{BundleCosts, Cost, MemberCost};
use model::sweep::finding::CurveSummary;
use model::sweep::row::Verdict;
use model::units::trimmed;

/// A mean over only some of the benchmarks cannot be set beside the others, so it is not given.
pub fn cost(summary: &CurveSummary) -> Cost {
    let is_same_code = summary.verdicts.get(&Verdict::SameCode) == Some(&summary.points);
    match (summary.failures.keys().next(), summary.mean_pct) {
        (Some(status), _) => Cost { failure: Some(status.to_string()), ..Cost::default() },
        (None, None) if !is_same_code => {
            Cost { failure: Some("its baseline was not measured".to_owned()), ..Cost::default() }
        }
        (None, pct) => Cost { pct, is_same_code, failure: None },
    }
}

/// Takes each member that still fits, in order, and gives its place and the sum so far. A member
/// that seems to gain earns no credit, as that is mostly noise.
pub fn choose(members: &[MemberCost], budget_pct: f64) -> Vec<(usize, f64)> {
    let mut chosen = Vec::new();
    let mut sum = 0.0;
    for (place, member) in
        members.iter().enumerate().filter(|(_, member)| member.alone.failure.is_none())
    {
        let with_it = sum + member.alone.pct.map_or(0.0, |pct| pct.value.max(0.0));
        if with_it <= budget_pct {
            sum = with_it;
            chosen.push((place, sum));
        }
    }
    chosen
}

pub fn fits(cost: &Cost, budget_pct: f64) -> Option<bool> {
    match cost.pct {
        Some(pct) => (!pct.holds(budget_pct)).then_some(pct.high < budget_pct),
        None => cost.is_same_code.then_some(true),
    }
}

pub fn sentence(profile: &str, panel: &BundleCosts, budget_pct: Option<f64>) -> String {
    let clear = panel
        .members
        .iter()
        .filter_map(|member| Some((&member.name, member.alone.pct.filter(|pct| pct.low > 0.0)?)));
    let dearest = match clear.max_by(|a, b| a.1.value.total_cmp(&b.1.value)) {
        Some((name, pct)) => format!("Alone, {name} measured dearest: {}.", pct.describe("%")),
        None => "No member alone shows a clear cost.".to_owned(),
    };
    let budget = panel.choice.as_ref().zip(budget_pct.map(trimmed)).map(|(choice, budget)| {
        let standing = match choice.fits {
            _ if choice.members.is_empty() => return format!(" No member fits within {budget}%."),
            Some(true) => "which fits",
            Some(false) => "which does not fit",
            None => "which may or may not fit",
        };
        format!(
            " For {budget}%, take {}: together {}, {standing}.",
            choice.members.join(", "),
            choice.measured.describe()
        )
    });
    format!(
        "{} {profile}: {}. {dearest}{}",
        panel.opt.with(&panel.compiler),
        panel.whole.describe(),
        budget.unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::sweep::row::Interval;

    #[test]
    fn members_are_taken_in_order_while_they_fit_and_a_gain_earns_no_credit() {
        let member = |pct: f64| MemberCost {
            name: String::new(),
            alone: Cost { pct: Some(Interval::around(pct, 0.1)), ..Cost::default() },
            left_out: Cost::default(),
        };
        let mut members = [0.5, 0.75, -2.0, 0.25, 0.5, 0.0].map(member);
        members[5].alone = Cost { failure: Some("crashed".to_owned()), ..Cost::default() };
        assert_eq!(choose(&members, 1.0), [(0, 0.5), (2, 0.5), (3, 0.75)]);
        assert_eq!(
            [0.3, 0.5, 0.7].map(|budget| fits(&members[0].alone, budget)),
            [Some(false), None, Some(true)]
        );
    }
}
