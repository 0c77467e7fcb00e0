//! The description of a sweep, and how it is read from a document.

use crate::document::{Data, Document, Field};
use crate::input::{InputError, unknown};
use crate::param::Values;
use crate::program::{self, Program};
use crate::seed::Seed;
use crate::setting::{Level, Setting, Settings};
use indexmap::{IndexMap, IndexSet};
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
    /// A real code base, in place of a generator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
}

/// A profile that a spec defines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct OwnProfile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extends: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opt: Option<Opt>,
    #[serde(skip_serializing_if = "Settings::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub settings: Settings,
    pub cflags: Vec<String>,
    pub ldflags: Vec<String>,
}

/// An optimisation level.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum Opt {
    O0,
    O1,
    O2,
    O3,
    Os,
    Oz,
    Og,
    Ofast,
    /// Whatever a program's build asks for.
    #[serde(rename = "own")]
    #[strum(serialize = "own")]
    Own,
}

impl Opt {
    pub fn flag(self) -> Option<String> {
        (self != Self::Own).then(|| format!("-{self}"))
    }

    /// A compiler at this level, as in `gcc -O2`.
    pub fn with(self, compiler: &str) -> String {
        self.flag().map_or(compiler.to_owned(), |flag| format!("{compiler} {flag}"))
    }

    /// Takes `O2`, `-O2`, `o2` and `2` alike.
    pub fn parse(text: &str) -> Result<Self, String> {
        let bare = text.trim().trim_start_matches('-');
        bare.parse()
            .or_else(|_| format!("O{bare}").parse())
            .map_err(|_| unknown("optimisation level", bare, Self::VARIANTS.iter().copied()))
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
            margin_pct: 0.5,
            timeout: 5.0,
            seed: None,
            node_type: None,
            params: IndexMap::new(),
            profile: IndexMap::new(),
            program: None,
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
        let program = root.read("program", program::read)?;
        let default = Self {
            opt: vec![if program.is_some() { Opt::Own } else { Opt::O2 }],
            ..Self::default()
        };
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
            margin_pct: root.read("margin_pct", margin)?.unwrap_or(default.margin_pct),
            timeout: root.read("timeout", timeout)?.unwrap_or(default.timeout),
            seed: root.read("seed", seed)?,
            node_type: root.read("node_type", node_type)?,
            params: root.read("params", |f| f.entries(Values::read))?.unwrap_or_default(),
            profile: root.read("profile", |f| f.entries(own_profile))?.unwrap_or_default(),
        })
    }

    /// Only the tables that no flag stands for.
    pub fn tables_toml(&self) -> String {
        let mut table = toml::Table::try_from(self).expect("a spec holds only what TOML can write");
        table.retain(|key, _| ["node_type", "profile", "program"].contains(&key));
        table.to_string()
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a spec holds only what TOML can write")
    }
}

/// A list without repeats. One string may stand for it, with commas between the items.
pub(crate) fn list<T: Eq + std::hash::Hash>(
    field: &Field<'_>,
    reader: fn(&Field<'_>) -> Result<T, InputError>,
) -> Result<Vec<T>, InputError> {
    let items: Result<IndexSet<T>, _> = match &field.node.data {
        Data::Text(text) => text
            .split(',')
            .filter(|item| !item.trim().is_empty())
            .map(|item| reader(&field.holding(&Data::Text(item.to_owned()).into())))
            .collect(),
        _ => field.items().iter().map(reader).collect(),
    };
    match items? {
        items if items.is_empty() => {
            Err(field.error("the list is empty; name at least one, or remove the key"))
        }
        items => Ok(items.into_iter().collect()),
    }
}

pub(crate) fn name(field: &Field<'_>) -> Result<String, InputError> {
    match field.text()?.trim() {
        text if text.is_empty() || text.len() > 1000 || text.contains(char::is_control) => {
            Err(field.expected("one line of 1 to 1,000 characters"))
        }
        text => Ok(text.to_owned()),
    }
}

pub(crate) fn title(field: &Field<'_>) -> Result<String, InputError> {
    match field.node.data {
        Data::Int(number) => Ok(number.to_string()),
        _ => name(field),
    }
}

pub(crate) fn compilers(field: &Field<'_>) -> Result<Vec<String>, InputError> {
    list(field, compiler)
}

fn compiler(field: &Field<'_>) -> Result<String, InputError> {
    let typed = name(field)?;
    let lower = typed.to_lowercase();
    let family = lower.trim_end_matches(|c: char| c.is_ascii_digit() || "-.".contains(c));
    Ok(if matches!(family, "gcc" | "clang" | "cc") { lower } else { typed })
}

pub(crate) fn opt(field: &Field<'_>) -> Result<Opt, InputError> {
    Opt::parse(&title(field)?).map_err(|message| field.error(message))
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

fn margin(field: &Field<'_>) -> Result<f64, InputError> {
    let margin = Some(field.number()?).filter(|margin| (0.0..=100.0).contains(margin));
    margin.ok_or_else(|| field.expected("a percentage from 0 to 100"))
}

fn timeout(field: &Field<'_>) -> Result<f64, InputError> {
    let seconds = Some(field.number()?).filter(|seconds| (0.1..=3600.0).contains(seconds));
    seconds.ok_or_else(|| field.expected("from 0.1 to 3600 seconds"))
}

pub(crate) fn seed(field: &Field<'_>) -> Result<Seed, InputError> {
    let seed = u64::try_from(field.integer()?).ok().filter(|&seed| seed < Seed::LIMIT);
    seed.map(Seed).ok_or_else(|| field.expected("from 0 to 2^53 - 1"))
}

fn node_type(field: &Field<'_>) -> Result<String, InputError> {
    crate::slurm::node_type(&title(field)?).map_err(|message| field.error(message))
}

fn own_profile(field: &Field<'_>) -> Result<OwnProfile, InputError> {
    field.only(&["extends", "baseline", "opt", "settings", "cflags", "ldflags"])?;
    Ok(OwnProfile {
        extends: field.read("extends", name)?,
        baseline: field.read("baseline", name)?,
        opt: field.read("opt", opt)?,
        settings: field.read("settings", settings)?.unwrap_or_default(),
        cflags: field.read("cflags", flags)?.unwrap_or_default(),
        ldflags: field.read("ldflags", flags)?.unwrap_or_default(),
    })
}

fn settings(field: &Field<'_>) -> Result<Settings, InputError> {
    let names: Vec<String> = Setting::all().map(|setting| setting.to_string()).collect();
    field.only(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
    let given =
        Setting::all().filter_map(|setting| Some((setting, field.get(&setting.to_string())?)));
    given
        .map(|(setting, field)| {
            let typed = title(&field)?.to_lowercase();
            let levels = setting.levels();
            let known: Vec<String> = levels.iter().map(Level::to_string).collect();
            let place = known.iter().position(|level| *level == typed);
            place.map(|place| (setting, levels[place])).ok_or_else(|| {
                field.error(unknown("level", &typed, known.iter().map(String::as_str)))
            })
        })
        .collect()
}

fn flags(field: &Field<'_>) -> Result<Vec<String>, InputError> {
    match &field.node.data {
        Data::List(_) => field.items().iter().map(Field::text).collect(),
        _ => shell_words::split(&field.text()?).map_err(|_| {
            field.error("a quote is not closed; close it, or give the flags as a list")
        }),
    }
}
