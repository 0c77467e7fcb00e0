//! Shares a profile's cost among a program's functions, from where their samples fell.

mod conclusion;

pub use conclusion::{conclusion, too_seldom_called};

use crate::stats::{Uncertainty, mean, variance};
use model::jobs::attribution::{
    ComparedFunction, FrameClass, FunctionCost, MeasuredCost, Place, Sampled, Sampling, Times,
    Unplaced,
};
use model::sweep::row::Interval;
use model::units::{Bytes, listed};
use std::collections::{BTreeMap, BTreeSet};

const LITTLE: &str = "start-up and other code";
/// A library or another program is named if it takes so much of the time.
const NAMED_PCT: f64 = 1.0;
const SAME_CODE: &str = "unchanged functions";

/// The parts of one benchmark's overhead, which add up to `total`.
pub struct Shares {
    /// By the function's index, for those that ran and that the profile changes. The dearest come first.
    pub functions: Vec<(usize, FunctionShare)>,
    pub unplaced: Vec<Unplaced>,
    pub total: Interval,
}

#[derive(Clone, Copy)]
pub struct FunctionShare {
    /// It holds for all functions at once.
    pub pct: Interval,
    pub baseline_pct: f64,
}

/// What the protected build adds in some places, in points of the baseline's whole time.
struct Difference {
    pct: f64,
    uncertainty: Uncertainty,
    baseline_pct: f64,
}

impl Difference {
    fn of(passes: &[[Times; 2]], is_in: impl Fn(&Place) -> bool) -> Self {
        let in_all = |times: &Times| {
            times.ns.iter().filter(|(place, _)| is_in(place)).map(|(_, ns)| ns).sum::<f64>()
        };
        let in_a_run = |times: &Times| in_all(times) / times.runs as f64;
        let whole = |times: &Times| times.ns.values().sum::<f64>() / times.runs as f64;
        let baseline = mean(passes.iter().map(|[baseline, _]| whole(baseline)));
        let added = |[before, after]: &[Times; 2]| 100.0 * (in_a_run(after) - in_a_run(before));
        let pct = mean(passes.iter().map(added)) / baseline;
        let residuals: Vec<_> =
            passes.iter().map(|pass| (added(pass) - pct * whole(&pass[0])) / baseline).collect();
        // A few samples can agree between passes by chance, so no error is less than that of counting them.
        let sides = || passes.iter().flatten();
        let all_ns: f64 = sides().flat_map(|times| times.ns.values()).sum();
        let sample_ns = all_ns / sides().map(|times| times.samples as f64).sum::<f64>();
        let share = sides().map(in_all).sum::<f64>() / all_ns;
        let counting =
            200.0 * (share * (1.0 - share) * all_ns / sample_ns + 1.0).sqrt() * sample_ns / all_ns;
        let error = (variance(&residuals) / passes.len() as f64).sqrt().max(counting);
        Self {
            pct,
            uncertainty: Uncertainty { error, freedom: (passes.len() - 1) as f64 },
            baseline_pct: 100.0 * mean(passes.iter().map(|[baseline, _]| in_a_run(baseline)))
                / baseline,
        }
    }

    fn interval(&self) -> Interval {
        self.uncertainty.around(self.pct)
    }
}

pub fn shares(functions: &[ComparedFunction], sampled: &Sampled) -> Shares {
    let passes = &sampled.passes;
    let seen: BTreeSet<_> = passes.iter().flatten().flat_map(|times| times.ns.keys()).collect();
    let has_run = |index: usize| {
        seen.contains(&Place::Function(index))
            || sampled.calls.as_ref().is_some_and(|calls| calls[index] > 0)
    };
    let changed: Vec<_> = (0..functions.len())
        .filter(|&index| functions[index].is_changed && has_run(index))
        .collect();
    let share = |&index: &usize| {
        let Difference { pct, uncertainty, baseline_pct } =
            Difference::of(passes, |place| *place == Place::Function(index));
        (index, FunctionShare { pct: uncertainty.around_one_of(pct, changed.len()), baseline_pct })
    };
    let mut each: Vec<_> = changed.iter().map(share).collect();
    each.sort_by(|(_, a), (_, b)| b.pct.value.total_cmp(&a.pct.value));
    let is_large = |place: &&Place| {
        let own = Difference::of(passes, |other| other == *place);
        own.baseline_pct + own.pct.max(0.0) >= NAMED_PCT
    };
    let large: BTreeSet<_> = seen
        .iter()
        .copied()
        .filter(|place| matches!(place, Place::Elsewhere(_)))
        .filter(is_large)
        .collect();
    let part_of = |place: &Place| match place {
        Place::Function(index) => (!functions[*index].is_changed).then(|| SAME_CODE.to_owned()),
        Place::Elsewhere(name) => {
            Some(if large.contains(&place) { name } else { LITTLE }.to_owned())
        }
    };
    let part = |name: String| {
        let share = Difference::of(passes, |place| part_of(place).as_ref() == Some(&name))
            .interval()
            .into();
        Unplaced { name, share }
    };
    let mut unplaced: Vec<_> = seen
        .iter()
        .filter_map(|place| part_of(place))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(part)
        .collect();
    unplaced.sort_by(|a, b| b.share.overhead_pct.abs().total_cmp(&a.share.overhead_pct.abs()));
    Shares { functions: each, unplaced, total: Difference::of(passes, |_| true).interval() }
}

/// `run_ns` is the time of an undisturbed run of the baseline.
pub fn function_cost(
    function: &ComparedFunction,
    share: FunctionShare,
    calls: Option<u64>,
    run_ns: f64,
) -> FunctionCost {
    let ns = share.pct.times(run_ns / 100.0);
    let mut changes = function.added.describe();
    if !function.inlined_on_one_side.is_empty() {
        changes.push(format!("other inlining of {}", listed(function.inlined_on_one_side.clone())));
    }
    if changes.is_empty() {
        changes.push("other instructions".to_owned());
    }
    FunctionCost {
        name: function.name.clone(),
        calls,
        frame_bytes: function.frame_bytes,
        canary: function.signs.canary,
        probes: function.frame_bytes.map(|_| function.signs.probes as u32),
        ns_per_call: calls.filter(|calls| *calls > 0).map(|calls| ns.times(1.0 / calls as f64)),
        ns,
        measured: Some(MeasuredCost {
            origin: function.origin.clone(),
            binary: function.binary.clone(),
            share: share.pct.into(),
            pays: share.pct.low > 0.0,
            baseline_pct: share.baseline_pct,
            added: function.added,
            changes,
            inlined_on_one_side: function.inlined_on_one_side.clone(),
            listings: None,
        }),
    }
}

pub fn sampling(sampled: &Sampled) -> Sampling {
    let of_baseline =
        |count: fn(&Times) -> u64| sampled.passes.iter().map(|[baseline, _]| count(baseline)).sum();
    Sampling {
        passes: sampled.passes.len() as u64,
        runs: of_baseline(|times| times.runs),
        samples: of_baseline(|times| times.samples),
    }
}

pub fn classes(functions: &[ComparedFunction], calls: Option<&[u64]>) -> Vec<FrameClass> {
    let mut classes = BTreeMap::new();
    for (index, function) in functions.iter().enumerate() {
        let Some(frame) = function.frame_bytes else { continue };
        let frame_bytes = Bytes(1 << frame.0.max(1).ilog2());
        let class = classes.entry(frame_bytes).or_insert(FrameClass {
            frame_bytes,
            functions: 0,
            calls: 0,
            paying_calls: 0,
        });
        let calls = calls.map_or(0, |calls| calls[index]);
        class.functions += 1;
        class.calls += calls;
        class.paying_calls += if function.is_changed { calls } else { 0 };
    }
    classes.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sixty functions and libc share a run evenly, and all but the last function are changed.
    fn simulated(seed: u64, planted_pct: f64) -> Shares {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let functions: Vec<_> = (0..60)
            .map(|index| ComparedFunction { is_changed: index < 59, ..Default::default() })
            .collect();
        let mut side = |extra: usize| {
            let mut times = Times { runs: 1, samples: 2000 + extra as u64, ..Times::default() };
            let drawn = (0..2000).map(|_| rng.usize(..61)).chain(std::iter::repeat_n(7, extra));
            for index in drawn {
                let place = if index < 60 {
                    Place::Function(index)
                } else {
                    Place::Elsewhere("libc".to_owned())
                };
                *times.ns.entry(place).or_default() += 1e5;
            }
            times
        };
        let passes = (0..24).map(|_| [side(0), side((20.0 * planted_pct) as usize)]).collect();
        shares(&functions, &Sampled { passes, calls: None })
    }

    #[test]
    fn a_planted_cost_comes_first_and_the_parts_add_up() {
        let found = simulated(1, 2.0);
        let (index, first) = found.functions[0];
        assert!(index == 7 && first.pct.low > 1.0 && first.pct.holds(2.0));
        assert_eq!(
            found.unplaced.iter().map(|part| &*part.name).collect::<BTreeSet<_>>(),
            [SAME_CODE, "libc"].into()
        );
        let parts = found
            .functions
            .iter()
            .map(|(_, share)| share.pct.value)
            .chain(found.unplaced.iter().map(|part| part.share.overhead_pct));
        assert!((parts.sum::<f64>() - 2.0).abs() < 1e-9 && (found.total.value - 2.0).abs() < 1e-9);
    }

    #[test]
    fn noise_alone_hardly_ever_names_a_function() {
        let names_one = |seed: &u64| {
            simulated(*seed, 0.0).functions.iter().any(|(_, share)| share.pct.low > 0.0)
        };
        assert!((0..40).filter(names_one).count() <= 2);
    }
}
