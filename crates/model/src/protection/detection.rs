//! What becomes of each of coalmine's own bugs under each profile.

use crate::build::Compiler;
use crate::host::Host;
use crate::row::Interval;
use crate::spec::Opt;
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Detection {
    pub host: Host,
    pub compilers: Vec<Compiler>,
    pub bugs: Vec<Bug>,
    /// One for each bug and each supported profile, compiler and level.
    pub cells: Vec<Cell>,
    pub profiles: Vec<Score>,
    pub thresholds: Vec<Threshold>,
    /// The sweep that gave the costs.
    pub cost: Option<CostSource>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Bug {
    pub name: String,
    pub about: String,
    /// Whether a crash comes before the harm. Otherwise the crash is the harm.
    pub crash_stops_it: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    /// A protection reported it.
    Detected,
    /// A signal ended it, with no report.
    Crashed,
    /// It ran to its end and did no harm.
    Neutralised,
    Missed,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Cell {
    pub bug: String,
    pub profile: String,
    pub compiler: String,
    pub opt: Opt,
    /// Null if the bug could not be staged, or its twin did not run clean.
    pub outcome: Option<Fate>,
    /// The protection that detected it, or the signal of its crash.
    pub by: Option<String>,
    pub stopped: bool,
    pub twin_clean: bool,
    pub detail: Option<String>,
}

/// One profile's cells taken together.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Score {
    pub profile: String,
    pub compiler: String,
    pub opt: Opt,
    pub unsupported: Option<String>,
    pub stopped: Option<u32>,
    pub cost: Option<Cost>,
    /// No other profile stops more for no more, or as much for surely less.
    pub best: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Cost {
    pub baseline: String,
    /// Null for a baseline, and for a profile that left the sweep's code the same.
    pub overhead_pct: Option<Interval>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CostSource {
    pub sweep: String,
    pub name: String,
    pub baseline: String,
    pub cpu: String,
}

/// The smallest local array for which a protector mode adds a canary.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Threshold {
    pub profile: String,
    pub compiler: String,
    pub opt: Opt,
    #[serde(rename = "type")]
    pub element: String,
    /// Null if no array of up to 4,096 elements gets one.
    pub from_elements: Option<u32>,
    pub from_bytes: Option<Bytes>,
}

impl Bug {
    pub fn is_stopped(&self, outcome: Fate) -> bool {
        match outcome {
            Fate::Detected | Fate::Neutralised => true,
            Fate::Crashed => self.crash_stops_it,
            Fate::Missed => false,
        }
    }
}

impl Score {
    pub fn panel(&self) -> (&str, Opt) {
        (&self.compiler, self.opt)
    }

    /// Where it stands on an axis of cost.
    pub fn price(&self) -> Option<Interval> {
        Some(self.cost.as_ref()?.overhead_pct.unwrap_or(Interval::around(0.0, 0.0)))
    }
}
