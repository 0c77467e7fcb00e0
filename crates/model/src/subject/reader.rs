//! How a benchmark's own figures are read from its output, or from a file that it writes.

use crate::input::InputError;
use crate::input::document::{Data, Field};
use crate::input::fields::{choice, is_inside, name, required};
use serde::{Deserialize, Serialize};
use serde_json_path::JsonPath;
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

/// The parameter that holds a benchmark's name.
pub const BENCHMARK: &str = "benchmark";
/// The parameter that tells a pattern's `values` apart.
pub const FIGURE: &str = "figure";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Reader {
    Tool(Tool),
    ToolInFile {
        tool: Tool,
        file: String,
    },
    /// The figures are the groups in `values`, or the one named `value`, or else the first that has
    /// no name. Other named groups become parameters.
    Pattern {
        regex: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        values: Vec<String>,
        #[serde(flatten)]
        meaning: Meaning,
    },
    /// Each number that a JSONPath finds is a figure.
    Json {
        json: String,
        /// The field beside each that names it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        #[serde(flatten)]
        meaning: Meaning,
    },
}

/// What a user must say of figures that no known tool prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Meaning {
    pub unit: String,
    pub direction: Direction,
    /// Which counts, of a figure that appears several times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pick: Option<Pick>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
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
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Tool {
    Openssl,
    Bssl,
    Ab,
    GoogleBenchmark,
    Pyperf,
    Catch2,
    Nanobench,
    Zstd,
    Lz4,
    RedisBenchmark,
    Wrk,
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
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Pick {
    First,
    Last,
    Median,
}

/// Which way is better.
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
pub enum Direction {
    Higher,
    Lower,
}

impl Reader {
    /// The file of the copy that is read in place of the output.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Tool(_) => None,
            Self::ToolInFile { file, .. } => Some(file),
            Self::Pattern { meaning, .. } | Self::Json { meaning, .. } => meaning.file.as_deref(),
        }
    }

    pub(crate) fn has_group(&self, name: &str) -> bool {
        let Self::Pattern { regex, .. } = self else { return false };
        regex::Regex::new(regex)
            .is_ok_and(|regex| regex.capture_names().any(|own| own == Some(name)))
    }

    pub(crate) fn read(field: &Field<'_>) -> Result<Self, InputError> {
        if !matches!(field.node.data, Data::Table(_)) {
            return read_tool(field).map(Self::Tool);
        }
        if let Some(tool) = field.read("tool", read_tool)? {
            field.only(&["tool", "file"])?;
            let file = field.read("file", file)?;
            return Ok(file.map_or(Self::Tool(tool), |file| Self::ToolInFile { tool, file }));
        }
        if let Some(json) = field.read("json", path)? {
            field.only(&["json", "name", "unit", "direction", "pick", "file"])?;
            return Ok(Self::Json {
                json,
                name: field.read("name", name)?,
                meaning: meaning(field)?,
            });
        }
        field.only(&["regex", "values", "unit", "direction", "pick", "file", "json", "tool"])?;
        let values = field.read("values", |field| field.items().iter().map(name).collect())?;
        let values: Vec<String> = values.unwrap_or_default();
        let regex = required(field, "regex", |field| pattern(field, &values))?;
        Ok(Self::Pattern { regex, values, meaning: meaning(field)? })
    }
}

/// A JSONPath, whose `$` may be left out.
pub fn json_path(text: &str) -> Result<JsonPath, serde_json_path::ParseError> {
    match text.chars().next() {
        Some('$') => text.parse(),
        Some('.' | '[') => format!("${text}").parse(),
        _ => format!("$.{text}").parse(),
    }
}

fn path(field: &Field<'_>) -> Result<String, InputError> {
    let text = name(field)?;
    json_path(&text).map(|_| text.clone()).map_err(|error| {
        field
            .error(format!("this is no JSONPath, such as $.results[*].time or $['a key']: {error}"))
    })
}

fn meaning(field: &Field<'_>) -> Result<Meaning, InputError> {
    Ok(Meaning {
        unit: required(field, "unit", name)?,
        direction: required(field, "direction", |field| choice(field, "direction"))?,
        pick: field.read("pick", |field| choice(field, "pick"))?,
        file: field.read("file", file)?,
    })
}

fn file(field: &Field<'_>) -> Result<String, InputError> {
    let path = Some(name(field)?).filter(|path| is_inside(path));
    path.ok_or_else(|| {
        field.expected("a relative path without `..`, so that each build has its own")
    })
}

fn pattern(field: &Field<'_>, values: &[String]) -> Result<String, InputError> {
    let text = field.text()?;
    let regex = regex::Regex::new(&text).map_err(|error| field.error(error.to_string()))?;
    let groups: Vec<Option<&str>> = regex.capture_names().skip(1).collect();
    if let Some(taken) = [BENCHMARK]
        .into_iter()
        .chain(values.first().map(|_| FIGURE))
        .find(|name| groups.contains(&Some(name)))
    {
        return Err(
            field.error(format!("`{taken}` holds the {taken}'s name; give the group another"))
        );
    }
    if let Some(missing) = values.iter().find(|name| !groups.contains(&Some(name))) {
        return Err(field.error(format!(
            "`values` names `{missing}`, so the regex needs a group (?<{missing}>…)"
        )));
    }
    if !values.is_empty() || groups.contains(&Some("value")) || groups.contains(&None) {
        Ok(text)
    } else {
        Err(field
            .error("the regex captures no figure; put brackets round the number, as in ([0-9.]+)"))
    }
}

fn read_tool(field: &Field<'_>) -> Result<Tool, InputError> {
    choice(field, "reader")
}
