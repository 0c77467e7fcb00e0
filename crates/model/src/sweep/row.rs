//! The result of one variant, as it is shown and exported.

use crate::profile::Opt;
use crate::subject::param::Point;
use crate::subject::program::Direction;
pub use crate::sweep::interval::Interval;
use crate::sweep::variant::Status;
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Baseline,
    SameCode,
    Negligible,
    Slower,
    Faster,
    Unclear,
}

/// A variant's time over its baseline's. No difference travels without its interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overhead {
    pub ns: Interval,
    pub pct: Interval,
    /// The chance of a difference this large if there were none.
    pub p_value: f64,
}

/// What analysis makes of one variant's samples.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub ns: Option<f64>,
    pub baseline_ns: Option<f64>,
    pub overhead: Option<Overhead>,
    pub verdict: Option<Verdict>,
}

/// What is unknown is null, never 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Row {
    pub id: String,
    pub host: String,
    #[schema(value_type = indexmap::IndexMap<String, crate::subject::param::Value>)]
    pub params: Point,
    pub compiler: String,
    pub opt: Opt,
    pub profile: String,
    pub baseline: String,
    pub status: Status,
    pub detail: Option<String>,
    pub flags: Option<String>,
    pub frame_bytes: Option<Bytes>,
    pub canary: Option<bool>,
    pub probes: Option<u32>,
    pub code_bytes: Option<Bytes>,
    pub metric: String,
    pub unit: String,
    pub value: Option<f64>,
    pub ns: Option<f64>,
    pub baseline_ns: Option<f64>,
    pub overhead_ns: Option<f64>,
    pub low_ns: Option<f64>,
    pub high_ns: Option<f64>,
    pub overhead_pct: Option<f64>,
    pub low_pct: Option<f64>,
    pub high_pct: Option<f64>,
    pub verdict: Option<Verdict>,
    /// Where charts place this variant, so that those of one point line up.
    pub baseline_frame_bytes: Option<Bytes>,
    /// The spec's level; `opt` differs from it only where a profile pins its own.
    pub spec_opt: Opt,
    pub passes: Option<u32>,
    #[serde(flatten)]
    pub program: Option<ProgramFields>,
}

impl Row {
    /// The variant's number, which is also its place in the order of rows.
    pub fn number(&self) -> Option<u32> {
        self.id.parse().ok()
    }

    pub fn pct(&self) -> Option<Interval> {
        Some(Interval { value: self.overhead_pct?, low: self.low_pct?, high: self.high_pct? })
    }

    pub fn difference(&self) -> Option<Interval> {
        Some(Interval { value: self.overhead_ns?, low: self.low_ns?, high: self.high_ns? })
    }
}

/// The little that a chart needs of a row.
#[derive(Clone, Copy, Debug)]
pub struct Plotted {
    pub number: u32,
    /// The baseline's frame, at which the variants of a point line up.
    pub frame: Option<Bytes>,
    pub ns: Option<f64>,
    pub is_same_code: bool,
    /// In percent or in nanoseconds, as was asked for.
    pub overhead: Option<Interval>,
}

/// How a program's rivals shared the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Timing {
    /// The rivals start together on one core, and take turns of a few milliseconds.
    Lockstep,
    /// Each runs alone, one after the other.
    #[default]
    Sequential,
}

/// The fields that only a program's rows have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProgramFields {
    /// Which way `value` is better.
    pub direction: Direction,
    pub baseline_value: Option<f64>,
    /// This and the next three are medians over the undisturbed runs.
    pub wall_ns: Option<f64>,
    pub cpu_ns: Option<f64>,
    pub peak_bytes: Option<Bytes>,
    pub instructions: Option<f64>,
    pub functions: Option<u32>,
    /// The share of them that have a canary.
    pub canary_pct: Option<f64>,
    pub fortifiable_calls: Option<u32>,
    pub fortified_pct: Option<f64>,
    #[serde(default)]
    pub timing: Timing,
    /// Why it was timed so.
    pub timing_reason: Option<String>,
    /// Only for lockstep.
    pub turn_ns: Option<f64>,
    /// How much longer a run took in lockstep, or beside other passes, than alone.
    pub lengthening_pct: Option<f64>,
    /// The overhead in the few undisturbed runs that check the result, with its interval.
    pub undisturbed_pct: Option<f64>,
    pub undisturbed_low_pct: Option<f64>,
    pub undisturbed_high_pct: Option<f64>,
    /// The cores that one run had.
    #[serde(default)]
    pub cpus: Option<usize>,
    /// How many passes ran side by side.
    #[serde(default)]
    pub jobs: Option<usize>,
}

impl ProgramFields {
    pub fn undisturbed(&self) -> Option<Interval> {
        Some(Interval {
            value: self.undisturbed_pct?,
            low: self.undisturbed_low_pct?,
            high: self.undisturbed_high_pct?,
        })
    }
}
