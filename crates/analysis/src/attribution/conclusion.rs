//! Says in words which functions pay, and warns of figures that may mislead.

use super::shares::Shares;
use model::jobs::attribution::{FunctionCost, MeasuredCost};
use model::jobs::signs::Signs;
use model::sweep::row::Interval;
use model::units::{counted, listed, rounded};

pub fn conclusion(profile: &str, functions: &[FunctionCost], shares: &Shares) -> String {
    let mut text = about_functions(profile, functions, shares.total);
    let large_part = shares.unplaced.iter().find(|part| {
        part.share.low_pct > 0.0 && part.share.overhead_pct > shares.total.value / 3.0
    });
    if let Some(part) = large_part
        && shares.total.low > 0.0
    {
        text += &format!(
            " Much of the cost, {}, shows in {}, and cannot be traced to its cause.",
            part.share.pct().describe(" points"),
            part.name
        );
    }
    text
}

fn about_functions(profile: &str, functions: &[FunctionCost], total: Interval) -> String {
    let measured: Vec<(&String, &MeasuredCost)> = functions
        .iter()
        .filter_map(|function| Some((&function.name, function.measured.as_ref()?)))
        .collect();
    let payers: Vec<_> = measured.iter().filter(|(_, cost)| cost.pays).collect();
    let cost =
        format!("In the sampled runs, {profile} changed the CPU time by {}.", total.describe("%"));
    let Some((name, first)) = payers.first() else {
        let most = measured.iter().map(|(_, cost)| cost.share.high_pct).reduce(f64::max);
        return match most {
            None => format!("{cost} No function that it changes ran, so none pays."),
            Some(most) => format!(
                "{cost} No function clearly pays: the time of each that it changes grew by at most {} points. To tell smaller costs, raise --seconds.",
                rounded(most)
            ),
        };
    };
    let place =
        if first.origin.file.is_some() { format!(" ({})", first.origin) } else { String::new() };
    let pays = format!(
        "pays {}; the profile gave it {}.",
        first.share.pct().describe(" points"),
        first.changes.join(" and ")
    );
    match payers.len() {
        1 => format!("{cost} {name}{place} {pays} No other function clearly pays."),
        count => {
            let sum = rounded(payers.iter().map(|(_, cost)| cost.share.overhead_pct).sum());
            format!(
                "{cost} {} clearly pay, {sum} points in all. The most expensive, {name}{place}, {pays}",
                counted(count as u64, "function")
            )
        }
    }
}

/// A warning about the functions that pay far more than a canary could cost in so few calls.
pub fn too_seldom_called(functions: &[FunctionCost]) -> Option<String> {
    let names: Vec<_> = functions
        .iter()
        .filter(|function| costs_more_than_its_canary(function))
        .map(|function| function.name.clone())
        .collect();
    (!names.is_empty()).then(|| {
        format!("The canary in {} is checked too seldom to cost what was measured there. That time comes from callees, whose work overlaps with their caller's, or from code that moved within the function.", listed(names))
    })
}

fn costs_more_than_its_canary(function: &FunctionCost) -> bool {
    /// A canary usually takes under a nanosecond. Even with cache misses it takes less than this.
    const MOST_NS_A_CALL: f64 = 200.0;
    let Some(cost) = &function.measured else { return false };
    cost.pays
        && cost.added == Signs { canary: true, ..Signs::default() }
        && cost.inlined_on_one_side.is_empty()
        && function.ns_per_call.is_some_and(|ns| ns.value > MOST_NS_A_CALL)
}
