//! Chooses members of a bundle within a budget, and says what a split found.

use indexmap::IndexSet;
use model::jobs::split::{BundleCosts, Choice, Cost, MemberCost};
use model::subject::suite::ProgramList;
use model::sweep::finding::CurveSummary;
use model::sweep::variant::Status;
use model::units::{counted, joined, trimmed};

/// A mean over only some of the benchmarks cannot be compared with the others, so it is not given.
/// If a curve's overheads span orders of magnitude, the cost is that of its middle point.
pub fn cost(summary: &CurveSummary) -> Cost {
    let failure = summary.failures.keys().find(|status| **status != Status::Skipped);
    if let Some(status) = failure
        && !summary.is_whole()
    {
        return Cost { failure: Some(status.to_string()), ..Cost::default() };
    }
    if summary.mean_pct.is_none() && !summary.is_same_code() {
        return Cost {
            failure: Some("its baseline was not measured".to_owned()),
            ..Cost::default()
        };
    }
    let pct = summary.middle().map_or(summary.mean_pct, |middle| middle.pct);
    Cost { pct, is_same_code: pct.is_none(), failure: None }
}

/// The low end of what a member costs alone, or zero if it has no clear cost.
fn least_cost(member: &MemberCost) -> f64 {
    member.alone.clear().map_or(0.0, |pct| pct.low)
}

/// The indices of the members to take. Each is taken in order unless it clearly does not fit, so noise
/// never removes a protection. A member that seems to make the code faster adds nothing to the budget.
pub fn choose(members: &[MemberCost], budget_pct: f64) -> Vec<usize> {
    let mut chosen = Vec::new();
    for index in 0..members.len() {
        if may_join(members, &chosen, index, budget_pct) {
            chosen.push(index);
        }
    }
    chosen
}

/// Whether the member at `index` may fit in the budget together with those that are chosen.
pub fn may_join(members: &[MemberCost], chosen: &[usize], index: usize, budget_pct: f64) -> bool {
    let least: f64 = chosen.iter().map(|&other| least_cost(&members[other])).sum();
    !chosen.contains(&index)
        && members[index].alone.failure.is_none()
        && least + least_cost(&members[index]) <= budget_pct
}

/// The sum of what some members cost alone.
pub fn expected_pct(members: &[MemberCost], chosen: &[usize]) -> f64 {
    chosen
        .iter()
        .filter_map(|&index| members[index].alone.pct)
        .fold(0.0, |sum, pct| sum + pct.value.max(0.0))
}

/// The member to remove from a set that is over its budget: the last one that is known to have a cost.
/// `None` if that is not known of any.
pub fn to_drop(members: &[MemberCost], chosen: &[usize]) -> Option<usize> {
    let changing: Vec<_> =
        chosen.iter().copied().filter(|&index| !members[index].alone.is_same_code).collect();
    match changing[..] {
        [only] => Some(only),
        _ => changing.into_iter().rfind(|&index| has_clear_cost(&members[index])),
    }
}

/// Whether a member clearly has a cost alone, or the bundle is clearly cheaper without it.
fn has_clear_cost(member: &MemberCost) -> bool {
    member.alone.clear().is_some() || member.left_out.pct.is_some_and(|pct| pct.high < 0.0)
}

pub fn fits(cost: &Cost, budget_pct: f64) -> Option<bool> {
    match cost.pct {
        Some(pct) => (!pct.holds(budget_pct)).then_some(pct.high < budget_pct),
        None => cost.is_same_code.then_some(true),
    }
}

pub fn sentence(profile: &str, panel: &BundleCosts, budget_pct: Option<f64>) -> String {
    let clear = panel.members.iter().filter_map(|member| Some((member, member.alone.clear()?)));
    let mut members = match clear.max_by(|a, b| a.1.value.total_cmp(&b.1.value)) {
        Some((member, pct)) => {
            format!("Alone, {} has the highest measured cost: {}.", member.name, pct.describe("%"))
        }
        None => "No member alone shows a clear cost.".to_owned(),
    };
    members.extend(panel.members.iter().filter_map(most_expensive_flag));
    let budget = panel.choice.as_ref().zip(budget_pct);
    let budget = budget.map(|(choice, pct)| advice(&panel.members, choice, pct));
    format!(
        "{} {profile}: {}. {members}{}",
        panel.opt.with(&panel.compiler),
        panel.whole.describe(),
        budget.unwrap_or_default()
    )
}

fn advice(members: &[MemberCost], choice: &Choice, budget_pct: f64) -> String {
    let budget = trimmed(budget_pct);
    if members.iter().all(|member| member.alone.failure.is_some()) {
        return format!(" For {budget}%, cannot tell what to take, as no member was measured.");
    }
    if choice.tried.is_empty() {
        return format!(" No member fits within {budget}%.");
    }
    let together = format!("{}: together {}", choice.tried.join(", "), choice.measured.describe());
    let reason = match choice.fits {
        Some(true) => return format!(" For {budget}%, take {together}, which fits."),
        Some(false) => {
            "which does not fit, and no member is sure to be the cause. Measure for longer, with --seconds"
        }
        None if choice.measured.failure.is_some() => "so they cannot be judged",
        None => "which may or may not fit. Measure for longer, with --seconds, before you drop any",
    };
    format!(" For {budget}%, cannot tell what to take of {together}, {reason}.")
}

/// Says which programs the figures of a suite cover.
pub fn over_programs(programs: &ProgramList, left_out: &IndexSet<String>) -> Option<String> {
    let kept = counted(
        programs.names().filter(|name| !left_out.contains(*name)).count() as u64,
        "program",
    );
    let without = if left_out.is_empty() {
        String::new()
    } else {
        format!(" Left out, for failing even under the baseline: {}.", joined(left_out))
    };
    programs.is_suite().then(|| format!("Each figure is the geometric mean of {kept}.{without}"))
}

fn most_expensive_flag(member: &MemberCost) -> Option<String> {
    let clear = member.flags.iter().filter_map(|one| Some((&one.flag, one.alone.clear()?)));
    Some(match clear.max_by(|a, b| a.1.value.total_cmp(&b.1.value)) {
        Some((flag, pct)) => {
            format!(" Of {}, {flag} is the most expensive: {}.", member.name, pct.describe("%"))
        }
        None if member.flags.is_empty() => return None,
        None => format!(" No flag of {} shows a clear cost alone.", member.name),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::sweep::row::Interval;

    fn member((pct, half_width): (f64, f64)) -> MemberCost {
        MemberCost {
            name: String::new(),
            alone: Cost { pct: Some(Interval::around(pct, half_width)), ..Cost::default() },
            left_out: Cost::default(),
            flags: Vec::new(),
        }
    }

    #[test]
    fn members_are_taken_in_order_while_they_fit_and_a_gain_earns_no_credit() {
        let mut members = [0.5, 0.75, -2.0, 0.25, 0.5, 0.0].map(|pct| member((pct, 0.01)));
        members[5].alone = Cost { failure: Some("crashed".to_owned()), ..Cost::default() };
        assert_eq!(choose(&members, 1.0), [0, 2, 3]);
        assert_eq!(expected_pct(&members, &[0, 2, 3]), 0.75);
        assert_eq!(
            [0.3, 0.5, 0.7].map(|budget| fits(&members[0].alone, budget)),
            [Some(false), None, Some(true)]
        );
    }

    #[test]
    fn noise_never_removes_a_protection() {
        let mut members = [(13.0, 17.0), (0.5, 0.1), (9.0, 10.0), (0.0, 0.0)].map(member);
        members[3].alone = Cost { is_same_code: true, ..Cost::default() };
        assert_eq!(choose(&members, 1.0), [0, 1, 2, 3]);
        assert_eq!(to_drop(&members, &[0, 1, 2, 3]), Some(1));
        assert_eq!(to_drop(&members, &[0, 2, 3]), None);
        // Its set was over the budget, and nothing else in that set changes the code.
        assert_eq!(to_drop(&members, &[0, 3]), Some(0));
    }
}
