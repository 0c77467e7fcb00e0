//! What a sweep says in words: findings about its curves, and warnings about their worth.

use crate::profile::Opt;
use crate::subject::param::Point;
use crate::sweep::answer::Answer;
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
    /// Its first, middle and last points, where its overheads span orders of magnitude. Its means
    /// then stand for no point, and are never shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spots: Vec<Spot>,
    /// In a suite, one for each program. Each weighs the same in `mean_pct`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<ProgramMean>,
    /// Their mean, judged as each of them is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overall: Option<ProgramMean>,
}

/// One program of a suite under one build: a cell of the heat map.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProgramMean {
    pub name: String,
    /// That of its first figure that failed, if any did.
    pub status: Status,
    /// The geometric mean of its figures. Null unless all were compared with their baseline.
    pub pct: Option<Interval>,
    pub verdict: Option<Verdict>,
    /// It does not work even under the spec's baseline, so the suite's mean is over the others.
    pub is_left_out: bool,
}

/// One point of a curve. It has no figures where the code is the baseline's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Spot {
    /// Where it lies, as `4 KiB` or `n=10`.
    pub at: String,
    pub pct: Option<Interval>,
    pub ns: Option<Interval>,
}

impl CurveSummary {
    /// The point that stands for it where its mean cannot.
    pub fn middle(&self) -> Option<&Spot> {
        self.spots.get(1)
    }

    /// Its mean overhead, unless its overheads span orders of magnitude.
    pub fn telling_mean(&self) -> Option<Interval> {
        if self.spots.is_empty() { self.mean_pct } else { None }
    }
    /// Whether every point has the baseline's code.
    pub fn is_same_code(&self) -> bool {
        self.is_whole() && self.verdicts.keys().all(|verdict| *verdict == Verdict::SameCode)
    }

    /// Whether every point that was not skipped was compared with its baseline, so that its mean stands for them all.
    pub fn is_whole(&self) -> bool {
        if self.programs.is_empty() {
            !self.verdicts.is_empty()
                && self.failures.keys().all(|status| *status == Status::Skipped)
        } else {
            self.kept().next().is_some() && self.kept().all(|one| one.verdict.is_some())
        }
    }

    /// The programs of a suite that its mean is over.
    pub fn kept(&self) -> impl Iterator<Item = &ProgramMean> {
        self.programs.iter().filter(|program| !program.is_left_out)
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
    /// Along `axis`: where a step lies, how long a period is, or where the baseline's code ends.
    pub place: Option<Interval>,
    /// `frame_bytes`, or the swept parameter where the frame does not change.
    pub axis: String,
    /// What changes in the machine code at `place`, or which cache's size lies there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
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
    #[serde(default)]
    pub answers: Vec<Answer>,
    /// Whether any variant at all was timed.
    pub has_times: bool,
    /// How many variants failed in each way, baselines and controls included.
    #[serde(default)]
    pub failures: BTreeMap<Status, u64>,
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
        let mut compared = self
            .curves
            .iter()
            .filter(|summary| summary.curve.profile != crate::profile::CONTROL)
            .peekable();
        match compared.peek() {
            Some(_) => compared.any(|summary| {
                summary.mean_pct.is_some() || summary.verdicts.contains_key(&Verdict::SameCode)
            }),
            None => self.has_times,
        }
    }

    /// Each curve that has findings, with their texts.
    pub fn findings_by_curve(&self) -> Vec<(&Curve, Vec<&str>)> {
        let curves = self.findings.chunk_by(|a, b| a.curve == b.curve);
        curves.map(|own| (&own[0].curve, own.iter().map(|one| &*one.text).collect())).collect()
    }

    /// The one line that stands for a sweep in a list.
    pub fn headline(&self) -> Option<&str> {
        self.answers.first().map(|answer| &*answer.text)
    }
}
