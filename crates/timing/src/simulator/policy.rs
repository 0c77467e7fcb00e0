//! Each rule of the policy does what it is there for.

use crate::simulator::coverage::Tally;
use crate::simulator::host::{Faults, NOISY, QUIET};
use crate::simulator::sweep::Case;
use analysis::estimate::estimate;
use analysis::stats::{mean, median};
use model::seed::Seed;
use model::sweep::row::Timing;

const FORCED: &str = "timing = 'lockstep'";

#[test]
fn without_phases_short_runs_are_biased_and_with_them_they_are_not() {
    for (faults, run_ms) in [(QUIET, 2.0), (QUIET, 6.0), (NOISY, 2.0), (NOISY, 6.0)] {
        let case = Case { benchmark: FORCED, rounds: 1000.0, ..Case::new(faults, run_ms, &[3.0]) };
        let before = Tally::of(&Case { ignores_phases: true, ..case.clone() }, 60);
        let now = Tally::of(&case, 60);
        println!("{} {run_ms}: {before:?}; {now:?}", faults.name);
        assert!(before.bias() > 0.5 && before.bias() > 3.0 * now.bias().abs(), "{before:?}");
        // On a quiet host the allowance is wide enough for the bias at 6 ms.
        if (faults.name, run_ms) != (QUIET.name, 6.0) {
            assert!(before.coverage_pct() < 85.0, "{before:?}");
        }
        assert!(now.bias().abs() < 1.0 / 3.0 && now.coverage_pct() > 90.0, "{now:?}");
    }
}

#[test]
fn an_interval_holds_whether_turns_dilute_a_cost_fully_or_not_at_all() {
    for faults in [QUIET, NOISY] {
        for dilution in [0.0, 1.0] {
            let case =
                Case { dilution: Some(dilution), ..Case::new(faults, 20.0, &[3.0, 10.0, 40.0]) };
            let tally = Tally::of(&case, 500);
            println!("{} {dilution}: {tally:?}", faults.name);
            assert!(tally.coverage_pct() >= 93.0, "{tally:?}");
        }
    }
}

#[test]
fn a_large_cost_rests_on_rounds_alone_while_small_ones_beside_it_rest_on_turns() {
    let case = Case::new(NOISY, 20.0, &[0.0, 1.0, 1.0, 1.0, 200.0]);
    for seed in 0..20 {
        let timings: Vec<_> = case.measure(Seed(seed)).rows.iter().map(|row| row.timing).collect();
        assert_eq!(timings[3..], [Timing::Lockstep, Timing::Sequential]);
    }
}

#[test]
fn the_two_ways_together_are_never_much_wider_than_the_better_of_the_two() {
    for faults in [QUIET, NOISY] {
        for (run_ms, cost) in [(2.0, 1.0), (20.0, 1.0), (20.0, 10.0), (20.0, 200.0)] {
            let case = Case { rounds: 1000.0, ..Case::new(faults, run_ms, &[cost]) };
            let [chosen, lockstep, sequential] = ["", FORCED, "timing = 'sequential'"]
                .map(|benchmark| Tally::of(&Case { benchmark, ..case.clone() }, 20).half_width());
            println!("{} {run_ms} {cost}: {chosen:.2} {lockstep:.2} {sequential:.2}", faults.name);
            assert!(chosen < 1.2 * lockstep.min(sequential));
        }
    }
}

#[test]
fn turns_grow_for_a_program_that_loses_much_to_each() {
    let turn_ms = [10e3, 200e3].map(|switch_ns| {
        let case = Case { switch_ns, benchmark: FORCED, ..Case::new(QUIET, 17.0, &[1.0]) };
        case.measure(Seed(1)).survey.choices.raw[0].turns.unwrap().ns / 1e6
    });
    assert!(turn_ms[0] == 0.5 && turn_ms[1] > 2.0, "{turn_ms:?}");
}

#[test]
fn a_round_in_which_the_host_was_seen_to_stall_does_not_widen_the_interval() {
    let widths = [0.0, 3.0].map(|stalls_per_second| {
        let case = Case::new(Faults { stalls_per_second, ..QUIET }, 2.0, &[1.0]);
        Tally::of(&Case { benchmark: FORCED, ..case }, 40).half_width()
    });
    assert!(widths[1] < 1.5 * widths[0], "{widths:?}");
}

#[test]
fn the_passes_take_the_time_that_was_given() {
    for costs in [&[1.0][..], &[200.0], &[1.0, 200.0]] {
        let case = Case { rounds: 1000.0, ..Case::new(QUIET, 20.0, costs) };
        let used = mean((0..10).map(|seed| case.measure(Seed(seed)).time_used));
        assert!((0.9..1.1).contains(&used), "{costs:?}: {used}");
    }
}

#[test]
fn a_precision_is_reached_and_its_intervals_still_hold() {
    let case =
        Case { spec: "precision_pct = 0.3", rounds: 5000.0, ..Case::new(NOISY, 6.0, &[1.0]) };
    let tally = Tally::of(&case, 300);
    println!("{tally:?}");
    assert!(tally.half_width() < 0.33 && tally.coverage_pct() >= 92.0, "{tally:?}");
    let large = Case { costs_pct: vec![200.0], spec: "precision_pct = 0.5", ..case.clone() };
    let width = Tally::of(&large, 40).half_width() / 3.0;
    // Student's factor for the pilot's eight passes is a fifth larger than that for all of them.
    assert!((0.35..0.55).contains(&width), "{width}");
    let used = median((0..20).map(|seed| case.measure(Seed(seed)).time_used)).unwrap();
    assert!(used < 0.5, "{used}");
}

#[test]
fn a_sound_sweep_is_rarely_doubted() {
    let case = Case::new(NOISY, 20.0, &[0.0, 3.0, 10.0]);
    let doubted = (0..200).filter(|&seed| !case.measure(Seed(seed)).doubts.is_empty()).count();
    assert!(doubted <= 4, "{doubted}");
}

#[test]
fn short_runs_in_passes_of_one_round_hold_the_truth_too() {
    let case = Case { rounds: 300.0, has_short_passes: true, ..Case::new(NOISY, 6.0, &[1.0]) };
    let tally = Tally::of(&case, 2400);
    println!("{tally:?}");
    assert!(tally.coverage_pct() >= 93.0 && tally.bias().abs() < 1.0 / 3.0, "{tally:?}");
}

#[test]
fn a_rival_that_cannot_take_turns_has_no_figure_until_it_has_run_alone() {
    for (cores, seed) in [1, 2].into_iter().flat_map(|cores| (0..10).map(move |seed| (cores, seed)))
    {
        let short = Case { rounds: 2.0, cores, ..Case::new(QUIET, 20.0, &[0.0, 1.0, 50.0]) };
        let measured = Case { has_launcher: true, ..short }.measure(Seed(seed));
        let pct = measured.rows[2].pct;
        assert!((pct.value - 50.0).abs() < 15.0 && pct.half_width().is_finite(), "{pct:?}");
        let early = crate::variants(&measured.sweep, &measured.survey, &measured.chunks[..1]);
        let found = estimate(early[3].0.samples(), early[0].0.samples());
        assert!(found.ns.is_none() && found.overhead.is_none(), "{found:?}");
    }
}

#[test]
fn no_round_is_played_twice_however_long_its_runs_are() {
    let measured = Case { rounds: 8.0, ..Case::new(NOISY, 1000.0, &[0.0, 1.0]) }.measure(Seed(1));
    let runs = measured.chunks.iter().map(|pass| pass[0].shared().count() + pass[0].alone.len());
    assert_eq!(runs.sum::<usize>(), measured.chunks.len());
    assert!((0.8..1.2).contains(&measured.time_used), "{}", measured.time_used);
}

#[test]
fn a_large_cost_runs_alone_from_the_second_pass_on() {
    let measured = Case::new(QUIET, 6.0, &[200.0]).measure(Seed(1));
    let alone: Vec<usize> = measured.chunks.iter().map(|pass| pass[1].alone.len()).collect();
    assert_eq!(alone[..3], [4, 18, 19]);
}

#[test]
fn a_control_makes_the_other_intervals_narrower() {
    let [with, without] = [0.0, 1e-9].map(|first| {
        let case = Case::new(QUIET, 2.0, &[first, 1.0]);
        mean((0..100).map(|seed| case.measure(Seed(seed)).rows[1].pct.half_width()))
    });
    // The variance falls from two runs' to one and a half.
    assert!((0.82..0.92).contains(&(with / without)), "{with} and {without}");
}
