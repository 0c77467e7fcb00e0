//! Lets commands that were started held take turns on the timing core, until all have ended.

use crate::os::load::Delay;
use crate::os::process::Cancel;
use crate::os::{clock, cores};
use crate::program::shell::Running;
use crate::{Doing, Result};
use model::sweep::timing::{Shares, Turns};
use std::time::{Duration, Instant};

/// A turn that overruns by so many seconds was not ended by us in time, as after Ctrl-Z.
const STALL: f64 = 0.1;
/// A stall does no harm to a round of which it is no more than this share.
const HARMLESS_SHARE: f64 = 0.01;
/// Before Linux 6.12 a rival may finish its slice before its turn can be ended. No slice is longer.
const LONGEST_OVERRUN: f64 = 0.01;
/// A process needs the core in order to stop, so we leave it for so long.
const TIME_TO_STOP: Duration = Duration::from_micros(10);

/// One rival's claim on the core.
#[derive(Clone, Copy)]
pub struct Claim {
    /// The time that it is expected to need, in any unit that all rivals share.
    pub expected: f64,
    /// After so many seconds of turns it is given no more.
    pub patience: f64,
}

pub struct Conducted {
    /// The time of all turns.
    pub seconds: f64,
    /// Whether one rival had the core for so long that the round is not to be trusted.
    pub has_stalled: bool,
}

/// Says whose turn is next.
struct Rota {
    shares: Shares,
    turn: f64,
    claims: Vec<Claim>,
    /// The seconds for which each has had the core.
    used: Vec<f64>,
    /// The time for which each has worked, in turns.
    taken: Vec<f64>,
    is_over: Vec<bool>,
}

impl Rota {
    fn new(turns: Turns, claims: &[Claim]) -> Self {
        Self {
            shares: turns.shares,
            turn: turns.ns / 1e9,
            claims: claims.to_vec(),
            used: vec![0.0; claims.len()],
            taken: vec![0.0; claims.len()],
            is_over: vec![false; claims.len()],
        }
    }

    /// The rival that is furthest behind. Turns are all of one length, since each costs its rival
    /// the same cache misses, and a slower rival gets more of them. Under equal shares a rival
    /// that has ended keeps its turns, and the core is idle in them.
    fn next(&self) -> Option<usize> {
        self.is_over.contains(&false).then_some(())?;
        let is_equal = self.shares == Shares::Equal;
        let progress = |&rival: &usize| match self.taken[rival] {
            // The first turns go in the order given, so that going first is nobody's lot.
            0.0 => 0.0,
            _ if is_equal => self.used[rival],
            taken => (taken + 0.5) / self.claims[rival].expected,
        };
        let rivals = (0..self.used.len()).filter(|&rival| is_equal || !self.is_over[rival]);
        rivals.min_by(|a, b| progress(a).total_cmp(&progress(b)))
    }

    /// `overrun` is the time for which the rival kept the core after its turn. Any other lateness
    /// was lost to the host, and took it no further.
    fn record(&mut self, rival: usize, seconds: f64, overrun: f64, has_ended: bool) {
        self.used[rival] += seconds.min(self.turn + STALL);
        self.taken[rival] += 1.0 + overrun / self.turn;
        self.is_over[rival] |= has_ended || self.used[rival] > self.claims[rival].patience;
    }
}

/// `watch` lets the command that was just resumed run for a turn, and gives whether it has ended.
/// A command that outlasts its patience is left stopped.
pub fn conduct(
    commands: &[&Running],
    claims: &[Claim],
    turns: Turns,
    cancel: &Cancel,
    mut watch: impl FnMut(usize, Duration) -> bool + Send,
) -> Result<Conducted> {
    let take_turns = || {
        // On another core this thread would often wake late, as a host lets an idle core wait.
        cores::watch_timing_core().doing("move to the timing core")?;
        let turn = Duration::from_nanos(turns.ns as u64);
        let mut rota = Rota::new(turns, claims);
        let mut longest: f64 = 0.0;
        let start = clock::now();
        let mut since = Instant::now();
        let mut delay = Delay::start();
        while let Some(rival) = rota.next() {
            cancel.check()?;
            let command = commands[rival];
            let has_ended = rota.is_over[rival] || {
                command.resume();
                watch(rival, turn)
            };
            if rota.is_over[rival] {
                std::thread::sleep(turn);
            } else if !has_ended {
                command.pause();
                std::thread::sleep(TIME_TO_STOP);
            }
            let seconds = std::mem::replace(&mut since, Instant::now()).elapsed().as_secs_f64();
            longest = longest.max(seconds - rota.turn);
            rota.record(rival, seconds, delay.since_last().min(LONGEST_OVERRUN), has_ended);
            // A long gap between two readings of this clock would count as a suspension.
            clock::now();
        }
        let seconds = clock::seconds_since(start);
        Ok(Conducted { seconds, has_stalled: longest > STALL.max(HARMLESS_SHARE * seconds) })
    };
    std::thread::scope(|scope| scope.spawn(take_turns).join().expect("it does not panic"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whose each turn is, for rivals that need so many turns. An idle turn is a dot.
    fn played(shares: Shares, needs: &[u8], patience: f64) -> String {
        let claims: Vec<_> =
            needs.iter().map(|&need| Claim { expected: need.into(), patience }).collect();
        let mut rota = Rota::new(Turns { ns: 1e9, shares }, &claims);
        let mut order = String::new();
        while let Some(rival) = rota.next() {
            order.push(if rota.is_over[rival] { '.' } else { char::from(b'a' + rival as u8) });
            rota.record(rival, 1.0, 0.0, rota.used[rival] + 1.0 >= needs[rival].into());
        }
        order
    }

    #[test]
    fn rivals_of_different_lengths_are_spread_over_the_same_time() {
        assert_eq!(played(Shares::Proportional, &[3, 3, 3], 99.0), "abcabcabc");
        assert_eq!(played(Shares::Proportional, &[8, 2], 99.0), "abaaaaabaa");
        assert_eq!(played(Shares::Proportional, &[2, 8], 99.0), "abbbbbbabb");
    }

    #[test]
    fn a_rival_that_overruns_a_turn_sixfold_waits_for_five_of_the_others() {
        let claims = [Claim { expected: 1.0, patience: 99.0 }; 2];
        let mut rota = Rota::new(Turns { ns: 1e9, shares: Shares::Proportional }, &claims);
        rota.record(0, 6.0, 5.0, false);
        for _ in 0..6 {
            assert_eq!(rota.next(), Some(1));
            rota.record(1, 1.0, 0.0, false);
        }
        assert_eq!(rota.next(), Some(0));
    }

    #[test]
    fn under_equal_shares_nobody_gains_when_another_ends() {
        assert_eq!(played(Shares::Equal, &[4, 2], 99.0), "ababa.a");
    }

    #[test]
    fn a_rival_that_hangs_is_given_up() {
        assert_eq!(played(Shares::Proportional, &[200], 2.5), "aaa");
    }
}
