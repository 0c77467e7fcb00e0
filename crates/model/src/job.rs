//! Anything that is queued and stored, and the sweep as its main kind.

use crate::build::{Build, Compiler};
use crate::finding::{Conclusions, Curve, Warning};
use crate::host::Host;
use crate::param::Point;
use crate::seed::Seed;
use crate::spec::Spec;
use crate::units;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

/// The version of the JSON that `run`, `export` and the API give. Added fields do not raise it.
pub const FORMAT_VERSION: u32 = 1;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Sweep,
    Explain,
    Study,
    Split,
    Audit,
    Detect,
    Entropy,
    Odds,
}

impl Kind {
    /// Whether it asks what a protection buys, and not what it costs.
    pub fn is_inquiry(self) -> bool {
        matches!(self, Self::Audit | Self::Detect | Self::Entropy | Self::Odds)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
    Interrupted,
}

impl State {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    /// The row's key in this database; `id` is what users see.
    #[serde(skip)]
    pub key: i64,
    pub id: String,
    pub kind: Kind,
    pub name: String,
    pub state: State,
    /// The job that this one is a part of.
    pub parent: Option<String>,
    /// In UTC, as RFC 3339.
    pub created_at: String,
    pub finished_at: Option<String>,
    /// Why it failed.
    pub error: Option<String>,
    /// Its main finding, once it is done.
    pub headline: Option<String>,
    pub variants: u64,
    pub variants_done: u64,
    /// From 0 to 1, counting the chunk in progress.
    pub progress: f64,
    /// While it is queued: 1 if it is next.
    pub position: Option<u32>,
    /// While it is queued or running: a forecast of the time until it is done.
    pub seconds_left: Option<f64>,
}

impl Job {
    /// Its state in a few words, with its place or its progress.
    pub fn standing(&self) -> String {
        let left = self
            .seconds_left
            .map(|seconds| format!(", about {} left", units::wait(seconds)))
            .unwrap_or_default();
        match (self.state, self.position) {
            (State::Done, _) => self.state.to_string(),
            (state, Some(position)) => format!("{state} as number {position}{left}"),
            (state, None) => format!("{state} at {:.0}%{left}", 100.0 * self.progress),
        }
    }
}

/// A job's standing at a moment when it changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct JobEvent {
    pub state: State,
    pub progress: f64,
    pub variants: u64,
    pub variants_done: u64,
    /// For its own work, without the wait for jobs ahead of it.
    pub seconds_left: Option<f64>,
    pub error: Option<String>,
}

/// All that was decided before the first chunk, and enough to finish or repeat a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    /// With its seed and compilers filled in.
    pub spec: Spec,
    pub generator: String,
    pub generator_source: String,
    pub compilers: Vec<Compiler>,
    pub builds: Vec<Build>,
    pub points: u32,
    pub chunks: u32,
    pub params: Vec<String>,
    /// Those of them whose values are numbers.
    pub numeric: Vec<String>,
    /// The parameter that curves run along, and how many values it has.
    pub swept: Option<String>,
    pub curve_points: u32,
    /// The other parameters that take several values.
    pub varied: Vec<String>,
    pub harness: Harness,
    /// The digest of a program's source, once it has been copied.
    #[serde(default)]
    pub snapshot: Option<String>,
    /// What a program's first chunk found. Until then each benchmark counts as one point.
    #[serde(default)]
    pub survey: Option<crate::program::runs::Survey>,
    /// `None` when its chunks run on this machine.
    #[serde(default)]
    pub slurm: Option<crate::slurm::Slurm>,
    /// What a reader must know about where it ran.
    #[serde(default)]
    pub notes: Vec<String>,
    /// It came from an archive, so its C, flags and commands are a stranger's.
    #[serde(default)]
    pub imported: bool,
}

/// The code that did the timing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Harness {
    pub coalmine_version: String,
    /// Changes with the sources below, and with the way that they are driven.
    pub digest: String,
    pub sources: IndexMap<String, String>,
}

impl Sweep {
    /// Whatever would run a part of a stored sweep asks this first.
    pub fn check_may_run(&self) -> Result<(), crate::input::InputError> {
        let refusal = "this sweep was imported, and nothing in an archive is ever run; read its spec, and run that yourself";
        if self.imported { Err(crate::input::InputError::field("sweep", refusal)) } else { Ok(()) }
    }

    pub fn variants(&self) -> u64 {
        u64::from(self.points) * self.builds.len() as u64
    }

    /// The number that a row's `id` holds. The variants of a curve have consecutive numbers.
    pub fn variant_number(&self, point: u32, build: usize) -> u32 {
        build as u32 * self.points + point
    }

    /// The point and the build of a variant.
    pub fn locate(&self, number: u32) -> (u32, usize) {
        (number % self.points, (number / self.points) as usize)
    }

    /// The number and profile of each variant that has a variant's point, compiler and level.
    pub fn siblings(&self, number: u32) -> Vec<(u32, &str)> {
        let (point, own) = self.locate(number);
        let alike = self
            .builds
            .iter()
            .enumerate()
            .filter(|(_, build)| build.panel() == self.builds[own].panel());
        alike.map(|(index, build)| (self.variant_number(point, index), &*build.profile)).collect()
    }

    pub fn is_baseline(&self, build: usize) -> bool {
        self.builds.iter().any(|other| other.baseline == build)
    }

    pub fn name(&self) -> &str {
        self.spec.name.as_deref().unwrap_or(&self.generator)
    }

    /// The parameters that take several values.
    pub fn changing(&self) -> Vec<String> {
        let swept = self.swept.iter().filter(|_| self.curve_points > 1);
        swept.chain(&self.varied).cloned().collect()
    }

    pub fn seed(&self) -> Seed {
        self.spec.seed.expect("a sweep's seed is recorded")
    }

    /// The curve of a build on which a point lies.
    pub fn curve(&self, build: usize, point: &Point) -> Curve {
        let build = &self.builds[build];
        let varied = point.iter().filter(|(name, _)| self.varied.contains(name));
        Curve {
            compiler: self.compilers[build.compiler].name.clone(),
            opt: build.opt,
            profile: build.profile.clone(),
            baseline: self.builds[build.baseline].profile.clone(),
            params: varied.map(|(name, value)| (name.clone(), value.clone())).collect(),
        }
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
    pub opt: crate::spec::Opt,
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

/// The result of a job other than a sweep, with what every result has.
#[derive(Clone, Debug, Serialize)]
pub struct Labelled<'a, T> {
    format_version: u32,
    id: &'a str,
    kind: Kind,
    #[serde(flatten)]
    result: &'a T,
}

impl<'a, T> Labelled<'a, T> {
    pub fn new(job: &'a Job, result: &'a T) -> Self {
        Self { format_version: FORMAT_VERSION, id: &job.id, kind: job.kind, result }
    }
}
