//! The result of one variant, as it is shown and exported.

use crate::input::{InputError, unknown};
use crate::job::Sweep;
use crate::param::Point;
use crate::spec::Opt;
use crate::units::{Bytes, signed};
use crate::variant::Status;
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

/// A figure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn around(value: f64, half_width: f64) -> Self {
        Self { value, low: value - half_width, high: value + half_width }
    }

    pub fn half_width(&self) -> f64 {
        (self.high - self.low) / 2.0
    }

    pub fn holds(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn times(&self, factor: f64) -> Self {
        Self { value: self.value * factor, low: self.low * factor, high: self.high * factor }
    }

    /// Nanoseconds, in the unit that suits them.
    pub fn describe_time(&self) -> String {
        match self.value.abs() {
            1e6.. => self.times(1e-6).describe(" ms"),
            1e3.. => self.times(1e-3).describe(" µs"),
            _ => self.describe(" ns"),
        }
    }

    /// As `+1.20 ns [+1.10, +1.30]`; `unit` brings its own space.
    pub fn describe(&self, unit: &str) -> String {
        format!("{}{unit} [{}, {}]", signed(self.value), signed(self.low), signed(self.high))
    }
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
    #[schema(value_type = indexmap::IndexMap<String, crate::param::Value>)]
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
    pub program: Option<crate::program::runs::ProgramFields>,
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

/// Which rows to read. An empty list lets all through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub compilers: Vec<String>,
    pub opts: Vec<Opt>,
    pub profiles: Vec<String>,
    pub statuses: Vec<Status>,
    pub verdicts: Vec<Verdict>,
    /// The one row with this id.
    pub variant: Option<u32>,
    /// Values that parameters must have.
    pub params: Point,
}

impl Filter {
    /// Refuses a name that the sweep does not have, which would only ever match nothing.
    pub fn check(&self, sweep: &Sweep) -> Result<(), InputError> {
        fn among<'a>(
            (field, kind): (&str, &str),
            wanted: impl IntoIterator<Item = &'a String>,
            known: impl Iterator<Item = String>,
        ) -> Result<(), InputError> {
            let known: indexmap::IndexSet<String> = known.collect();
            match wanted.into_iter().find(|name| !known.contains(*name)) {
                Some(name) => Err(InputError::field(
                    field,
                    unknown(kind, name, known.iter().map(String::as_str)),
                )),
                None => Ok(()),
            }
        }
        let opts: Vec<String> = self.opts.iter().map(Opt::to_string).collect();
        among(
            ("compiler", "compiler"),
            &self.compilers,
            sweep.compilers.iter().map(|compiler| compiler.name.clone()),
        )?;
        among(
            ("opt", "level"),
            &opts,
            sweep
                .builds
                .iter()
                .flat_map(|build| [build.opt, build.spec_opt])
                .map(|opt| opt.to_string()),
        )?;
        among(
            ("profile", "profile"),
            &self.profiles,
            sweep.builds.iter().map(|build| build.profile.clone()),
        )?;
        among(("at", "parameter"), self.params.keys(), sweep.params.iter().cloned())
    }
}

/// What rows can be sorted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Column {
    Point,
    Compiler,
    Opt,
    Profile,
    Frame,
    Time,
    Overhead,
    Verdict,
}

/// Rows that lack the value come last, either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub by: Column,
    pub is_descending: bool,
}

/// The little that a chart needs of a row.
#[derive(Clone, Copy, Debug)]
pub struct Plotted {
    pub number: u32,
    /// The baseline's frame, at which the variants of a point line up.
    pub frame: Option<Bytes>,
    pub ns: Option<f64>,
    /// In percent or in nanoseconds, as was asked for.
    pub overhead: Option<Interval>,
}
