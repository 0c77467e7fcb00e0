//! The estimator's arithmetic, on samples with a known answer.

use coalmine_analysis::estimate::estimate;
use coalmine_analysis::verdict::judge;
use model::sweep::row::{Estimate, Interval, Overhead, Verdict};
use model::sweep::variant::Samples;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn samples(layouts_per_pass: usize, ns: &[f32]) -> Samples {
    Samples { layouts_per_pass, pilot_passes: 5, ns: ns.to_vec() }
}

fn overhead(protected: &Samples, baseline: &Samples) -> Option<Overhead> {
    estimate(Some(protected), Some(baseline)).overhead
}

#[test]
fn the_interval_is_students_over_the_passes() {
    // Differences of 1 to 5 have a mean of 3 and a standard error of √0.5; t(4) is 2.7764.
    let found =
        overhead(&samples(1, &[11.0, 12.0, 13.0, 14.0, 15.0]), &samples(1, &[10.0; 5])).unwrap();
    assert_eq!((found.ns.value, found.pct.value), (3.0, 30.0));
    assert!(
        (found.ns.half_width() - 1.9632).abs() < 1e-3 && (found.p_value - 0.01324).abs() < 1e-4
    );
}

#[test]
fn code_that_runs_at_two_speeds_costs_their_arithmetic_mean() {
    let found = overhead(&samples(2, &[5.0, 20.0].repeat(5)), &samples(2, &[10.0; 10])).unwrap();
    assert_eq!(found.pct.value, 25.0);
}

#[test]
fn odd_samples_give_a_finite_answer_or_none() {
    let found =
        overhead(&samples(1, &[10.0, 10.0, 10.0, 10.0, 1.0]), &samples(1, &[10.0; 5])).unwrap();
    assert!(found.pct.value == -18.0 && found.pct.holds(0.0));
    let equal = overhead(&samples(1, &[10.0; 5]), &samples(1, &[10.0; 5])).unwrap();
    // No interval is narrower than the harness's own error of 0.025%, times t(4).
    assert!(
        (equal.pct.value, equal.p_value) == (0.0, 1.0) && (equal.pct.high - 0.0694).abs() < 1e-4
    );
    assert!(overhead(&samples(1, &[11.0; 5]), &samples(1, &[10.0; 5])).unwrap().p_value < 1e-9);
    assert_eq!(overhead(&samples(1, &[10.0]), &samples(1, &[9.0])), None);
    assert_eq!(overhead(&samples(1, &[1.0; 5]), &samples(1, &[0.0; 5])), None);
    assert_eq!(estimate(Some(&samples(1, &[])), None), Estimate::default());
}

fn point(value: f64, half_width: f64, p_value: f64) -> Estimate {
    let pct = Interval::around(value, half_width);
    Estimate { overhead: Some(Overhead { ns: pct, pct, p_value }), ..Estimate::default() }
}

fn verdicts(curve: &[Estimate]) -> Vec<Verdict> {
    curve.iter().map(|point| point.verdict.unwrap()).collect()
}

#[test]
fn a_lone_small_p_value_among_many_is_no_discovery() {
    let mut curve = vec![point(3.0, 2.0, 0.01), point(-9.0, 1.0, 1e-6), point(0.2, 0.1, 1e-6)];
    judge(&mut curve, 0.5);

    assert_eq!(verdicts(&curve), [Verdict::Slower, Verdict::Faster, Verdict::Negligible]);
    curve.extend([point(0.0, 2.0, 0.5); 100]);
    judge(&mut curve, 0.5);
    assert_eq!(verdicts(&curve[..3]), [Verdict::Unclear, Verdict::Faster, Verdict::Negligible]);
}

fn halved(ns: &[f32]) -> Samples {
    let ns: Vec<_> = ns.iter().map(|ns| ns / 2.0).collect();
    samples(2, &ns)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn swapping_the_sides_negates_the_difference_and_a_faster_clock_changes_no_ratio(
        pairs in prop::collection::vec((0.5..1e6f32, 0.5..1e6f32), 4..60),
    ) {
        let (protected, baseline): (Vec<f32>, Vec<f32>) = pairs.into_iter().unzip();
        let found = overhead(&samples(2, &protected), &samples(2, &baseline)).unwrap();
        prop_assert!(found.pct.holds(found.pct.value) && found.pct.low >= -100.0 && (0.0..=1.0).contains(&found.p_value));
        let swapped = overhead(&samples(2, &baseline), &samples(2, &protected)).unwrap();
        prop_assert_eq!(swapped.ns.value, -found.ns.value);
        prop_assert_eq!(overhead(&halved(&protected), &halved(&baseline)).unwrap().pct, found.pct);
    }
}

#[test]
fn no_interval_reaches_below_minus_100_percent() {
    let protected = Samples { pilot_passes: 4, ..samples(1, &[1.0, 90.0, 2.0, 3.0]) };
    let baseline = Samples { pilot_passes: 4, ..samples(1, &[80.0, 2.0, 3.0, 70.0]) };
    let pct = estimate(Some(&protected), Some(&baseline)).overhead.unwrap().pct;
    assert!(pct.low == -100.0 && pct.high > 100.0, "{pct:?}");
}
