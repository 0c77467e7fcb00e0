//! Chooses the length of a turn.
//!
//! Shorter turns cancel more noise. But each turn starts with cold caches, which lengthens every
//! rival's run and so can dilute a cost, by at most that same share.

use crate::Result;
use model::sweep::timing::Shares;

const SHORTEST_NS: f64 = 1e6;
/// A run that has so many turns gains little from more.
const ENOUGH_TURNS: f64 = 64.0;
/// With fewer turns than this, rivals would hardly meet the same noise.
const FEWEST_TURNS: f64 = 4.0;
const LONGEST_NS: f64 = 32e6;
const MOST_LENGTHENING: f64 = 0.12;
/// One try is as noisy as what it looks for, so a length is judged by the median of so many.
const TRIES_EACH: usize = 3;

/// The length to start from, for a run of so many nanoseconds.
pub fn first(run_ns: f64, shares: Shares) -> f64 {
    // A figure by the wall clock can be off by one turn of each rival.
    let longest = if shares == Shares::Equal { 2e6 } else { 4e6 };
    let doublings = (run_ns / ENOUGH_TURNS / SHORTEST_NS).log2().floor().max(0.0);
    (SHORTEST_NS * doublings.exp2()).min(longest)
}

/// Doubles a turn until it lengthens runs little enough, calling `lengthening` at most `tries` times.
pub fn settle(
    mut ns: f64,
    run_ns: f64,
    mut tries: usize,
    mut lengthening: impl FnMut(f64) -> Result<f64>,
) -> Result<f64> {
    let can_double = |ns: f64| 2.0 * ns <= LONGEST_NS.min(run_ns / FEWEST_TURNS);
    while can_double(ns) && tries > 0 {
        let count = if tries >= TRIES_EACH { TRIES_EACH } else { 1 };
        tries -= count;
        let mut found = (0..count).map(|_| lengthening(ns)).collect::<Result<Vec<f64>>>()?;
        found.sort_by(f64::total_cmp);
        // A turn twice as long at best halves the lengthening, so lengths that cannot do are skipped.
        let mut hoped = found[count / 2];
        if hoped.is_nan() || hoped <= MOST_LENGTHENING {
            break;
        }
        while hoped > MOST_LENGTHENING && can_double(ns) {
            ns *= 2.0;
            hoped /= 2.0;
        }
    }
    Ok(ns)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In milliseconds, for a run of 50 ms in which each turn loses so much to cold caches.
    fn chosen(lost_ms: f64, tries: usize) -> f64 {
        let start = first(50e6, Shares::Proportional);
        settle(start, 50e6, tries, |ns| Ok(lost_ms * 1e6 / ns)).unwrap() / 1e6
    }

    #[test]
    fn the_more_a_turn_disturbs_the_longer_it_is() {
        assert_eq!([0.05, 0.2, 0.4, 30.0].map(|lost| chosen(lost, 9)), [1.0, 2.0, 4.0, 8.0]);
        assert_eq!([1, 0].map(|tries| chosen(0.4, tries)), [4.0, 1.0]);
    }

    #[test]
    fn a_long_run_starts_with_longer_turns() {
        assert_eq!([1e6, 150e6, 9e9].map(|run| first(run, Shares::Proportional)), [1e6, 2e6, 4e6]);
    }
}
