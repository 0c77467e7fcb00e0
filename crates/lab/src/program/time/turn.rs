//! Chooses the length of a turn.
//!
//! Shorter turns cancel more noise. But each turn starts with cold caches, which lengthens every
//! rival's run and so can dilute a cost, by at most that same share.

use crate::Result;
use model::sweep::timing::{MOST_LENGTHENING, Shares};

const SHORTEST_NS: f64 = 0.25e6;
/// A run that has so many turns gains little from more.
const ENOUGH_TURNS: f64 = 256.0;
/// With fewer turns than this, rivals would hardly meet the same noise.
const FEWEST_TURNS: f64 = 4.0;
const LONGEST_NS: f64 = 32e6;
/// A shorter run is mostly the start of a process, which varies too much to judge it by.
const SHORTEST_JUDGED_NS: f64 = 10e6;
/// One try is as noisy as what it looks for, so a length is judged once so many agree.
const AGREEING_TRIES: usize = 2;
/// So little lengthening hides no more than about a tenth of even a large cost.
const HARMLESS: f64 = 0.08;

#[derive(Debug, PartialEq)]
pub struct Settled {
    pub ns: f64,
    /// How much even the longest turns lengthen a run, if that is too much.
    pub excess: Option<f64>,
    /// Whether the tries showed that turns all but leave a run as it is.
    pub is_harmless: bool,
}

/// The length to start from, for a run of so many nanoseconds.
pub fn first(run_ns: f64, shares: Shares) -> f64 {
    // A figure by the wall clock can be off by one turn of each rival.
    let longest = if shares == Shares::Equal { 1e6 } else { 4e6 };
    let doublings = (run_ns / ENOUGH_TURNS / SHORTEST_NS).log2().floor().max(0.0);
    (SHORTEST_NS * doublings.exp2()).min(longest)
}

/// Doubles a turn until it lengthens runs little enough, calling `lengthening` at most `tries` times.
pub fn settle(
    mut ns: f64,
    run_ns: f64,
    mut tries: usize,
    mut lengthening: impl FnMut(f64) -> Result<f64>,
) -> Result<Settled> {
    let can_double = |ns: f64| 2.0 * ns <= LONGEST_NS.min(run_ns / FEWEST_TURNS);
    if run_ns < SHORTEST_JUDGED_NS {
        return Ok(Settled { ns, excess: None, is_harmless: true });
    }
    loop {
        let (mut too_much, mut little) = (Vec::new(), Vec::new());
        while tries > 0 && too_much.len().max(little.len()) < AGREEING_TRIES {
            tries -= 1;
            match lengthening(ns)? {
                found if found > MOST_LENGTHENING => too_much.push(found),
                found => little.push(found),
            }
        }
        if too_much.len() <= little.len() {
            let is_harmless =
                too_much.len() < little.len() && little.iter().all(|&found| found < HARMLESS);
            return Ok(Settled { ns, excess: None, is_harmless });
        }
        let mut least = too_much.iter().copied().fold(f64::INFINITY, f64::min);
        if !can_double(ns) {
            let excess = (too_much.len() == AGREEING_TRIES).then_some(least);
            return Ok(Settled { ns, excess, is_harmless: false });
        }
        // A turn twice as long at best halves the lengthening, so lengths that cannot do are skipped.
        while least > MOST_LENGTHENING && can_double(ns) {
            ns *= 2.0;
            least /= 2.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a run of 50 ms in which each turn loses so much to cold caches.
    fn chosen(lost_ms: f64, tries: usize) -> Settled {
        let start = first(50e6, Shares::Proportional);
        settle(start, 50e6, tries, |ns| Ok(lost_ms * 1e6 / ns)).unwrap()
    }

    #[test]
    fn the_more_a_turn_disturbs_the_longer_it_is() {
        assert_eq!([0.05, 0.2, 0.4, 1.5].map(|lost| chosen(lost, 9).ns), [0.25e6, 1e6, 2e6, 8e6]);
        assert_eq!([1, 0].map(|tries| chosen(0.4, tries).ns), [2e6, 0.25e6]);
    }

    #[test]
    fn no_length_is_said_to_do_only_when_two_tries_of_the_longest_agree() {
        assert_eq!(chosen(4.0, 9), Settled { ns: 8e6, excess: Some(0.5), is_harmless: false });
        assert_eq!([chosen(4.0, 3).excess, chosen(1.5, 9).excess], [None, None]);
    }

    #[test]
    fn turns_are_harmless_only_when_tries_show_it() {
        let found = [chosen(0.01, 9), chosen(0.05, 9), chosen(0.01, 0)];
        assert_eq!(found.map(|settled| settled.is_harmless), [true, false, false]);
    }

    #[test]
    fn one_disturbed_try_changes_nothing() {
        let mut found = [0.9, 0.1, 0.1].into_iter();
        assert_eq!(settle(1e6, 50e6, 9, |_| Ok(found.next().unwrap())).unwrap().ns, 1e6);
    }

    #[test]
    fn a_long_run_starts_with_longer_turns() {
        let lengths = [1e6, 300e6, 9e9].map(|run| first(run, Shares::Proportional));
        assert_eq!(lengths, [0.25e6, 1e6, 4e6]);
    }
}
