//! Why one variant is slower or faster than its baseline.

use crate::host::Host;
use crate::input::InputError;
use crate::input::document::Field;
use crate::input::fields::missing;
use crate::profile::Opt;
use crate::profile::opt::opt;
use crate::subject::param::{Point, Value};
use crate::subject::read_program::seconds;
use crate::sweep::filter::Filter;
use crate::sweep::finding::Warning;
use crate::sweep::row::{Interval, Row};
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Picks one variant of a sweep: by its row's id, or by as many of the rest as that takes.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = ExplainRequest)]
pub struct VariantRequest {
    pub sweep: String,
    #[schema(value_type = Option<String>)]
    variant: Option<u32>,
    #[schema(value_type = Option<indexmap::IndexMap<String, Value>>)]
    at: Option<Point>,
    /// One of a suite.
    program: Option<String>,
    profile: Option<String>,
    compiler: Option<String>,
    opt: Option<Opt>,
    /// For a program, how long a measurement may take.
    #[schema(minimum = 1, maximum = 86400)]
    pub seconds: Option<f64>,
}

impl VariantRequest {
    /// `more` are the other keys that the request may have.
    pub fn read(root: &Field<'_>, more: &[&str]) -> Result<Self, InputError> {
        let keys =
            ["kind", "sweep", "variant", "at", "program", "profile", "compiler", "opt", "seconds"];
        root.only(&[&keys, more].concat())?;

        Ok(Self {
            sweep: root.read("sweep", Field::text)?.ok_or_else(|| missing("sweep"))?,
            variant: root.read("variant", row_id)?,
            at: root.read("at", |field| field.entries(Value::read))?,
            program: root.read("program", Field::text)?,
            profile: root.read("profile", Field::text)?,
            compiler: root.read("compiler", Field::text)?,
            opt: root.read("opt", opt)?,
            seconds: root.read("seconds", |field| seconds(field, 1.0))?,
        })
    }

    pub fn filter(&self) -> Filter {
        let mut params = self.at.clone().unwrap_or_default();
        params.extend(
            self.program
                .clone()
                .map(|name| (crate::subject::suite::PROGRAM.to_owned(), Value::Text(name))),
        );
        Filter {
            variant: self.variant,
            params,
            profiles: self.profile.clone().into_iter().collect::<Vec<_>>(),
            compilers: self.compiler.clone().into_iter().collect::<Vec<_>>(),
            opts: self.opt.into_iter().collect::<Vec<_>>(),
            ..Filter::default()
        }
    }
}

/// The input of an `explain` job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExplainInput {
    /// A copy, so that the job still works when its sweep is deleted.
    pub sweep: crate::sweep::Sweep,
    pub sweep_id: String,
    pub row: Row,
    /// How long a program is sampled, if that was asked for.
    #[serde(default)]
    pub seconds: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    pub sweep: String,
    /// The variant, as its sweep measured it.
    pub variant: Row,
    pub host: Host,
    #[serde(flatten)]
    pub split: Breakdown,
    pub cause: Cause,
    /// The cause in one sentence.
    pub conclusion: String,
    #[serde(flatten)]
    pub evidence: Evidence,
    pub warnings: Vec<Warning>,
}

/// From stand-alone programs. `check` and `rest` add up to `total`, and are null without a placebo.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Breakdown {
    /// Protected against baseline.
    pub total: Part,
    /// Protected against placebo: the protection's own instructions.
    pub check: Option<Part>,
    /// Placebo against baseline: code size, placement and the frame.
    pub rest: Option<Part>,
}

/// A difference, over the baseline's time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Part {
    pub overhead_pct: f64,
    pub low_pct: f64,
    pub high_pct: f64,
    pub overhead_ns: f64,
    pub low_ns: f64,
    pub high_ns: f64,
}

impl Part {
    pub fn new(pct: Interval, ns: Interval) -> Self {
        Self {
            overhead_pct: pct.value,
            low_pct: pct.low,
            high_pct: pct.high,
            overhead_ns: ns.value,
            low_ns: ns.low,
            high_ns: ns.high,
        }
    }

    pub fn pct(&self) -> Interval {
        Interval { value: self.overhead_pct, low: self.low_pct, high: self.high_pct }
    }

    pub fn ns(&self) -> Interval {
        Interval { value: self.overhead_ns, low: self.low_ns, high: self.high_ns }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Check,
    Rest,
    Both,
    Negligible,
    Unclear,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub baseline: Side,
    pub protected: Side,
    pub placebo: Option<Side>,
    /// How the placebo was verified, or why there is none.
    pub placebo_note: String,
    /// Where `counts` come from, or why there are none.
    pub counts_note: String,
    /// How many stand-alone programs each side had.
    pub layouts: usize,
}

/// One of the compared builds of a point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Side {
    pub code_bytes: Bytes,
    pub assembly: Vec<Line>,
    /// How much of its frames it fills that the baseline does not, if the code decides that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleared_bytes: Option<Bytes>,
    /// From the top of the frame down.
    pub slots: Vec<Slot>,
    /// By the function's offset in a cache line.
    pub by_code_offset: Vec<AtOffset>,
    /// By how far down a page the stack was moved.
    pub by_stack_offset: Vec<AtOffset>,
    pub counts: Option<Counts>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Line {
    pub offset: u32,
    pub text: String,
    /// The protection that it belongs to.
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    Guard,
    Probe,
    Cet,
    Zeroing,
    Fortify,
    Check,
}

/// A part of a frame, as the machine code uses it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Slot {
    /// Of its lowest byte, from the caller's stack pointer.
    pub offset: i64,
    pub bytes: Bytes,
    pub kind: SlotKind,
}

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
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum SlotKind {
    #[strum(serialize = "return address")]
    ReturnAddress,
    #[strum(serialize = "canary")]
    Canary,
    #[strum(serialize = "saved register")]
    SavedRegister,
    /// Indexed, or used by its address. It is taken to reach up to the next slot.
    #[strum(serialize = "array")]
    Array,
    /// Read from a fixed place: a variable, or one element of an array.
    #[strum(serialize = "single value")]
    Value,
    #[strum(serialize = "padding or other")]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AtOffset {
    pub offset: u32,
    pub ns: f64,
}

/// For one call, calling loop included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    /// From valgrind's model of a processor, and not from the hardware.
    pub simulated: bool,
    pub instructions: f64,
    pub l1_data_misses: Option<f64>,
    pub last_level_misses: Option<f64>,
}

fn row_id(field: &Field<'_>) -> Result<u32, InputError> {
    u32::try_from(field.integer()?).map_err(|_| field.expected("a row's id"))
}
