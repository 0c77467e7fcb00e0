//! Shares a profile's cost among functions: their calls × what a call costs at their frame size.

use model::jobs::attribution::{CallCost, CountedFunction, FrameClass, FunctionCost};
use model::sweep::row::Interval;
use model::units::{Bytes, counted};
use std::collections::BTreeMap;

fn gained_a_guard(function: &CountedFunction) -> bool {
    let before = function.baseline;
    function.frame.canary && !before.is_some_and(|frame| frame.canary)
        || function.frame.probes.unwrap_or(0) > before.and_then(|frame| frame.probes).unwrap_or(0)
}

/// Where a profile adds canaries or probes, the functions that got them pay. Under any other, those
/// whose size it changed do.
fn paying(functions: &[CountedFunction]) -> impl Fn(&CountedFunction) -> bool {
    let adds_guards = functions.iter().any(gained_a_guard);
    move |function| match adds_guards {
        true => gained_a_guard(function),
        false => {
            function.baseline.is_none_or(|frame| frame.code_bytes != function.frame.code_bytes)
        }
    }
}

/// The curve's x-axis is the baseline's frame.
pub fn frame_bytes(function: &CountedFunction) -> Option<Bytes> {
    function.baseline.unwrap_or(function.frame).bytes
}

/// Between the two nearest points of a curve that is in the order of its frames.
fn toll(curve: &[CallCost], frame: Bytes) -> Interval {
    let above = curve.partition_point(|toll| toll.frame_bytes < frame).min(curve.len() - 1);
    let low = curve[above.saturating_sub(1)];
    let high = curve[above];
    let share = (frame.0.saturating_sub(low.frame_bytes.0) as f64
        / (high.frame_bytes.0 - low.frame_bytes.0).max(1) as f64)
        .min(1.0);
    sum([low.ns.times(1.0 - share), high.ns.times(share)])
}

/// Ends are added to ends, as the points of one curve err together.
pub fn sum(intervals: impl IntoIterator<Item = Interval>) -> Interval {
    intervals.into_iter().fold(Interval::around(0.0, 0.0), |a, b| Interval {
        value: a.value + b.value,
        low: a.low + b.low,
        high: a.high + b.high,
    })
}

/// The dearest first. The curve has at least one point.
pub fn function_costs(functions: &[CountedFunction], curve: &[CallCost]) -> Vec<FunctionCost> {
    let pays = paying(functions);
    let payer = |function: &CountedFunction| {
        let ns_per_call = toll(curve, frame_bytes(function).unwrap_or_default());
        FunctionCost {
            name: function.name.clone(),
            calls: function.calls,
            frame_bytes: frame_bytes(function),
            canary: function.frame.canary,
            probes: function.frame.probes,
            ns_per_call,
            ns: ns_per_call.times(function.calls as f64),
        }
    };
    let mut function_costs: Vec<FunctionCost> = functions
        .iter()
        .filter(|function| function.calls > 0 && pays(function))
        .map(payer)
        .collect();
    function_costs.sort_by(|a, b| b.ns.value.total_cmp(&a.ns.value).then(b.calls.cmp(&a.calls)));
    function_costs
}

pub fn classes(functions: &[CountedFunction]) -> Vec<FrameClass> {
    let pays = paying(functions);
    let mut classes = BTreeMap::new();
    for (function, frame) in
        functions.iter().filter_map(|function| Some((function, frame_bytes(function)?)))
    {
        let frame_bytes = Bytes(1 << frame.0.max(1).ilog2());
        let class = classes.entry(frame_bytes).or_insert(FrameClass {
            frame_bytes,
            functions: 0,
            calls: 0,
            paying_calls: 0,
        });
        class.functions += 1;
        class.calls += function.calls;
        class.paying_calls += if pays(function) { function.calls } else { 0 };
    }
    classes.into_values().collect()
}

pub fn conclusion(
    function_costs: &[FunctionCost],
    predicted: Interval,
    measured: Interval,
) -> String {
    let Some(first) = function_costs.first() else {
        return format!(
            "No function that the profile changes was called, so calls do not explain the measured {}.",
            measured.describe("%")
        );
    };
    let comparison = match () {
        _ if measured.low > predicted.high => "Calls alone do not explain all of it.",
        _ if measured.high < predicted.low => {
            "The program pays less than a bare loop of calls does."
        }
        _ => "The two agree within their intervals.",
    };
    format!(
        "Predicted {}, measured {}. {comparison} It is shared by {}, led by {} with {}.",
        predicted.describe("%"),
        measured.describe("%"),
        counted(function_costs.len() as u64, "function"),
        first.name,
        counted(first.calls, "call")
    )
}
