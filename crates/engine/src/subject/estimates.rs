//! Gives measured variants the estimates with which they are first stored.

use analysis::estimate::correct_for_turns;
use analysis::verdict;
use model::sweep::Sweep;
use model::sweep::runs::ProgramDetails;
use model::sweep::variant::Variant;
use std::collections::HashMap;
use store::NewVariant;

/// Each variant's baseline must be among them. A program has `details` for each variant, and a
/// generator none. Verdicts are provisional until the whole curve is known.
pub fn with_estimates(
    sweep: &Sweep,
    measured: Vec<Variant>,
    details: Vec<ProgramDetails>,
) -> Vec<NewVariant> {
    let places = measured.iter().map(|variant| (variant.point, variant.build));
    let by_place: HashMap<_, _> = places.zip(0..).collect();
    let mut compared = Vec::new();
    for (index, variant) in measured.iter().enumerate() {
        let build = &sweep.builds[variant.build];
        let other: usize = by_place[&(variant.point, build.baseline)];
        let baseline = &measured[other];
        let mut estimate = verdict::assess(variant, baseline.samples(), build.role);
        if let Some(own) = details.get(index) {
            correct_for_turns(&mut estimate, own.lengthenings(&details[other]));
        }
        compared.push((baseline.frame.and_then(|frame| frame.bytes), estimate));
    }
    let mut details = details.into_iter();
    let mut variants: Vec<NewVariant> = measured
        .into_iter()
        .zip(compared)
        .map(|(variant, (baseline_frame, estimate))| NewVariant {
            number: sweep.variant_number(variant.point, variant.build),
            variant,
            baseline_frame,
            estimate,
            details: details.next(),
        })
        .collect();
    variants.sort_by_key(|variant| variant.number);
    for curve in variants
        .chunk_by_mut(|a, b| a.number / sweep.curve_points() == b.number / sweep.curve_points())
    {
        verdict::judge(
            curve.iter_mut().map(|variant| &mut variant.estimate),
            sweep.spec.margin_pct,
        );
    }
    variants
}
