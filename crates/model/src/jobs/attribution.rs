//! Which of a program's functions pay for a profile.

use crate::sweep::finding::Warning;
use crate::sweep::row::{Interval, Row};
use crate::sweep::variant::Frame;
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A function of the protected build.
#[derive(Clone, Debug, PartialEq)]
pub struct CountedFunction {
    pub name: String,
    /// In one run.
    pub calls: u64,
    pub frame: Frame,
    /// `None` where the baseline has inlined it, or names it otherwise.
    pub baseline: Option<Frame>,
}

/// What a profile adds to one call of a generated function with such a frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Toll)]
pub struct CallCost {
    pub frame_bytes: Bytes,
    pub ns: Interval,
}

/// What a profile is predicted to add to one function of a program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Payer)]
pub struct FunctionCost {
    pub name: String,
    pub calls: u64,
    /// Null where it is decided at run time; the smallest frame's cost is then used.
    pub frame_bytes: Option<Bytes>,
    pub canary: bool,
    pub probes: Option<u32>,
    pub ns_per_call: Interval,
    /// In one run.
    pub ns: Interval,
}

/// The functions whose frames are at least this large, and less than twice that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FrameClass {
    pub frame_bytes: Bytes,
    pub functions: u32,
    pub calls: u64,
    /// Those of the calls that pay.
    pub paying_calls: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attribution {
    pub sweep: String,
    pub variant: Row,
    /// The sweep of `leaf` that gave `curve`.
    pub curve_sweep: String,
    pub curve: Vec<CallCost>,
    pub frames: Vec<FrameClass>,
    /// Those that were called and that the profile changes, the dearest first.
    pub functions: Vec<FunctionCost>,
    pub predicted_ns: Interval,
    pub predicted_pct: Interval,
    pub measured_pct: Interval,
    pub conclusion: String,
    pub warnings: Vec<Warning>,
}
