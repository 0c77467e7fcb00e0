//! A real code base with a build command and benchmarks, as a spec describes it.

use crate::ids::PerBenchmark;
use crate::subject::reader::{Reader, Tool};
use crate::subject::url;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

pub use crate::subject::reader::{BENCHMARK, Direction};

/// The name of the benchmark of a `versus` that names none.
pub const ONE_RUN: &str = "run";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Program {
    /// Each program of a suite has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A folder, which is copied and never written to; a tar archive, by its path or its URL; or a
    /// Debian source package, as `deb:NAME` or `deb:NAME=VERSION`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The checksum that an archive must have. One that is downloaded needs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// Run by `sh` in a copy of the source. Without it the program is one that is installed, and
    /// only profiles that need no rebuild apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// Whether code for which the build names no level is compiled at -O2.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optimise: bool,
    /// A git revision to build too, and to compare the source with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
    /// Whether `files` are all the source that there is.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub standalone: bool,
    /// How long measuring may take, once all is built. By default this follows from the effort.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// Text files to add to the copy, by their paths in it.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub files: IndexMap<String, String>,
    /// Commands that are built already, to compare in place of profiles. The first is the
    /// baseline. They run in `source` itself, and a benchmark then has no command of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub versus: Vec<String>,
    #[schema(value_type = Vec<Benchmark>)]
    pub benchmark: PerBenchmark<Benchmark>,
}

/// The Debian package that a `source` names, with its version if it has one.
pub fn package_of(source: &str) -> Option<&str> {
    source.strip_prefix("deb:").map(str::trim)
}

/// Anything else could be taken for one of apt's options or patterns.
pub fn is_sound_package(package: &str) -> bool {
    package.starts_with(|c: char| c.is_ascii_alphanumeric())
        && package.chars().all(|c| c.is_ascii_alphanumeric() || "+-.=:~".contains(c))
}

pub fn is_url(source: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| source.starts_with(scheme))
}

/// Whether a `source` is no path on this machine.
pub fn is_remote(source: &str) -> bool {
    package_of(source).is_some() || is_url(source)
}

impl Program {
    /// Takes the credentials out of its source's URL. Gives the whole URL if there were any.
    pub fn take_credentials(&mut self) -> Option<String> {
        let source = self.source.as_mut().filter(|source| is_url(source))?;
        let whole = std::mem::replace(source, url::without_credentials(source));
        (whole != *source).then_some(whole)
    }

    pub fn is_versus(&self) -> bool {
        !self.versus.is_empty()
    }

    /// Each command of `versus` by the name that its rows have. That is the command itself, with a
    /// shell comment added where the name would be taken.
    pub fn named_commands(&self) -> IndexMap<String, &str> {
        let mut named = IndexMap::new();
        for command in &self.versus {
            let names = std::iter::once(command.clone());
            let name = names
                .chain((2..).map(|number| format!("{command} #{number}")))
                .find(|name| name != crate::profile::CONTROL && !named.contains_key(name));
            named.insert(name.expect("there is no last number"), command.as_str());
        }
        named
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Benchmark {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub command: String,
    /// Run once in each copy, untimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// Run before every run, untimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prepare: Option<String>,
    /// A file of the copy to give as standard input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// Untimed runs of each variant before its first timed one. A long run needs none.
    pub warmup: u32,
    /// Seconds after which a run counts as hung.
    pub timeout: f64,
    /// The cores that one run gets. By default, as many as it is seen to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpus: Option<usize>,
    /// Whether standard output must equal the baseline's. With `read` it is off by default.
    pub check_output: bool,
    /// Whether output that holds timings, or changes from run to run, goes unchecked and does not fail.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub output_may_vary: bool,
    /// What is compared, unless the benchmark reports its own figures.
    pub metric: Metric,
    pub timing: AskedTiming,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<Reader>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<Server>,
}

impl Benchmark {
    /// Whether it has a figure for its server's CPU time.
    pub fn times_server(&self) -> bool {
        self.server.is_some() && matches!(self.metric, Metric::Time | Metric::Cpu)
    }

    /// The tool whose figures it reports.
    pub fn tool(&self) -> Option<Tool> {
        match self.read {
            Some(Reader::Tool(tool) | Reader::ToolInFile { tool, .. }) => Some(tool),
            _ => None,
        }
    }
}

impl Default for Benchmark {
    fn default() -> Self {
        Self {
            name: String::new(),
            command: String::new(),
            setup: None,
            prepare: None,
            stdin: None,
            warmup: 1,
            timeout: 300.0,
            cpus: None,
            check_output: true,
            output_may_vary: false,
            metric: Metric::Time,
            timing: AskedTiming::Auto,
            read: None,
            server: None,
        }
    }
}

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
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Metric {
    Time,
    Cpu,
    Memory,
    Instructions,
}

/// How a spec wants a benchmark's rivals to share the machine.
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
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum AskedTiming {
    /// Lockstep, unless the untimed runs show that it would mislead.
    Auto,
    Lockstep,
    Sequential,
}

/// Started before each run and stopped after it. It and the benchmark find the port in `$PORT`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Server {
    pub command: String,
    /// By default, a free one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
}

/// What a row's `value` measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quantity {
    pub metric: String,
    pub unit: String,
    pub direction: Direction,
}

/// The metric of the figure that a benchmark has for its server.
pub const SERVER_CPU: &str = "server-cpu";

impl Quantity {
    /// Whether it measures something other than speed.
    pub fn is_steady(&self) -> bool {
        [Metric::Memory, Metric::Instructions].map(Self::from).contains(self)
    }

    pub fn new(metric: &str, unit: &str, direction: Direction) -> Self {
        Self { metric: metric.to_owned(), unit: unit.to_owned(), direction }
    }

    /// Turns a figure into a cost, of which more is always worse, and a cost back into a figure.
    pub fn flip(&self, value: f64) -> f64 {
        match self.direction {
            Direction::Higher => value.recip(),
            Direction::Lower => value,
        }
    }
}

impl From<Metric> for Quantity {
    fn from(metric: Metric) -> Self {
        let unit = match metric {
            Metric::Time | Metric::Cpu => "ns",
            Metric::Memory => "bytes",
            Metric::Instructions => "instructions",
        };
        Self::new(&metric.to_string(), unit, Direction::Lower)
    }
}
