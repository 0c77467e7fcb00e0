//! Which of a program's functions pay for a profile.

use crate::jobs::explain::Line;
use crate::jobs::signs::{Origin, Signs};
use crate::profile::exempt::Protection;
use crate::sweep::finding::Warning;
use crate::sweep::row::{Interval, Row};
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A function of the source, as the baseline and the protected build have it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ComparedFunction {
    pub name: String,
    pub origin: Origin,
    pub binary: String,
    /// The baseline's, or else the protected build's.
    pub frame_bytes: Option<Bytes>,
    /// What the protected build shows, and how much of that the baseline lacks.
    pub signs: Signs,
    pub added: Signs,
    pub is_changed: bool,
    /// The functions that count as parts of it, as only one side inlines them here.
    pub inlined_on_one_side: Vec<String>,
    /// The ways to take a protection off it or off those parts. They are found only for a trim.
    pub exemptions: Vec<Exemption>,
}

/// One protection, taken off one function or one variable.
#[derive(Clone, Debug, PartialEq)]
pub struct Exemption {
    pub protection: Protection,
    /// As `exempt` takes it.
    pub name: String,
    /// Equal for those that make the same change to the source, as all instances of a template do.
    pub change: String,
    /// What the machine code shows of that function or variable.
    pub signs: Signs,
    pub risk: Risk,
}

/// What an exemption gives up in all binaries, in the order in which they are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// The canaries of functions that hold no array and pass on no local's address.
    Harmless,
    /// A protection that could have stopped a bug in some function.
    Exposed,
    /// A protection of all the functions in a file.
    WholeFile,
    /// Any of those, of a function that ran and was not seen to pay. Samples can miss a cost, so these
    /// are tried before it is said that nothing fits.
    InVain,
}

/// Where a sample was taken.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// By its index among the compared functions.
    Function(usize),
    /// Code that belongs to none of them.
    Elsewhere(String),
}

/// The time of one side's runs in one pass.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times {
    pub ns: std::collections::BTreeMap<Place, f64>,
    pub samples: u64,
    pub runs: u64,
}

/// What sampling one benchmark gave.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sampled {
    /// The baseline's times and the protected build's. Passes share no link and no layout.
    pub passes: Vec<[Times; 2]>,
    /// Each function's calls in one run of the protected build, if they could be counted.
    pub calls: Option<Vec<u64>>,
}

/// What a profile adds to one call of a generated function with such a frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Toll)]
pub struct CallCost {
    pub frame_bytes: Bytes,
    pub ns: Interval,
}

/// A part of an overhead, in points of the baseline's whole time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Share {
    pub overhead_pct: f64,
    pub low_pct: f64,
    pub high_pct: f64,
}

impl Share {
    pub fn pct(&self) -> Interval {
        Interval { value: self.overhead_pct, low: self.low_pct, high: self.high_pct }
    }
}

impl From<Interval> for Share {
    fn from(pct: Interval) -> Self {
        Self { overhead_pct: pct.value, low_pct: pct.low, high_pct: pct.high }
    }
}

/// What a profile adds to the time of one function of a program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = Payer)]
pub struct FunctionCost {
    pub name: String,
    /// In one run; null where they cannot be counted.
    pub calls: Option<u64>,
    /// Null where it is decided at run time.
    pub frame_bytes: Option<Bytes>,
    pub canary: bool,
    pub probes: Option<u32>,
    pub ns_per_call: Option<Interval>,
    /// In one run.
    pub ns: Interval,
    /// Results from before there was sampling lack it, and their times are predictions.
    #[serde(flatten)]
    pub measured: Option<MeasuredCost>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MeasuredCost {
    #[serde(flatten)]
    pub origin: Origin,
    pub binary: String,
    /// The intervals of all functions hold at once.
    #[serde(flatten)]
    pub share: Share,
    /// Whether its interval lies above zero.
    pub pays: bool,
    /// Its part of the baseline's time.
    pub baseline_pct: f64,
    /// What the profile did to it, as figures and in words.
    pub added: Signs,
    pub changes: Vec<String>,
    /// The functions that count as parts of it, as only one side inlines them here.
    pub inlined_on_one_side: Vec<String>,
    /// Only the most expensive functions have them.
    pub listings: Option<Listings>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Listings {
    pub baseline: Vec<Line>,
    pub protected: Vec<Line>,
}

/// A part of the overhead that no changed function accounts for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Unplaced {
    pub name: String,
    #[serde(flatten)]
    pub share: Share,
}

/// The functions whose frames are at least this large, and less than twice that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FrameClass {
    pub frame_bytes: Bytes,
    pub functions: u32,
    pub calls: u64,
    /// The calls of those that the profile changes.
    pub paying_calls: u64,
}

/// How much was sampled, on each side.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Sampling {
    pub passes: u64,
    pub runs: u64,
    pub samples: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Attribution {
    pub sweep: String,
    /// As its sweep measured it.
    pub variant: Row,
    /// The sweep of `leaf` that gave `curve`.
    pub curve_sweep: String,
    pub curve: Vec<CallCost>,
    pub frames: Vec<FrameClass>,
    /// Those that ran and that the profile changes, the most expensive first.
    pub functions: Vec<FunctionCost>,
    #[serde(default)]
    pub unplaced: Vec<Unplaced>,
    /// The sum of `functions` and `unplaced`.
    pub measured_pct: Interval,
    /// Null in results from before there was sampling.
    #[serde(default)]
    pub sampling: Option<Sampling>,
    pub conclusion: String,
    pub warnings: Vec<Warning>,
}
