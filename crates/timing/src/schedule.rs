//! Fits passes into the time that is given. The survey fixes their shape, and the pilot their number.

use crate::tuning::{LINKING_SHARE, PILOT_SECONDS, PILOT_SHARE, ROUNDS_PER_LINK, ROUNDS_PER_PASS};
use model::limits;
use model::sweep::schedule::Schedule;
use model::sweep::spec::Spec;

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
    let round = costs.round + costs.relinking / ROUNDS_PER_LINK as f64;
    let usual = (pilot_seconds / f64::from(fewest) - costs.linking) / round;
    // Every pass links anew, since a link fixes where the data lies, and an error that passes shared
    // would be missing from their interval. The slowest links come on top of the budget.
    let for_slow_links = (costs.linking / LINKING_SHARE).min(budget / f64::from(fewest)) / round;
    let rounds = (usual as usize).min(ROUNDS_PER_PASS).max(for_slow_links as usize);
    let rounds = rounds.clamp(1, limits::LAYOUTS_PER_PASS);
    let links = rounds.div_ceil(ROUNDS_PER_LINK);
    let pass_seconds = costs.linking + links as f64 * costs.relinking + rounds as f64 * costs.round;
    let passes = ((budget / pass_seconds) as u32).clamp(fewest, most);
    Schedule { passes, links, rounds, pass_seconds, ..Schedule::default() }
}

/// How many of a sweep's first `rounds` are played alone. Each way gets at least the square root of
/// their number, which is enough to show whether it deserves more, and costs ever less.
pub(crate) fn rounds_alone(rounds: usize, share_alone: f64) -> usize {
    let fewest = rounds.isqrt().min(rounds / 2);
    ((share_alone * rounds as f64) as usize).clamp(fewest, rounds - fewest)
}
