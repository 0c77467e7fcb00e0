//! A small set of exemptions that brings a profile's cost within a budget.

use crate::ids::{BenchmarkId, BuildId};
use crate::input::InputError;
use crate::input::document::Field;
use crate::input::fields::{budget, required};
use crate::jobs::explain::VariantRequest;
use crate::jobs::signs::Origin;
use crate::jobs::split::Cost;
use crate::profile::Opt;
use crate::profile::exempt::{Exemptions, Protection};
use crate::sweep::Sweep;
use crate::sweep::finding::Warning;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Picks a profile of a program's sweep. Without `at` or `variant`, all of its benchmarks count.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TrimRequest {
    #[serde(flatten)]
    pub picked: VariantRequest,
    /// In percent.
    #[schema(minimum = 0)]
    pub budget: f64,
}

impl TrimRequest {
    pub fn read(root: &Field<'_>) -> Result<Self, InputError> {
        Ok(Self {
            picked: VariantRequest::read(root, &["budget"])?,
            budget: required(root, "budget", budget)?,
        })
    }
}

/// The input of a `trim` job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrimInput {
    /// A copy, so that the job still works when its sweep is deleted.
    pub sweep: Sweep,
    pub sweep_id: String,
    pub build: BuildId,
    pub benchmarks: Vec<BenchmarkId>,
    pub budget_pct: f64,
    /// The time of each measurement.
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TrimOutcome {
    /// The profile is not surely over the budget, so nothing is exempted.
    Unneeded,
    Trimmed,
    /// Nothing short of dropping a flag fits.
    NothingFits,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Trim {
    pub sweep: String,
    pub profile: String,
    pub compiler: String,
    pub opt: Opt,
    pub benchmarks: Vec<String>,
    pub budget_pct: f64,
    pub outcome: TrimOutcome,
    /// Both are geometric means from `final_sweep`, which had no part in choosing the exemptions.
    pub before: Cost,
    /// Null if no exemption was tried.
    pub after: Option<Cost>,
    pub final_sweep: String,
    /// Null when the interval holds the budget.
    pub fits: Option<bool>,
    /// For a profile of your own.
    #[schema(value_type = std::collections::BTreeMap<String, Vec<String>>)]
    pub exempt: Exemptions,
    #[serde(flatten)]
    pub given_up: GivenUp,
    /// The exemptions that were left out, as they did not apply or the program failed with them.
    #[serde(default)]
    #[schema(value_type = std::collections::BTreeMap<String, Vec<String>>)]
    pub unusable: Exemptions,
    pub headline: String,
    pub warnings: Vec<Warning>,
}

impl Trim {
    /// `None` if there is nothing to commit.
    pub fn patch(&self) -> Option<&[u8]> {
        Some(self.given_up.patch.bytes())
            .filter(|patch| self.outcome == TrimOutcome::Trimmed && !patch.is_empty())
    }

    /// The table of a spec that defines the trimmed profile.
    pub fn profile_toml(&self) -> String {
        let lists = self.exempt.iter().map(|(protection, names)| {
            format!("exempt.{protection} = {}\n", toml::Value::from(names.clone()))
        });
        format!(
            "[profile.trimmed]\nextends = {}\n{}",
            toml::Value::from(&*self.profile),
            lists.into_iter().collect::<String>()
        )
    }
}

/// What some exemptions do to a source, and to the machine code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GivenUp {
    pub kept: Vec<Kept>,
    /// The functions that lost a protection, in any binary of the build.
    pub exempted: Vec<Exempted>,
    /// A unified diff, for `patch -p1` or `git apply` at the top of the source. Its first lines say what else is needed.
    #[schema(value_type = String)]
    pub patch: Patch,
    /// What must be done by flags, as no attribute does it.
    pub file_flags: Vec<FileFlags>,
    /// The files that were changed too, but come from the spec and so are not in the patch.
    #[serde(default)]
    pub spec_files: Vec<String>,
}

impl GivenUp {
    /// What was measured and no diff can do, each as a step to take.
    pub fn further_steps(&self) -> Vec<String> {
        let flags = self.file_flags.iter().map(|FileFlags { file, flags }| {
            format!("compile {file} with {} after all other flags", flags.join(" "))
        });
        let files =
            self.spec_files.iter().map(|file| format!("exempt the functions in the spec's {file}"));
        flags.chain(files).collect()
    }

    /// Puts the further steps before a diff, where `patch` and `git apply` skip them.
    pub fn set_patch(&mut self, diff: &[u8]) {
        let mut head: String =
            self.further_steps().iter().map(|step| format!("#   {step}\n")).collect();
        if !head.is_empty() {
            head = format!(
                "# Applying this patch is not enough. For the cost that was measured, also:\n{head}\n"
            );
        }
        self.patch = [head.as_bytes(), diff].concat().into();
    }
}

/// A source need not be UTF-8, and its patch must keep every byte.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Patch {
    Text(String),
    Bytes(Vec<u8>),
}

impl Patch {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl Default for Patch {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<Vec<u8>> for Patch {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }
}

/// How many functions had a protection, and how many of them still do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Kept {
    pub protection: Protection,
    pub before: u64,
    pub after: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Exempted {
    pub name: String,
    #[serde(flatten)]
    pub origin: Origin,
    pub protections: Vec<Protection>,
    /// Says which array it holds, or which local's address it passes on. Null if it does neither.
    pub exposure: Option<String>,
    /// The executables and shared libraries that hold it.
    #[serde(default)]
    pub binaries: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FileFlags {
    pub file: String,
    /// They must come after the build's other flags.
    pub flags: Vec<String>,
}
