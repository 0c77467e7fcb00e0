//! The `sweep` job: its request, and its result as it is shown.

use crate::host::Host;
use crate::input::InputError;
use crate::input::document::Field;
use crate::input::fields::missing;
use crate::jobs::Job;
use crate::sweep::build::Compiler;
use crate::sweep::finding::{Conclusions, Warning};
use crate::sweep::revision::Revision;
use crate::sweep::spec::Spec;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, ToSchema)]
pub struct SweepRequest {
    pub spec: Spec,
}

impl SweepRequest {
    pub fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "spec"])?;
        Ok(Self { spec: root.read("spec", Spec::read_root)?.ok_or_else(|| missing("spec"))? })
    }
}

/// The `sweep` object of a result: the job, with what is needed to repeat it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Sweep)]
pub struct SweepInfo {
    #[serde(flatten)]
    pub job: Job,
    pub seed: u64,
    pub spec: Spec,
    pub generator_source: String,
    /// The names of the generator's parameters.
    pub params: Vec<String>,
    /// Those of them whose values are numbers.
    pub numeric: Vec<String>,
    /// The parameter that curves run along.
    pub swept: Option<String>,
    /// The other parameters that take several values.
    pub varied: Vec<String>,
    pub compilers: Vec<Compiler>,
    pub builds: Vec<Commands>,
    pub coalmine_version: String,
    pub harness_digest: String,
    /// A hash of the copy of a program's source that was built.
    pub source_digest: Option<String>,
    /// One for each program of a suite, or for a single one that came as an archive or a package.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<crate::sweep::source::Source>,
    /// The two commits, where a program was compared with a revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    /// What a program's passes have taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_seconds: Option<f64>,
    /// Whether it came from an archive.
    #[serde(default)]
    pub imported: bool,
}

/// The exact command lines of one build, quoted as for a shell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Commands {
    pub compiler: String,
    pub opt: crate::profile::Opt,
    pub profile: String,
    pub baseline: String,
    /// Why there are no commands.
    pub unsupported: Option<String>,
    pub compile: Option<String>,
    /// `padding.o unit.o` is repeated for each layout.
    pub link: Option<String>,
}

/// What a sweep would do.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Plan)]
pub struct Forecast {
    pub name: String,
    pub points: u32,
    pub variants: u64,
    pub unsupported_variants: u64,
    pub chunks: u32,
    /// Assumes that one call takes microseconds at most. A program's builds come on top.
    pub expected_seconds: f64,
    pub compilers: Vec<Compiler>,
    pub builds: Vec<Commands>,
    pub warnings: Vec<Warning>,
}

/// A sweep's result without its rows, which are streamed after it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub format_version: u32,
    pub sweep: SweepInfo,
    pub hosts: Vec<Host>,
    /// Only in the output of a command that was given a limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateResult>,
    #[serde(flatten)]
    pub conclusions: Conclusions,
}

/// What a gate made of a sweep.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct GateResult {
    pub verdict: GateVerdict,
    pub text: String,
    /// About how long measuring would have to take, where a program's gate cannot tell.
    pub seconds_needed: Option<f64>,
}

/// Several verdicts combine into the one that comes last here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GateVerdict {
    Passed,
    CannotTell,
    NotJudged,
    Failed,
}
