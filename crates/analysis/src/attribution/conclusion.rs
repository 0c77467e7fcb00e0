//! Says which functions pay, and where that should be read with care.

use crate::attribution::Shares;
use model::jobs::attribution::{FunctionCost, MeasuredCost, Unplaced};
use model::jobs::signs::Signs;
use model::sweep::row::Interval;
use model::units::{counted, listed, rounded};

pub fn conclusion(profile: &str, functions: &[FunctionCost], shares: &Shares) -> String {
    let is_large = |part: &&Unplaced| {
        part.share.low_pct > 0.0
            && part.share.overhead_pct > shares.total.value / 3.0
            && shares.total.low > 0.0
    };
    let elsewhere = shares.unplaced.iter().find(is_large).map(|part| {
        format!(
            " Much of the cost, {}, shows in {}, and cannot be traced to its cause.",
            part.share.pct().describe(" points"),
            part.name
        )
    });
    about_functions(profile, functions, shares.total) + &elsewhere.unwrap_or_default()
}

fn about_functions(profile: &str, functions: &[FunctionCost], total: Interval) -> String {
    let measured = || {
        functions.iter().filter_map(|function| Some((&function.name, function.measured.as_ref()?)))
    };
    let payers: Vec<_> = measured().filter(|(_, cost)| cost.pays).collect();
    let cost =
        format!("In the sampled runs, {profile} changed the CPU time by {}.", total.describe("%"));
    let Some((name, first)) = payers.first() else {
        let most = measured().map(|(_, cost)| cost.share.high_pct).reduce(f64::max);
        return match most {
            None => format!("{cost} No function that it changes ran, so none pays."),
            Some(most) => format!(
                "{cost} No function clearly pays: the time of each that it changes grew by at most {} points. To tell smaller costs, raise --seconds.",
                rounded(most)
            ),
        };
    };
    let place =
        first.origin.file.as_ref().map(|_| format!(" ({})", first.origin)).unwrap_or_default();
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
                "{cost} {} clearly pay, {sum} points in all. The dearest, {name}{place}, {pays}",
                counted(count as u64, "function")
            )
        }
    }
}

/// A warning of the functions that pay far more than their protections could cost at so few calls.
pub fn too_seldom_called(functions: &[FunctionCost]) -> Option<String> {
    /// A canary takes under a nanosecond, and not this long even when it misses the caches.
    const MOST_NS_A_CALL: f64 = 200.0;
    let is_odd = |function: &&FunctionCost| {
        let has_only_a_canary = |cost: &MeasuredCost| {
            cost.pays
                && cost.added == Signs { canary: true, ..Signs::default() }
                && cost.inlined_on_one_side.is_empty()
        };
        function.measured.as_ref().is_some_and(has_only_a_canary)
            && function.ns_per_call.is_some_and(|ns| ns.value > MOST_NS_A_CALL)
    };
    let names: Vec<_> =
        functions.iter().filter(is_odd).map(|function| function.name.clone()).collect();
    (!names.is_empty()).then(|| {
        format!("The canary in {} is checked too seldom to cost what was measured there. That time comes from callees, whose work overlaps with their caller's, or from code that moved within the function.", listed(names))
    })
}
