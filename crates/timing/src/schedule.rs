//! Fits passes into the time that is given. The survey fixes their shape, and the pilot their number.

use crate::tuning::{
    LINKING_SHARE, MOST_REPEATS, PILOT_SECONDS, PILOT_SHARE, ROUNDS_PER_ALONE, ROUNDS_PER_PASS,
};
use model::limits;
use model::sweep::schedule::Schedule;
use model::sweep::spec::Spec;
use model::sweep::timing::Choice;

/// What the parts of a pass take, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    /// One run of every variant.
    pub round: f64,
    /// One link of every build whose functions can be moved afterwards.
    pub linking: f64,
    /// One link of every other build, which each layout needs anew.
    pub relinking: f64,
}

/// `variants` counts each benchmark once for each build that is timed.
pub fn plan(spec: &Spec, variants: usize, costs: Costs) -> Schedule {
    let (fewest, most) = (Schedule::pilot_passes(spec), Schedule::most_passes(spec));
    let budget = Schedule::budget(spec, variants);
    let mut pilot_seconds = budget * PILOT_SHARE.max(f64::from(fewest) / f64::from(most));
    if spec.precision_pct.is_some() {
        pilot_seconds = pilot_seconds.min(PILOT_SECONDS);
    }
    let round = costs.round + costs.relinking / MOST_REPEATS as f64;
    let usual = (pilot_seconds / f64::from(fewest) - costs.linking) / round;
    // Every pass links anew, since a link fixes where the data lies, and an error that passes shared
    // would be missing from their interval. The slowest links come on top of the budget.
    let for_slow_links = (costs.linking / LINKING_SHARE).min(budget / f64::from(fewest)) / round;
    let rounds = (usual as usize).min(ROUNDS_PER_PASS).max(for_slow_links as usize);
    let rounds = rounds.clamp(1, limits::LAYOUTS_PER_PASS);
    // An odd number of repeats has a median, and is worth more than further layouts.
    let repeats = match rounds {
        ROUNDS_PER_PASS.. => MOST_REPEATS,
        3.. => 3,
        _ => 1,
    };
    let layouts = rounds / repeats;
    let pass_seconds =
        costs.linking + layouts as f64 * (costs.relinking + repeats as f64 * costs.round);
    let passes = ((budget / pass_seconds) as u32).clamp(fewest, most);
    Schedule { passes, layouts, rounds: repeats, pass_seconds, ..Schedule::default() }
}

/// What a round of a benchmark takes in the pilot, with its share of the repeats alone.
pub fn pilot_round_seconds(choice: &Choice) -> f64 {
    let repeats = if choice.turns.is_some() { 1.0 / ROUNDS_PER_ALONE as f64 } else { 0.0 };
    choice.round_seconds * (1.0 + repeats)
}

/// One round of lockstep in so many is repeated alone. A row can be estimated from those only if
/// every pass has one, so that holds in the pilot and wherever some build runs alone.
pub(crate) fn rounds_per_alone(schedule: Schedule, choice: &Choice, is_pilot: bool) -> usize {
    if is_pilot || !choice.apart.is_empty() {
        ROUNDS_PER_ALONE.min(schedule.layouts * schedule.rounds)
    } else {
        ROUNDS_PER_PASS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(round: f64, linking: f64) -> (u32, usize, usize) {
        let spec = Spec { seconds: Some(60.0), ..Spec::default() };
        let schedule = plan(&spec, 3, Costs { round, linking, relinking: 0.0 });
        (schedule.passes, schedule.layouts, schedule.rounds)
    }

    #[test]
    fn slow_links_make_passes_longer_and_fewer_and_take_no_time_from_measuring() {
        let shapes = [0.05, 0.3, 30.0].map(|linking| shape(0.05, linking));
        assert_eq!(shapes, [(57, 4, 5), (19, 11, 5), (8, 30, 5)]);
    }

    #[test]
    fn long_runs_make_passes_shorter_and_never_fewer_than_the_pilot() {
        assert_eq!(
            [0.5, 2.0, 30.0].map(|round| shape(round, 0.0)),
            [(13, 3, 3), (15, 2, 1), (8, 1, 1)]
        );
    }

    #[test]
    fn a_pass_has_no_more_layouts_than_an_archive_may_hold() {
        let (_, layouts, repeats) = shape(0.001, 30.0);
        assert!((1000..=limits::LAYOUTS_PER_PASS).contains(&(layouts * repeats)));
    }
}
