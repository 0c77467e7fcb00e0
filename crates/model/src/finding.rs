//! What a sweep says in words: findings about its curves, and warnings about their worth.

use crate::param::Point;
use crate::row::{Interval, Verdict};
use crate::spec::Opt;
use crate::variant::Status;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use utoipa::ToSchema;

/// What the variants of a curve have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Curve {
    pub compiler: String,
    pub opt: Opt,
    pub profile: String,
    pub baseline: String,
    /// The parameters, other than the swept one, that tell it from the sweep's other curves.
    #[schema(value_type = indexmap::IndexMap<String, crate::param::Value>)]
    pub params: Point,
}

impl Curve {
    /// The profile, and its baseline where that is not the usual one.
    pub fn comparison(&self) -> String {
        match self.baseline.as_str() {
            "none" => self.profile.clone(),
            baseline => format!("{} vs {baseline}", self.profile),
        }
    }
}

impl fmt::Display for Curve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -{} {}", self.compiler, self.opt, self.comparison())?;
        self.params.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

/// A whole curve in a few figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CurveSummary {
    #[serde(flatten)]
    pub curve: Curve,
    pub points: u32,
    /// The mean, over its timed points, of the overhead in percent.
    pub mean_pct: Option<Interval>,
    /// The same in nanoseconds.
    pub mean_ns: Option<Interval>,
    /// The lowest and highest overhead of a point, in percent.
    pub range_pct: Option<[f64; 2]>,
    pub verdicts: BTreeMap<Verdict, u32>,
    pub failures: BTreeMap<Status, u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub kind: FindingKind,
    #[serde(flatten)]
    pub curve: Curve,
    /// The finding as a plain statement, without the curve's name.
    pub text: String,
    /// Its size, in `unit`.
    pub estimate: Option<Interval>,
    pub unit: Option<String>,
    /// Where a step lies, or how long a period is, in bytes of frame.
    pub frame_bytes: Option<Interval>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FindingKind {
    SameCode,
    NoDifference,
    Flat,
    Mean,
    Slope,
    Step,
    Period,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    pub kind: WarningKind,
    /// What is wrong, and the remedy.
    pub text: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum WarningKind {
    Unsupported,
    Failed,
    LeftOut,
    FailingControl,
    BusyHost,
    Drift,
    TwoSpeed,
    Note,
}

/// Everything that analysis says about a sweep as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Conclusions {
    /// Whether any variant at all was timed.
    pub has_times: bool,
    pub curves: Vec<CurveSummary>,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Warning>,
}

impl Conclusions {
    /// Whether anything that was asked for could be compared with its baseline.
    pub fn has_results(&self) -> bool {
        let has_verdicts = |summary: &CurveSummary| {
            summary.mean_pct.is_some() || summary.verdicts.contains_key(&Verdict::SameCode)
        };
        let mut compared = self
            .curves
            .iter()
            .filter(|summary| summary.curve.profile != crate::profile::CONTROL)
            .peekable();
        match compared.peek() {
            Some(_) => compared.any(has_verdicts),
            None => self.has_times,
        }
    }

    /// The one line that stands for a sweep in a list.
    pub fn headline(&self) -> Option<String> {
        let compared =
            self.curves.iter().filter(|summary| summary.curve.profile != crate::profile::CONTROL);
        let means = compared.filter_map(|summary| Some((&summary.curve, summary.mean_pct?)));
        let (curve, mean) =
            means.max_by(|(_, a), (_, b)| a.value.abs().total_cmp(&b.value.abs()))?;
        Some(format!("{curve}: {}", mean.describe("%")))
    }
}
