//! The description of a sweep, and how it is read from a document.

use crate::input::document::{Document, Field};
use crate::input::fields::{budget, compilers, list, name, seed, title};
use crate::input::{InputError, unknown};
use crate::profile::opt::opt;
use crate::profile::own::own_profile;
use crate::profile::{Opt, OwnProfile};
use crate::seed::Seed;
use crate::subject::param::Values;
use crate::subject::program::Program;
use crate::subject::read_program::{programs, seconds};
use crate::subject::suite::ProgramList;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Spec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A built-in generator's name. With `generator_source`, the name of the file it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generator: Option<String>,
    /// The C of a generator of your own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generator_source: Option<String>,
    /// By default, the GCC and Clang that are installed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(min_items = 1)]
    pub compilers: Vec<String>,
    #[schema(min_items = 1)]
    pub opt: Vec<Opt>,
    #[schema(min_items = 1)]
    pub profiles: Vec<String>,
    pub baseline: String,
    pub control: bool,
    pub effort: Effort,
    /// Replaces the effort's cap on the passes of a noisy point.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 4, maximum = 1000)]
    pub max_passes: Option<usize>,
    /// The half-width of interval to aim for, in percent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 0.05, maximum = 100)]
    pub precision_pct: Option<f64>,
    /// How long measuring may take. A generator takes this only beside `precision_pct`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 86400)]
    pub seconds: Option<f64>,
    /// How many timings may run side by side. By default, one on each physical core.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 1024)]
    pub jobs: Option<usize>,
    /// The overhead that a program's maintainer will accept. Answers say whether each profile fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 0)]
    pub budget_pct: Option<f64>,
    /// An overhead smaller than this is negligible.
    #[schema(minimum = 0, maximum = 100)]
    pub margin_pct: f64,
    /// Seconds after which one call counts as hung.
    #[schema(minimum = 0.1, maximum = 3600)]
    pub timeout: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u64>, maximum = 9007199254740991u64)]
    pub seed: Option<Seed>,
    /// On a cluster, the Slurm feature that its nodes must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_type: Option<String>,
    pub params: IndexMap<String, Values>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub profile: IndexMap<String, OwnProfile>,
    /// A real code base, or a suite of them, in place of a generator.
    #[serde(skip_serializing_if = "ProgramList::is_empty")]
    #[schema(value_type = crate::subject::suite::Written)]
    pub program: ProgramList,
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
pub enum Effort {
    Quick,
    Normal,
    Precise,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            name: None,
            generator: None,
            generator_source: None,
            compilers: Vec::new(),
            opt: vec![Opt::O2],
            profiles: ["ssp", "ssp-strong", "ssp-all"].map(String::from).to_vec(),
            baseline: "none".to_owned(),
            control: true,
            effort: Effort::Normal,
            max_passes: None,
            precision_pct: None,
            seconds: None,
            jobs: None,
            budget_pct: None,
            margin_pct: 0.5,
            timeout: 5.0,
            seed: None,
            node_type: None,
            params: IndexMap::new(),
            profile: IndexMap::new(),
            program: ProgramList::default(),
        }
    }
}

const KEYS: &[&str] = &[
    "name",
    "generator",
    "generator_source",
    "compilers",
    "opt",
    "profiles",
    "baseline",
    "control",
    "effort",
    "max_passes",
    "precision_pct",
    "seconds",
    "jobs",
    "budget_pct",
    "margin_pct",
    "timeout",
    "seed",
    "node_type",
    "params",
    "profile",
    "program",
];

impl Spec {
    pub fn read(document: &Document) -> Result<Self, InputError> {
        Self::read_root(&document.root()).map_err(|error| document.locate(error))
    }

    pub(crate) fn read_root(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(KEYS)?;
        let program = root.read("program", programs)?.unwrap_or_default();
        let mut default = Self::default();
        if let Some(program) = program.0.first() {
            default.opt = vec![Opt::Own];
            if program.is_versus() {
                default.profiles = vec![default.baseline.clone()];
            }
        }
        Ok(Self {
            program,
            name: root.read("name", title)?,
            generator: root.read("generator", name)?,
            generator_source: root.read("generator_source", Field::text)?,
            compilers: root.read("compilers", compilers)?.unwrap_or_default(),
            opt: root.read("opt", |f| list(f, opt))?.unwrap_or(default.opt),
            profiles: root.read("profiles", |f| list(f, name))?.unwrap_or(default.profiles),
            baseline: root.read("baseline", name)?.unwrap_or(default.baseline),
            control: root.read("control", Field::boolean)?.unwrap_or(default.control),
            effort: root.read("effort", effort)?.unwrap_or(default.effort),
            max_passes: root.read("max_passes", passes)?,
            precision_pct: root.read("precision_pct", precision)?,
            seconds: root.read("seconds", |field| seconds(field, 1.0))?,
            jobs: root.read("jobs", crate::subject::read_program::cores)?,
            budget_pct: root.read("budget_pct", budget)?,
            margin_pct: root.read("margin_pct", margin)?.unwrap_or(default.margin_pct),
            timeout: root.read("timeout", timeout)?.unwrap_or(default.timeout),
            seed: root.read("seed", seed)?,
            node_type: root.read("node_type", node_type)?,
            params: root.read("params", |f| f.entries(Values::read))?.unwrap_or_default(),
            profile: root.read("profile", |f| f.entries(own_profile))?.unwrap_or_default(),
        })
    }

    /// The time that the spec itself gives to measuring, if it names one.
    pub fn given_seconds(&self) -> Option<f64> {
        self.program.single().and_then(|program| program.seconds).or(self.seconds)
    }

    /// Whether it is of one program or of a suite, and not of a generator.
    pub fn is_program(&self) -> bool {
        !self.program.is_empty()
    }

    pub fn is_versus(&self) -> bool {
        self.program.single().is_some_and(Program::is_versus)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a spec holds only what TOML can write")
    }
}

pub(crate) fn effort(field: &Field<'_>) -> Result<Effort, InputError> {
    let typed = name(field)?;
    let known = Effort::VARIANTS.iter().copied();
    typed.parse().map_err(|_| field.error(unknown("effort", &typed, known)))
}

fn passes(field: &Field<'_>) -> Result<usize, InputError> {
    let passes =
        usize::try_from(field.integer()?).ok().filter(|passes| (4..=1000).contains(passes));
    passes.ok_or_else(|| field.expected("from 4 to 1000"))
}

fn precision(field: &Field<'_>) -> Result<f64, InputError> {
    // No interval is narrower than the least of these, as the harness has an error of its own.
    let pct = Some(field.percentage()?).filter(|pct| (0.05..=100.0).contains(pct));
    pct.ok_or_else(|| field.expected("a percentage from 0.05 to 100"))
}

fn margin(field: &Field<'_>) -> Result<f64, InputError> {
    let margin = Some(field.percentage()?).filter(|margin| (0.0..=100.0).contains(margin));
    margin.ok_or_else(|| field.expected("a percentage from 0 to 100"))
}

fn timeout(field: &Field<'_>) -> Result<f64, InputError> {
    let seconds = Some(field.number()?).filter(|seconds| (0.1..=3600.0).contains(seconds));
    seconds.ok_or_else(|| field.expected("from 0.1 to 3600 seconds"))
}

fn node_type(field: &Field<'_>) -> Result<String, InputError> {
    crate::sweep::slurm::node_type(&title(field)?).map_err(|error| field.error(error.message))
}
