//! How a benchmark's rivals share the machine, and how that is checked.

use crate::sweep::habits::Habits;
use crate::sweep::row::{Interval, Timing};
use serde::{Deserialize, Serialize};

/// What the survey and the pilot chose for one benchmark.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// `None` for sequential timing.
    pub turns: Option<Turns>,
    /// The share of the rounds to come that should be played alone, though it can take turns.
    #[serde(default)]
    pub share_alone: f64,
    /// Whether the control runs in a copy of its own. In its baseline's, it keeps that copy's files
    /// warmer than any other rival's, which adds about 10 µs to every cost.
    #[serde(default)]
    pub has_own_copies: bool,
    /// A sentence without its capital and its full stop.
    pub reason: String,
    /// The seconds that it takes to run every rival once.
    pub round_seconds: f64,
    /// Set once the pilot is over.
    pub passes: Option<u32>,
    #[serde(default)]
    pub habits: Habits,
    /// Fields that only earlier releases wrote. They are kept, so that their archives stay whole.
    #[serde(flatten)]
    pub retired: serde_json::Map<String, serde_json::Value>,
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
    /// How much the rounds alone count in the row, from 0 to 1. The rest is from lockstep.
    #[serde(default)]
    pub weight_alone: f64,
}
