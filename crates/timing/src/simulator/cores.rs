//! Passes that run side by side, long runs, and clocks that run on.

use crate::simulator::coverage::Tally;
use crate::simulator::host::{Faults, NOISY, QUIET};
use crate::simulator::sweep::Case;
use analysis::stats::mean;
use model::seed::Seed;
use model::sweep::row::Timing;

#[track_caller]
fn assert_holds(case: &Case, sweeps: u64) -> Tally {
    let tally = Tally::of(case, sweeps);
    println!("{} cores, {} rounds: {tally:?}", case.cores, case.rounds);
    assert!(tally.coverage_pct() >= 92.0 && tally.bias().abs() < 1.0 / 3.0, "{tally:?}");
    tally
}

#[test]
fn more_cores_narrow_an_interval_by_nearly_the_root_of_their_number() {
    let [one, two, many] = [(1, 200), (2, 200), (64, 60)].map(|(cores, sweeps)| {
        let case = Case { cores, rounds: 200.0, ..Case::new(NOISY, 6.0, &[0.0, 0.5]) };
        assert_holds(&case, sweeps).half_width()
    });
    assert!((two / one).powi(2) < 0.6 && many < one / 4.0, "{one}, {two} and {many}");
}

#[test]
fn runs_that_cannot_take_turns_gain_from_more_cores_too() {
    let [one, four] = [1, 4].map(|cores| {
        let case = Case { cores, rounds: 200.0, ..Case::new(NOISY, 20.0, &[0.0, 1.0]) };
        assert_holds(&Case { benchmark: "timing = 'sequential'", ..case }, 200).half_width()
    });
    assert!(four < 0.6 * one, "{one} and {four}");
}

#[test]
fn fewer_cores_are_used_where_neighbours_lengthen_runs_or_change_a_cost() {
    // Hardware threads that the guest is not told of, and a cost that lies in a shared cache.
    for crowding in [[0.6, 0.0], [0.0, 1.0]] {
        let faults = Faults { harmless_jobs: 8, crowding, ..QUIET };
        let case = Case { cores: 16, rounds: 600.0, ..Case::new(faults, 2.0, &[0.0, 10.0]) };
        assert_holds(&case, 50);
        let jobs = (0..20).map(|seed| case.measure(Seed(seed)).survey.choices.raw[0].jobs);
        assert!(jobs.filter(|&jobs| jobs == 8).count() >= 18, "{crowding:?}");
    }
}

#[test]
fn noise_in_the_first_rounds_alone_is_seldom_taken_for_crowding() {
    let case = Case { cores: 8, rounds: 10.0, ..Case::new(NOISY, 1000.0, &[0.0, 2.0]) };
    let halved = (0..100).filter(|&seed| case.measure(Seed(seed)).survey.choices.raw[0].jobs < 8);
    assert!(halved.count() <= 4);
}

#[test]
fn discarded_passes_are_made_up_for() {
    let faults = Faults { harmless_jobs: 10, crowding: [0.6, 0.0], ..QUIET };
    let case = Case { cores: 20, has_usual_time: true, ..Case::new(faults, 20.0, &[0.0, 1.0]) };
    let case = Case { benchmark: "timing = 'sequential'", ..case };
    let choice = &case.measure(Seed(1)).survey.choices.raw[0];
    assert!(
        choice.jobs == 10 && choice.passes_played >= choice.passes_discarded + 20,
        "{choice:?}"
    );
}

#[test]
fn few_long_runs_keep_to_their_time_and_hold_the_truth() {
    for (cores, rounds) in [(1, 5.0), (1, 10.0), (2, 4.0), (2, 10.0), (64, 10.0)] {
        let case = Case { cores, rounds, ..Case::new(NOISY, 1000.0, &[0.0, 2.0]) };
        assert_holds(&case, if cores > 2 { 60 } else { 400 });
        let used = mean((0..20).map(|seed| case.measure(Seed(seed)).time_used));
        assert!((0.8..1.25).contains(&used), "{cores} cores, {rounds} rounds: {used}");
    }
}

#[test]
fn a_figure_whose_clock_runs_on_is_taken_from_rounds_alone_even_if_lockstep_was_asked_for() {
    for (cores, rounds, run_ms) in [(1, 4.0, 1000.0), (2, 4.0, 1000.0), (2, 100.0, 20.0)] {
        let case = Case {
            cores,
            rounds,
            has_running_clock: true,
            benchmark: "timing = 'lockstep'\nread = 'catch2'",
            ..Case::new(NOISY, run_ms, &[0.0, 10.0])
        };
        assert_holds(&case, 300);
        let rows = (0..50).flat_map(|seed| case.measure(Seed(seed)).rows);
        assert!(rows.into_iter().all(|row| row.timing == Timing::Sequential));
    }
}

#[test]
fn on_a_quiet_host_short_runs_stop_taking_turns_and_still_use_all_cores() {
    let faults =
        Faults { fast_drift: 0.0, slow_drift: 0.0, jump: 0.0, cold_code_ns: 400e3, ..QUIET };
    let case = Case { cores: 4, ..Case::new(faults, 2.0, &[0.0, 1.0]) };
    let is_whole = |seed: &u64| {
        let last = case.measure(Seed(*seed)).chunks.pop().unwrap();
        last[0].neighbours == 3 && last[0].turn_ns > Some(2e6)
    };
    let count = (0..40).filter(is_whole).count();
    assert!(count > 20, "{count}");
    assert_holds(&case, 200);
}
