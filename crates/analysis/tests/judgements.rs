//! The outcomes of a study and the cause in an explanation, from figures that are given.

use coalmine_analysis::{explain, study};
use model::jobs::explain::{Cause, Evidence};
use model::jobs::study::{Arm, Level, Outcome};
use model::sweep::row::Interval;
use model::sweep::variant::Samples;

fn level(pct: f64, half_width: f64) -> Level {
    let label = pct.to_string();
    Level { label, params: Default::default(), pct: Interval::around(pct, half_width), passes: 64 }
}

fn arm(overheads: &[f64], half_width: f64) -> Arm {
    Arm {
        name: "gcc".into(),
        levels: overheads.iter().map(|&pct| level(pct, half_width)).collect(),
    }
}

fn outcome(arms: &[Arm]) -> Outcome {
    study::judge(arms).outcome
}

#[test]
fn a_factor_is_supported_only_when_it_switches_a_speed_up_on_and_off() {
    assert_eq!(outcome(&[arm(&[2.0, -5.0], 0.3)]), Outcome::Supported);
    assert_eq!(outcome(&[arm(&[2.0, 9.0], 0.3)]), Outcome::NotSupported);
    assert_eq!(outcome(&[arm(&[-5.0, -5.1], 0.3)]), Outcome::NotSupported);
    assert_eq!(outcome(&[arm(&[2.0, -5.0], 6.0)]), Outcome::Unclear);
    assert_eq!(outcome(&[arm(&[2.0, 2.0], 0.3), arm(&[2.0, -5.0], 0.3)]), Outcome::Supported);
    assert_eq!(outcome(&[arm(&[2.0, 2.0], 0.3), arm(&[2.0, -5.0], 6.0)]), Outcome::Unclear);
    assert_eq!(outcome(&[arm(&[-4.0, -12.0], 0.3)]), Outcome::NotSupported);
    assert_eq!(outcome(&[]), Outcome::Unclear);
}

fn pair_outcome(overheads: [f64; 4], half_width: f64) -> Outcome {
    study::judge_pair(&[arm(&overheads, half_width)]).outcome
}

#[test]
fn a_pair_interacts_when_its_effects_do_not_add() {
    assert_eq!(pair_outcome([0.0, 3.0, 5.0, 8.0], 0.2), Outcome::NotSupported);
    assert_eq!(pair_outcome([0.0, 3.0, 5.0, 5.0], 0.2), Outcome::Supported);
    assert_eq!(pair_outcome([0.0, 3.0, 5.0, 5.0], 3.0), Outcome::Unclear);
}

fn samples(ns: f32, phase: usize) -> Samples {
    Samples {
        layouts_per_pass: 1,
        pilot_passes: 12,
        ns: (0..12).map(|pass| ns + ((pass + phase) % 3) as f32 * 2.0).collect(),
    }
}

/// The cause for these times, against a baseline that takes 98 ns.
fn cause(protected: f32, placebo: Option<f32>) -> Cause {
    let evidence = Evidence {
        baseline: Default::default(),
        protected: Default::default(),
        placebo: None,
        placebo_note: String::new(),
        counts_note: String::new(),
        layouts: 12,
    };

    let split = explain::split(
        &samples(98.0, 0),
        &samples(protected, 1),
        placebo.map(|ns| samples(ns, 2)).as_ref(),
    )
    .unwrap();
    assert!((split.total.overhead_pct - f64::from(protected - 98.0)).abs() < 1e-9);
    explain::cause(&split, &evidence, 0.5).0
}

#[test]
fn the_placebo_tells_the_check_from_the_rest() {
    assert_eq!(cause(108.0, Some(98.0)), Cause::Check);
    assert_eq!(cause(88.0, Some(87.0)), Cause::Rest);
    assert_eq!(cause(118.0, Some(108.0)), Cause::Both);
    assert_eq!(cause(98.5, Some(98.0)), Cause::Unclear);
    assert_eq!(cause(108.0, None), Cause::Unclear);
}
