//! The git revision that a program is compared with, and the names of the rows that this adds.

use crate::profile::Opt;
use crate::sweep::row::Interval;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// It ends the profile of a row that sets the source as it is against the revision.
const NOW: &str = "@now";

/// The two commits of a sweep with `against`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Revision {
    /// As the spec names it.
    pub name: String,
    pub commit: String,
    /// The commit that the source was at.
    pub head: String,
    /// Whether the source had changes that were not committed.
    pub is_modified: bool,
    /// The files that the build command names. The revision's build has them even if git does not track them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named_files: Vec<String>,
}

/// What has happened under one profile since the revision, in geometric means over the benchmarks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub compiler: String,
    pub opt: Opt,
    pub profile: String,
    /// How much slower the program is. Null if its code is the same, or some benchmark failed.
    pub slower_pct: Option<Interval>,
    /// By how many points the profile's overhead has grown. Null for a baseline too.
    pub dearer_points: Option<Interval>,
    pub text: String,
}

/// The profile of the row that builds the revision.
pub fn earlier(profile: &str, revision: &str) -> String {
    match revision {
        "now" => format!("{profile}@now^0"),
        _ => format!("{profile}@{revision}"),
    }
}

/// The profile of the row that measures the change since the revision.
pub fn change(profile: &str) -> String {
    format!("{profile}{NOW}")
}

/// The profile under which a row measures the change, if it does.
pub fn changed(profile: &str) -> Option<&str> {
    profile.strip_suffix(NOW)
}

impl Revision {
    /// As `abc1234 with changes against HEAD~1 (def5678)`.
    pub fn describe(&self) -> String {
        let changes = if self.is_modified { " with uncommitted changes" } else { "" };
        format!("{:.10}{changes} against {} ({:.10})", self.head, self.name, self.commit)
    }
}
