//! How a benchmark's rivals share the machine, and how that is checked.

use crate::ids::BuildId;
use crate::sweep::habits::Habits;
use crate::sweep::row::{Interval, Timing};
use serde::{Deserialize, Serialize};

/// Turns may lengthen runs by this share. That can hide a fifth of a cost.
pub const MOST_LENGTHENING: f64 = 0.25;

/// Why a rival runs apart from the others. It reads on from "timed sequentially, as".
pub const LARGE_COST: &str = "taking turns would hide part of so large a cost";

/// The same for a rival under `permute`.
pub const LAUNCHER: &str = "the launcher of `permute` traces it, and cannot take turns";

/// What the survey chose for one benchmark.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// `None` for sequential timing.
    pub turns: Option<Turns>,
    /// The builds that take no turns, and are judged by the undisturbed rounds alone.
    #[serde(default)]
    pub apart: Vec<BuildId>,
    /// A sentence without its capital and its full stop.
    pub reason: String,
    /// The seconds that it takes to run every rival once.
    pub round_seconds: f64,
    /// Set once the pilot is over.
    pub passes: Option<u32>,
    #[serde(default)]
    pub habits: Habits,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turns {
    pub ns: f64,
    pub shares: Shares,
}

/// How the core's time is divided among rivals in lockstep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shares {
    /// A slower rival gets more turns, so that all end together. This suits a CPU clock only.
    Proportional,
    /// All have the same share throughout, so that even a wall clock is slowed alike for all.
    Equal,
}

impl Choice {
    /// `None` if this build is timed sequentially.
    pub fn turns_of(&self, build: BuildId) -> Option<Turns> {
        self.turns.filter(|_| !self.apart.contains(&build))
    }

    /// One round of lockstep in so many is followed by an undisturbed one.
    pub fn rounds_per_check(&self) -> usize {
        if self.apart.is_empty() { 10 } else { 3 }
    }
}

/// How a row was timed. Sweeps from before there was a choice have none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HowTimed {
    pub timing: Timing,
    pub reason: String,
    pub turn_ns: Option<f64>,
    /// How much more CPU time a run took in lockstep than alone.
    pub lengthening_pct: Option<Interval>,
    /// The overhead in the undisturbed runs alone.
    pub undisturbed_pct: Option<Interval>,
}
