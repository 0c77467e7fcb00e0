//! Orders the turns of one round in lockstep.
//!
//! All turns are equally long, and a slower rival gets more of them, so that all end together.
//! In a fixed order, the same rival would always be first to reach shared code, such as the kernel's,
//! and pay for finding it cold. No interval could show that bias. So each rival's first turn is cut
//! to a random share, its phase, and any rival is then as likely as another to be ahead at any point.
//!
//! A suite times each of its figures in a short part of its run, and its rivals drift apart on the way
//! there. So a rival that has come to a later stage waits for the others.

use crate::tuning::{LONGEST_TURN_NS, SHORTEST_TURN_NS, STALL_SHARE, SWITCH_NS};
use model::sweep::timing::Turns;

/// The turns to begin with, for runs of so many nanoseconds.
pub fn first_turns(run_ns: f64) -> Turns {
    Turns::of(usable((run_ns * SWITCH_NS).sqrt()))
}

/// Within the limits, and to a tenth of a millisecond, as rows show it.
pub(crate) fn usable(turn_ns: f64) -> f64 {
    (turn_ns.clamp(SHORTEST_TURN_NS, LONGEST_TURN_NS) / 1e5).round() * 1e5
}

#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// The rival's place in the round.
    pub rival: usize,
    pub ns: f64,
}

#[derive(Clone)]
struct Progress {
    expected_ns: f64,
    /// How far into its run it will be at the middle of its next turn.
    position_ns: f64,
    next_turn_ns: f64,
    stage: usize,
    has_ended: bool,
}

impl Progress {
    fn share(&self) -> f64 {
        self.position_ns / self.expected_ns
    }
}

#[derive(Clone)]
pub struct TurnScheduler {
    turns: Turns,
    rivals: Vec<Progress>,
    tolerated_stall_ns: f64,
    has_stalled: bool,
}

impl TurnScheduler {
    /// For each rival, `expected_ns` has the time of its run, and `phases` a number from 0 to 1.
    pub fn new(turns: Turns, expected_ns: &[f64], phases: &[f64]) -> Self {
        let mut rivals = Vec::new();
        for (&expected_ns, phase) in expected_ns.iter().zip(phases) {
            rivals.push(Progress {
                expected_ns: expected_ns.max(1.0),
                position_ns: (phase - 0.5) * turns.ns,
                next_turn_ns: (phase * turns.ns).max(1.0),
                stage: 0,
                has_ended: false,
            });
        }
        let shortest_ns = expected_ns.iter().copied().fold(f64::INFINITY, f64::min);
        let tolerated_stall_ns = STALL_SHARE * shortest_ns;
        Self { turns, rivals, tolerated_stall_ns, has_stalled: false }
    }

    /// The turn of the rival that is furthest behind, or `None` once all have ended.
    pub fn next_turn(&self) -> Option<Turn> {
        let running = self.rivals.iter().enumerate().filter(|(_, rival)| !rival.has_ended);
        let (rival, progress) = running
            .min_by(|(_, a), (_, b)| a.stage.cmp(&b.stage).then(a.share().total_cmp(&b.share())))?;
        Some(Turn { rival, ns: progress.next_turn_ns })
    }

    /// A turn can end late in two ways. For `overrun_ns` the rival kept the core and went on working.
    /// For `stall_ns` the host ran nothing of ours, and may have charged that time to the rival.
    pub fn record(&mut self, turn: Turn, overrun_ns: f64, stall_ns: f64, has_ended: bool) {
        // Waiting is no falling behind, which would have to be made up for later.
        let (stage, share) = (self.rivals[turn.rival].stage, self.rivals[turn.rival].share());
        for waiting in self.rivals.iter_mut().filter(|other| other.stage > stage) {
            waiting.position_ns = waiting.position_ns.max(share * waiting.expected_ns);
        }
        let progress = &mut self.rivals[turn.rival];
        progress.position_ns += self.turns.ns + overrun_ns;
        progress.next_turn_ns = self.turns.ns;
        progress.has_ended |= has_ended;
        self.has_stalled |= stall_ns > self.tolerated_stall_ns;
    }

    /// Notes how far each rival is known to have come, by any count that all of them go through.
    pub fn set_stages(&mut self, stages: impl IntoIterator<Item = usize>) {
        for (rival, stage) in self.rivals.iter_mut().zip(stages) {
            rival.stage = stage;
        }
    }

    /// Whether the host was seen to stall for so long that the round is not to be trusted.
    pub(crate) fn has_stalled(&self) -> bool {
        self.has_stalled
    }
}

#[cfg(test)]
impl TurnScheduler {
    /// The same round with no phases, and its first turns, which then go in the order given.
    pub(crate) fn without_phases(&self) -> (Self, Vec<Turn>) {
        let expected_ns: Vec<f64> = self.rivals.iter().map(|rival| rival.expected_ns).collect();
        let places = 0..expected_ns.len();
        let first = places.map(|rival| Turn { rival, ns: self.turns.ns }).collect();
        (Self::new(self.turns, &expected_ns, &vec![1.0; expected_ns.len()]), first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TURN_NS: f64 = 1e6;

    fn scheduler(needs: &[f64], phases: &[f64]) -> TurnScheduler {
        let expected: Vec<f64> = needs.iter().map(|turns| turns * TURN_NS).collect();
        TurnScheduler::new(Turns::of(TURN_NS), &expected, phases)
    }

    /// Whose each turn is, for rivals that need so many turns.
    fn played(needs: &[f64], phases: &[f64]) -> String {
        let mut scheduler = scheduler(needs, phases);
        let mut left = needs.to_vec();
        let mut order = String::new();
        while let Some(turn) = scheduler.next_turn() {
            order.push(char::from(b'a' + turn.rival as u8));
            left[turn.rival] -= turn.ns / TURN_NS;
            scheduler.record(turn, 0.0, 0.0, left[turn.rival] <= 0.0);
        }
        order
    }

    #[test]
    fn rivals_of_different_lengths_are_spread_over_the_same_time() {
        assert_eq!(played(&[3.0, 3.0, 3.0], &[1.0; 3]), "abcabcabc");
        assert_eq!(played(&[8.0, 2.0], &[1.0; 3]), "aabaaaabaa");
        assert_eq!(played(&[2.0, 8.0], &[1.0; 3]), "bbabbbbabb");
    }

    #[test]
    fn a_slower_rival_is_as_often_first_to_start_and_to_end_as_a_faster_one() {
        let (mut starts, mut ends) = (0, 0);
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let order = played(&[4.3, 3.9], &[rng.f64(), rng.f64()]);
            starts += i32::from(order.starts_with('a'));
            ends += i32::from(order.ends_with('b'));
        }
        assert!((starts - 5000).abs() < 150 && (ends - 5000).abs() < 150, "{starts} and {ends}");
    }

    #[test]
    fn a_rival_that_overruns_a_turn_sixfold_waits_for_six_of_the_others() {
        let mut scheduler = scheduler(&[9.0, 9.0], &[1.0; 3]);
        let mut order = Vec::new();
        for overrun in [5.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0] {
            let turn = scheduler.next_turn().unwrap();
            scheduler.record(turn, overrun * TURN_NS, 0.0, false);
            order.push(turn.rival);
        }
        assert_eq!(order, [0, 1, 1, 1, 1, 1, 1, 0]);
    }

    #[test]
    fn a_rival_at_a_later_stage_waits_and_is_not_repaid_for_that() {
        let mut scheduler = scheduler(&[9.0, 9.0], &[1.0; 2]);
        let (mut order, mut turns) = (String::new(), [0, 0]);
        for _ in 0..11 {
            let turn = scheduler.next_turn().unwrap();
            order.push(char::from(b'a' + turn.rival as u8));
            turns[turn.rival] += 1;
            scheduler.record(turn, 0.0, 0.0, false);
            scheduler.set_stages([turns[0] >= 2, turns[1] >= 5].map(usize::from));
        }
        assert_eq!(order, "ababbbbaaba");
    }

    #[test]
    fn a_longer_run_starts_with_longer_turns() {
        let lengths = [1e6, 100e6, 10e9].map(|run| first_turns(run).ns);
        assert_eq!(lengths, [0.5e6, 1e6, 10e6]);
    }
}
