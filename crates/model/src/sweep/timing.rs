//! How a benchmark's rivals share the machine, and how that is checked.

use crate::sweep::habits::Habits;
use crate::sweep::row::{Interval, Timing};
use serde::{Deserialize, Serialize};

/// What the survey and the pilot chose for one benchmark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    /// `None` for sequential timing.
    pub turns: Option<Turns>,
    /// How many passes may run side by side.
    pub jobs: usize,
    /// The share of the time to come that should go to rounds alone.
    pub share_alone: f64,
    /// Whether the control runs in a copy of its own. In its baseline's, it keeps that copy's files
    /// warmer than any other rival's, which adds about 10 µs to every cost.
    pub has_own_copies: bool,
    /// A sentence without its capital and its full stop.
    pub reason: String,
    /// The seconds that it takes to run every rival once.
    pub round_seconds: f64,
    /// The passes so far.
    pub passes_played: usize,
    /// Those of them whose shared rounds no longer count, as they had too many neighbours.
    pub passes_discarded: usize,
    /// For a precision: the passes of its pilot, and how many those showed that it needs.
    pub pilot_passes: Option<usize>,
    pub passes_needed: Option<usize>,
    /// The last chunk that it runs in. It is set once the pilot is over.
    #[serde(rename = "passes")]
    pub last_chunk: Option<u32>,
    pub habits: Habits,
    /// Fields that only earlier releases wrote. They are kept, so that their archives stay whole.
    #[serde(flatten)]
    pub retired: serde_json::Map<String, serde_json::Value>,
}

impl Default for Choice {
    fn default() -> Self {
        Self {
            turns: None,
            jobs: 1,
            share_alone: 0.0,
            has_own_copies: false,
            reason: String::new(),
            round_seconds: 0.0,
            passes_played: 0,
            passes_discarded: 0,
            pilot_passes: None,
            passes_needed: None,
            last_chunk: None,
            habits: Habits::default(),
            retired: serde_json::Map::new(),
        }
    }
}

impl Choice {
    /// Where most of the time goes to rounds alone, more passes would only make a chunk longer.
    pub fn passes_per_chunk(&self, share_alone: f64) -> usize {
        if share_alone > 0.5 { 1 } else { self.jobs }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turns {
    pub ns: f64,
    /// Only earlier releases wrote this. It is kept, so that their archives stay whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shares: Option<Shares>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shares {
    Proportional,
    Equal,
}

impl Turns {
    pub const fn of(ns: f64) -> Self {
        Self { ns, shares: None }
    }
}

/// How a row was timed. Sweeps from before there was a choice have none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HowTimed {
    pub timing: Timing,
    pub reason: String,
    pub turn_ns: Option<f64>,
    /// How much longer a run took in shared rounds than alone.
    pub lengthening_pct: Option<Interval>,
    /// The overhead in the undisturbed runs alone.
    pub undisturbed_pct: Option<Interval>,
    /// How much the rounds alone count in the row, from 0 to 1. The rest is from shared rounds.
    #[serde(default)]
    pub weight_alone: f64,
    /// The cores of one run, and how many passes ran side by side.
    #[serde(default)]
    pub cpus: Option<usize>,
    #[serde(default)]
    pub jobs: Option<usize>,
}
