//! What becomes of each of coalmine's own bugs under each profile.

use crate::host::Host;
use crate::input::document::Field;
use crate::input::{InputError, fields};
use crate::profile::exempt::Protection;
use crate::profile::{Opt, opt};
use crate::sweep::build::Compiler;
use crate::sweep::row::Interval;
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, ToSchema)]
pub struct DetectRequest {
    /// By default, or as `all`, every built-in profile that is a protection.
    #[schema(min_items = 1)]
    pub profiles: Option<Vec<String>>,
    #[schema(min_items = 1)]
    pub compilers: Option<Vec<String>>,
    #[schema(min_items = 1)]
    pub opt: Option<Vec<Opt>>,
    /// A sweep that gives the profiles, compilers and levels, and what each costs.
    pub cost: Option<String>,
}

impl DetectRequest {
    pub fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "profiles", "compilers", "opt", "cost"])?;
        let asked = Self {
            profiles: root
                .read("profiles", |field| fields::list(field, fields::name))?
                .filter(|names| *names != ["all"]),
            compilers: root.read("compilers", fields::compilers)?,
            opt: root.read("opt", |field| fields::list(field, opt::opt))?,
            cost: root.read("cost", Field::text)?,
        };
        let chooses = asked.profiles.is_some() || asked.compilers.is_some() || asked.opt.is_some();
        if asked.cost.is_some() && chooses {
            return Err(InputError::field(
                "cost",
                "the sweep in `cost` gives the profiles, compilers and levels; leave those out",
            ));
        }
        Ok(asked)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Detection {
    pub host: Host,
    pub compilers: Vec<Compiler>,
    pub bugs: Vec<Bug>,
    /// One for each bug and each supported profile, compiler and level.
    pub cells: Vec<Cell>,
    pub profiles: Vec<Score>,
    pub thresholds: Vec<Threshold>,
    /// The sweep that gave the costs.
    pub cost: Option<CostSource>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Bug {
    pub name: String,
    pub about: String,
    /// Whether a crash comes before the harm. Otherwise the crash is the harm.
    pub crash_stops_it: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schema(as = Fate)]
pub enum BugOutcome {
    /// A protection reported it.
    Detected,
    /// A signal ended it, with no report.
    Crashed,
    /// It ran to its end and did no harm.
    Neutralised,
    Missed,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Cell {
    pub bug: String,
    pub profile: String,
    pub compiler: String,
    pub opt: Opt,
    /// Null if the bug could not be staged, or its twin did not run clean.
    pub outcome: Option<BugOutcome>,
    /// The protection that detected it, or the signal of its crash.
    pub by: Option<String>,
    pub stopped: bool,
    pub twin_clean: bool,
    pub detail: Option<String>,
}

/// One profile's cells taken together.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Score {
    pub profile: String,
    pub compiler: String,
    pub opt: Opt,
    pub unsupported: Option<String>,
    pub stopped: Option<u32>,
    /// The protections that the profile takes off some functions. Its bugs were run without them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exempt: Vec<Protection>,
    pub cost: Option<SweepCost>,
    /// No other profile stops more for no more, or as much for surely less.
    pub best: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct SweepCost {
    pub baseline: String,
    /// Null for a baseline, for a profile that left the sweep's code the same, and after a failure.
    pub overhead_pct: Option<Interval>,
    /// What became of some of the sweep's points under it, which leaves it without a cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The middle point, if the cost is taken there because it spans orders of magnitude.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CostSource {
    pub sweep: String,
    pub name: String,
    pub baseline: String,
    pub cpu: String,
}

/// The smallest local array for which a protector mode adds a canary.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Threshold {
    pub profile: String,
    pub compiler: String,
    pub opt: Opt,
    #[serde(rename = "type")]
    pub element: String,
    /// Null if no array of up to 4,096 elements gets one.
    pub from_elements: Option<u32>,
    pub from_bytes: Option<Bytes>,
}

impl Bug {
    pub fn is_stopped(&self, outcome: BugOutcome) -> bool {
        match outcome {
            BugOutcome::Detected | BugOutcome::Neutralised => true,
            BugOutcome::Crashed => self.crash_stops_it,
            BugOutcome::Missed => false,
        }
    }
}

impl Score {
    pub fn compiler_and_level(&self) -> (&str, Opt) {
        (&self.compiler, self.opt)
    }

    /// Where it stands on an axis of cost.
    pub fn price(&self) -> Option<Interval> {
        let cost = self.cost.as_ref().filter(|cost| cost.failure.is_none())?;
        Some(cost.overhead_pct.unwrap_or(Interval::around(0.0, 0.0)))
    }
}
