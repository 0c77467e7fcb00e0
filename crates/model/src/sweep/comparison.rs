//! Two sweeps side by side. Every difference is B's overhead less A's, in percentage points.

use crate::host::Host;
use crate::profile::Opt;
use crate::subject::param::Point;
use crate::sweep::answer::Answer;
use crate::sweep::build::Compiler;
use crate::sweep::finding::Warning;
use crate::sweep::row::{Interval, Verdict};
use crate::sweep::variant::Status;
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::Arc;
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Comparison {
    pub format_version: u32,
    pub answers: Vec<Answer>,
    pub a: ComparedSweep,
    pub b: ComparedSweep,
    pub warnings: Vec<Warning>,
    pub curves: Vec<CurvePair>,
    pub results: Vec<RowPair>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ComparedSweep {
    pub id: String,
    pub name: String,
    pub swept: Option<String>,
    pub hosts: Vec<Host>,
    pub compilers: Vec<Compiler>,
    /// Its rows, baselines aside, that the other sweep has no match for.
    pub unmatched: u64,
    /// The first few of them.
    pub unmatched_examples: Vec<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct CurvePair {
    pub label: String,
    pub profile: String,
    /// Matched points.
    pub points: u32,
    /// Each sweep's mean overhead. Unknown unless both are means over the same points.
    pub a_pct: Option<Interval>,
    pub b_pct: Option<Interval>,
    pub difference_pct: Option<Interval>,
    /// False where the overheads span orders of magnitude, so that those means stand for no point.
    pub means_tell: bool,
    pub verdicts: BTreeMap<Verdict, u32>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct RowPair {
    /// Its place in `curves`.
    pub curve: usize,
    #[schema(value_type = indexmap::IndexMap<String, crate::subject::param::Value>)]
    pub params: Arc<Point>,
    pub opt: Opt,
    #[serde(skip)]
    pub spec_opt: Opt,
    #[schema(value_type = String)]
    pub profile: Arc<str>,
    pub a: ComparedRow,
    pub b: ComparedRow,
    /// Unknown unless one row has an overhead, and the other has one too or is the baseline's code.
    #[schema(value_type = Option<f64>)]
    pub difference_pct: Number,
    #[schema(value_type = Option<f64>)]
    pub low_pct: Number,
    #[schema(value_type = Option<f64>)]
    pub high_pct: Number,
    /// `slower` when the profile costs more in B, and `faster` when it costs less.
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ComparedRow {
    #[serde(serialize_with = "as_text")]
    #[schema(value_type = String)]
    pub id: u32,
    #[serde(flatten)]
    #[schema(value_type = RowNames)]
    pub names: Arc<RowNames>,
    #[serde(skip)]
    pub passes: Option<u32>,
    #[serde(skip)]
    pub cpus: Option<u16>,
    pub status: Status,
    pub verdict: Option<Verdict>,
    /// What it measured and what its baseline did, in `unit`.
    #[schema(value_type = Option<f64>)]
    pub value: Number,
    #[schema(value_type = Option<f64>)]
    pub baseline_value: Number,
    #[schema(value_type = Option<f64>)]
    pub overhead_pct: Number,
    #[schema(value_type = Option<f64>)]
    pub low_pct: Number,
    #[schema(value_type = Option<f64>)]
    pub high_pct: Number,
}

/// What many rows have in common, and share in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
pub struct RowNames {
    pub compiler: String,
    pub baseline: String,
    pub unit: String,
}

/// An `Option<f64>` in half the room. JSON has null for the NaN that stands for none.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Number(f64);

impl Number {
    pub fn get(self) -> Option<f64> {
        Some(self.0).filter(|value| !value.is_nan())
    }
}

impl From<Option<f64>> for Number {
    fn from(value: Option<f64>) -> Self {
        Self(value.unwrap_or(f64::NAN))
    }
}

fn as_text<S: serde::Serializer>(number: &u32, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}

impl RowPair {
    /// Whether one row has a result and the other has none, or they failed in different ways.
    pub fn has_other_status(&self) -> bool {
        self.a.status != self.b.status
    }

    /// Whether the profile changes the code in only one of the sweeps.
    pub fn has_other_code(&self) -> bool {
        let same_code = Some(Verdict::SameCode);
        !self.has_other_status() && (self.a.verdict == same_code) != (self.b.verdict == same_code)
    }
    pub fn difference(&self) -> Option<Interval> {
        Some(Interval {
            value: self.difference_pct.get()?,
            low: self.low_pct.get()?,
            high: self.high_pct.get()?,
        })
    }
}

impl ComparedRow {
    pub fn pct(&self) -> Option<Interval> {
        Some(Interval {
            value: self.overhead_pct.get()?,
            low: self.low_pct.get()?,
            high: self.high_pct.get()?,
        })
    }
}
