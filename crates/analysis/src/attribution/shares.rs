//! Divides a profile's cost among a program's functions, by where the samples fell.

use crate::stats::{Uncertainty, mean, variance};
use model::jobs::attribution::{
    ComparedFunction, FrameClass, FunctionCost, MeasuredCost, Place, Sampled, Sampling, Times,
    Unplaced,
};
use model::sweep::row::Interval;
use model::units::{Bytes, listed};
use std::collections::{BTreeMap, BTreeSet};

const OTHER_CODE: &str = "start-up and other code";
/// A library or another program is named if it takes at least this share of the time.
const NAMED_PCT: f64 = 1.0;
const SAME_CODE: &str = "unchanged functions";

/// The parts of one benchmark's overhead, which add up to `total`.
pub struct Shares {
    /// The index and the share of each function that ran and that the profile changes. The most
    /// expensive comes first.
    pub functions: Vec<(usize, FunctionShare)>,
    pub unplaced: Vec<Unplaced>,
    pub total: Interval,
}

#[derive(Clone, Copy)]
pub struct FunctionShare {
    /// The interval is widened, so that the 95% applies to all functions together.
    pub pct: Interval,
    pub baseline_pct: f64,
}

/// What the protected build adds in some places, as a percentage of the baseline's whole time.
struct Difference {
    pct: f64,
    uncertainty: Uncertainty,
    baseline_pct: f64,
}

impl Difference {
    fn of(passes: &[[Times; 2]], is_in: impl Fn(&Place) -> bool) -> Self {
        let baseline_ns = mean(passes.iter().map(|[baseline, _]| run_ns(baseline)));
        let mut before = Vec::new();
        let mut added = Vec::new();
        for [baseline, protected] in passes {
            let before_ns = ns_in(baseline, &is_in) / baseline.runs as f64;
            let after_ns = ns_in(protected, &is_in) / protected.runs as f64;
            before.push(before_ns);
            added.push(100.0 * (after_ns - before_ns));
        }
        let pct = mean(added.iter().copied()) / baseline_ns;
        let mut residuals = Vec::new();
        for (added, [baseline, _]) in added.iter().zip(passes) {
            residuals.push((added - pct * run_ns(baseline)) / baseline_ns);
        }
        // With few samples, the passes can agree by chance. So their spread is not trusted alone.
        let spread_error = (variance(&residuals) / passes.len() as f64).sqrt();
        let error = spread_error.max(counting_error(passes, is_in));
        Self {
            pct,
            uncertainty: Uncertainty { error, freedom: (passes.len() - 1) as f64 },
            baseline_pct: 100.0 * mean(before) / baseline_ns,
        }
    }

    fn interval(&self) -> Interval {
        self.uncertainty.around(self.pct)
    }
}

/// The mean time of one run.
pub(crate) fn run_ns(times: &Times) -> f64 {
    times.ns.values().sum::<f64>() / times.runs as f64
}

/// The time that all the runs spent in some places.
fn ns_in(times: &Times, is_in: impl Fn(&Place) -> bool) -> f64 {
    times.ns.iter().filter(|(place, _)| is_in(place)).map(|(_, ns)| ns).sum()
}

/// The standard error, in percent, that comes from having only so many samples.
fn counting_error(passes: &[[Times; 2]], is_in: impl Fn(&Place) -> bool) -> f64 {
    let all = passes.as_flattened();
    let all_ns: f64 = all.iter().flat_map(|times| times.ns.values()).sum();
    let sample_ns = all_ns / all.iter().map(|times| times.samples as f64).sum::<f64>();
    let share = all.iter().map(|times| ns_in(times, &is_in)).sum::<f64>() / all_ns;
    200.0 * (share * (1.0 - share) * all_ns / sample_ns + 1.0).sqrt() * sample_ns / all_ns
}

pub fn shares(functions: &[ComparedFunction], sampled: &Sampled) -> Shares {
    let passes = &sampled.passes;
    let seen: BTreeSet<_> = passes.iter().flatten().flat_map(|times| times.ns.keys()).collect();
    let mut changed = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        let was_called = sampled.calls.as_ref().is_some_and(|calls| calls[index] > 0);
        if function.is_changed && (was_called || seen.contains(&Place::Function(index))) {
            changed.push(index);
        }
    }
    let mut each = Vec::new();
    for &index in &changed {
        let Difference { pct, uncertainty, baseline_pct } =
            Difference::of(passes, |place| *place == Place::Function(index));
        let pct = uncertainty.around_one_of(pct, changed.len());
        each.push((index, FunctionShare { pct, baseline_pct }));
    }
    each.sort_by(|(_, a), (_, b)| b.pct.value.total_cmp(&a.pct.value));
    Shares {
        functions: each,
        unplaced: unplaced(functions, passes, &seen),
        total: Difference::of(passes, |_| true).interval(),
    }
}

/// The parts of the overhead that are outside the changed functions, the largest first.
fn unplaced(
    functions: &[ComparedFunction],
    passes: &[[Times; 2]],
    seen: &BTreeSet<&Place>,
) -> Vec<Unplaced> {
    let mut places_by_name = BTreeMap::<&str, BTreeSet<&Place>>::new();
    for &place in seen {
        let name = match place {
            Place::Function(index) if functions[*index].is_changed => continue,
            Place::Function(_) => SAME_CODE,
            Place::Elsewhere(name) if is_worth_naming(passes, place) => name,
            Place::Elsewhere(_) => OTHER_CODE,
        };
        places_by_name.entry(name).or_default().insert(place);
    }
    let mut parts = Vec::new();
    for (name, places) in places_by_name {
        let share = Difference::of(passes, |place| places.contains(place)).interval();
        parts.push(Unplaced { name: name.to_owned(), share: share.into() });
    }
    parts.sort_by(|a, b| b.share.overhead_pct.abs().total_cmp(&a.share.overhead_pct.abs()));
    parts
}

fn is_worth_naming(passes: &[[Times; 2]], place: &Place) -> bool {
    let difference = Difference::of(passes, |other| other == place);
    difference.baseline_pct + difference.pct.max(0.0) >= NAMED_PCT
}

/// `run_ns` is the time of a run of the baseline without sampling.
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
    Sampling {
        passes: sampled.passes.len() as u64,
        runs: sampled.passes.iter().map(|[baseline, _]| baseline.runs).sum(),
        samples: sampled.passes.iter().map(|[baseline, _]| baseline.samples).sum(),
    }
}

/// Counts the functions and their calls by frame size, in powers of two.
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

    /// A run that sixty functions and libc share evenly, with `extra` more samples in function 7.
    fn random_run(rng: &mut fastrand::Rng, extra: usize) -> Times {
        let mut times = Times { runs: 1, samples: 2000 + extra as u64, ..Times::default() };
        for index in (0..2000).map(|_| rng.usize(..61)).chain(std::iter::repeat_n(7, extra)) {
            let place = if index < 60 {
                Place::Function(index)
            } else {
                Place::Elsewhere("libc".to_owned())
            };
            *times.ns.entry(place).or_default() += 1e5;
        }
        times
    }

    /// The profile changes all functions but the last.
    fn simulated(seed: u64, planted_pct: f64) -> Shares {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let functions: Vec<_> = (0..60)
            .map(|index| ComparedFunction { is_changed: index < 59, ..Default::default() })
            .collect();
        let extra = (20.0 * planted_pct) as usize;
        let passes = (0..24).map(|_| [random_run(rng, 0), random_run(rng, extra)]).collect();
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
        let false_alarms = (0..40)
            .map(|seed| simulated(seed, 0.0))
            .filter(|found| found.functions.iter().any(|(_, share)| share.pct.low > 0.0));
        assert!(false_alarms.count() <= 2);
    }
}
