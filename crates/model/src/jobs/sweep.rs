//! The `sweep` job: its request, and its result as it is shown.

use crate::host::Host;
use crate::input::InputError;
use crate::input::document::Field;
use crate::input::fields::missing;
use crate::jobs::Job;
use crate::sweep::build::Compiler;
use crate::sweep::finding::{Conclusions, Warning};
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

/// A sweep's result, but for its rows, which are streamed after it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub format_version: u32,
    pub sweep: SweepInfo,
    pub hosts: Vec<Host>,
    #[serde(flatten)]
    pub conclusions: Conclusions,
}
