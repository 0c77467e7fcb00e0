//! What building, inspecting and timing one variant gives.

use crate::ids::BuildId;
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
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Ok,
    Unsupported,
    BuildFailed,
    OptimizedAway,
    Crashed,
    TimedOut,
    WrongOutput,
    /// A benchmark skipped this case of its own accord, and did so under the baseline too.
    Skipped,
}

impl Status {
    /// What became of a variant, as it reads on from "it".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Ok => "has no baseline to be compared with",
            Self::Unsupported => "is unsupported",
            Self::BuildFailed => "failed to build",
            Self::OptimizedAway => "was optimised away",
            Self::Crashed => "crashed",
            Self::TimedOut => "timed out",
            Self::WrongOutput => "gave wrong output",
            Self::Skipped => "was skipped",
        }
    }
}

/// What the subject's machine code shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// `None` when it is decided at run time and could not be observed.
    pub bytes: Option<Bytes>,
    pub canary: bool,
    pub probes: Option<u32>,
    pub code_bytes: Bytes,
}

/// The median time of one call in each layout, in nanoseconds, pass after pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Samples {
    pub layouts_per_pass: usize,
    /// How many of the passes decided the number of the rest.
    pub pilot_passes: usize,
    pub ns: Vec<f32>,
}

impl Samples {
    pub fn passes(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        self.ns.chunks_exact(self.layouts_per_pass)
    }
}

/// A variant's failure is data, like its timing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Timed(Samples),
    /// Timed only when it is the baseline of another profile.
    SameCode(Option<Samples>),
    Failed(Status),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub point: u32,
    pub build: BuildId,
    pub outcome: Outcome,
    pub frame: Option<Frame>,
    /// Why it failed, or what is notable about its code.
    pub detail: Option<String>,
}

impl Variant {
    pub fn samples(&self) -> Option<&Samples> {
        match &self.outcome {
            Outcome::Timed(samples) | Outcome::SameCode(Some(samples)) => Some(samples),
            _ => None,
        }
    }

    pub fn status(&self) -> Status {
        match self.outcome {
            Outcome::Failed(status) => status,
            _ => Status::Ok,
        }
    }
}

/// What the host was doing while a chunk was timed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub timing_seconds: f64,
    /// What a program's pass took before that, mostly for linking.
    #[serde(default)]
    pub linking_seconds: f64,
    /// The share of that time in which the timing core did other work.
    pub contended: f64,
    /// How many other cores were busy, on average.
    pub other_load: f64,
    /// The time of a fixed piece of work, in nanoseconds, during each pass.
    pub reference_ns: Vec<f32>,
}
