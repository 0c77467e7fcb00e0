//! What a sweep says in words: findings about its curves, and warnings about their worth.

use crate::profile::Opt;
use crate::subject::param::Point;
use crate::sweep::revision::Change;
use crate::sweep::row::{Interval, Verdict};
use crate::sweep::variant::Status;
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
    #[schema(value_type = indexmap::IndexMap<String, crate::subject::param::Value>)]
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
        write!(f, "{} {}", self.opt.with(&self.compiler), self.comparison())?;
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

impl CurveSummary {
    /// Whether every point has the baseline's code.
    pub fn is_same_code(&self) -> bool {
        self.is_whole() && self.verdicts.keys().all(|verdict| *verdict == Verdict::SameCode)
    }

    /// Whether every point that was not skipped was compared with its baseline, so that its mean stands for them all.
    pub fn is_whole(&self) -> bool {
        !self.verdicts.is_empty() && self.failures.keys().all(|status| *status == Status::Skipped)
    }

    /// As "120 slower, 3 unclear", the commonest first.
    pub fn tally(&self) -> String {
        let verdicts = self.verdicts.iter().map(|(verdict, count)| (*count, verdict.to_string()));
        let mut all: Vec<_> = verdicts
            .chain(self.failures.iter().map(|(status, count)| (*count, status.to_string())))
            .collect();
        all.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        all.iter()
            .map(|(number, word)| format!("{} {word}", crate::units::count((*number).into())))
            .collect::<Vec<_>>()
            .join(", ")
    }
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
    /// Where a step lies, or how long a period is, along `axis`.
    pub place: Option<Interval>,
    /// `frame_bytes`, or the swept parameter where the frame does not change.
    pub axis: String,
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

impl FindingKind {
    /// Whether it says that the profile changes the time.
    pub fn is_a_difference(self) -> bool {
        !matches!(self, Self::SameCode | Self::NoDifference)
    }

    /// Where there is room for only some findings, the lower ranks come first.
    pub fn rank(self) -> u8 {
        match self {
            Self::Flat | Self::Mean | Self::Slope => 0,
            Self::Period | Self::Step => 1,
            Self::NoDifference => 2,
            Self::SameCode => 3,
        }
    }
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
    Lockstep,
    Precision,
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
    /// One for each compiler, level and profile, where a program was compared with a revision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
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

    /// The findings, with the most telling first. Curves of one profile are spread out, so that
    /// the first few cover every profile.
    pub fn ranked_findings(&self) -> Vec<&Finding> {
        let mut seen: BTreeMap<(u8, &str), u32> = BTreeMap::new();
        let mut ranked = Vec::new();
        for of_one_curve in self.findings.chunk_by(|a, b| a.curve == b.curve) {
            for (index, finding) in of_one_curve.iter().enumerate() {
                let rank = finding.kind.rank().max(u8::from(index > 0));
                let earlier = seen.entry((rank, &finding.curve.profile)).or_default();
                *earlier += 1;
                ranked.push(((rank, *earlier), finding));
            }
        }
        ranked.sort_by_key(|(place, _)| *place);
        ranked.into_iter().map(|(_, finding)| finding).collect()
    }

    /// The one line that stands for a sweep in a list.
    pub fn headline(&self) -> Option<String> {
        let finding = || {
            self.ranked_findings()
                .first()
                .map(|finding| format!("{}: {}", finding.curve, finding.text))
        };
        self.changes.first().map(|change| change.text.clone()).or_else(finding)
    }
}
