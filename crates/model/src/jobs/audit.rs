//! The protections that ELF files show, and what a gate may require of them.

use crate::input::document::{Data, Document, Field, Node};
use crate::input::{InputError, unknown};
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};
use utoipa::ToSchema;

#[derive(Clone, Debug, ToSchema)]
pub struct AuditRequest {
    /// Paths on the daemon's host. It must have been started with `--allow-code`.
    #[schema(min_items = 1)]
    pub files: Vec<String>,
}

const MOST_FILES: usize = 100_000;

impl AuditRequest {
    /// The request for these files, as the API would get it. A name may hold a comma.
    pub fn document<'a>(files: impl IntoIterator<Item = &'a str>) -> Document {
        let files =
            files.into_iter().map(|file| Node { line: None, data: Data::Text(file.to_owned()) });
        let mut request = Document::of_fields([("kind", "audit")]);
        request.set(&["files"], Data::List(files.collect()));
        request
    }

    pub fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "files"])?;
        let files = root.read("files", |field| field.items().iter().map(Field::text).collect())?;
        let files: Vec<String> = files.unwrap_or_default();
        match files.len() {
            1..=MOST_FILES => Ok(Self { files }),
            _ => Err(InputError::field("files", format!("name from 1 to {MOST_FILES} files"))),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Audit {
    pub files: Vec<AuditedFile>,
    pub errors: Vec<Unread>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Unread {
    pub path: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FileType {
    Executable,
    Library,
    Object,
    Archive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Relro {
    None,
    Partial,
    Full,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditedFile {
    pub path: String,
    #[serde(rename = "type")]
    pub file_type: FileType,
    pub bits: u32,
    /// Null for objects and archives, as the link decides it.
    pub relro: Option<Relro>,
    pub nx: bool,
    /// Whether it can be loaded anywhere, which a library always can. Null before the link.
    pub pie: Option<bool>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub cet: Cet,
    /// Whether any of its own functions has one. Null if its code could not be divided into functions.
    pub canary: Option<bool>,
    /// Calls of the checked form of a libc function.
    pub fortified: u32,
    /// Calls of either form.
    pub fortifiable: u32,
    /// It calls functions whose names are lost, so those two counts may be too low.
    #[serde(default)]
    pub has_unnamed_calls: bool,
    /// The share of `functions` that have a canary.
    pub guarded_pct: Option<f64>,
    pub frame_sizes: Vec<FrameSizes>,
    pub notes: Vec<String>,
    /// Without start-up code, a static libc or a sanitizer's runtime.
    pub functions: Vec<AuditedFunction>,
}

/// The marks that ask for indirect branch tracking and a shadow stack.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Cet {
    pub ibt: bool,
    pub shstk: bool,
}

/// The functions whose frame has at least `from_bytes`, and less than twice that.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct FrameSizes {
    pub from_bytes: Bytes,
    pub functions: u32,
    pub guarded: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditedFunction {
    /// Its address in hexadecimal, where the name was stripped.
    pub name: String,
    /// Its object file, in an archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    pub canary: bool,
    /// Null when it is decided at run time.
    pub frame_bytes: Option<Bytes>,
    pub probes: Option<u32>,
    /// Its frame can pass a guard page, and it does not probe.
    pub lacks_probes: bool,
}

impl FrameSizes {
    pub fn of<'a>(functions: impl IntoIterator<Item = &'a AuditedFunction>) -> Vec<Self> {
        let mut bins = std::collections::BTreeMap::new();
        for function in functions {
            let Some(Bytes(size)) = function.frame_bytes else { continue };
            let from_bytes = Bytes(1 << size.max(1).ilog2());
            let bin =
                bins.entry(from_bytes).or_insert(Self { from_bytes, functions: 0, guarded: 0 });
            bin.functions += 1;
            bin.guarded += u32::from(function.canary);
        }
        bins.into_values().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Requirement {
    Canary,
    Pie,
    Nx,
    Relro,
    PartialRelro,
    Fortify,
    Probes,
    Cet,
    NoRpath,
}

impl Requirement {
    pub fn parse(typed: &str) -> Result<Self, InputError> {
        let all = <Self as strum::IntoEnumIterator>::iter;
        let name = match typed.trim().to_lowercase().replace('_', "-").as_str() {
            "full-relro" => "relro".to_owned(),
            "clash" => "probes".to_owned(),
            other => other.to_owned(),
        };
        all().find(|known| known.to_string() == name).ok_or_else(|| {
            let known: Vec<String> = all().map(|known| known.to_string()).collect();
            InputError::new(unknown("requirement", typed, known.iter().map(String::as_str)))
        })
    }

    /// `None` where the file cannot tell.
    pub fn is_met_by(self, file: &AuditedFile) -> Option<bool> {
        let was_code_read = file.canary.is_some();
        match self {
            Self::Canary => file.canary,
            Self::Pie => file.pie,
            Self::Nx => Some(file.nx),
            Self::Relro => file.relro.map(|relro| relro == Relro::Full),
            Self::PartialRelro => file.relro.map(|relro| relro != Relro::None),
            Self::Fortify if file.fortifiable == 0 && file.has_unnamed_calls => None,
            Self::Fortify => was_code_read.then_some(file.fortified > 0 || file.fortifiable == 0),
            Self::Probes => was_code_read
                .then_some(!file.functions.iter().any(|function| function.lacks_probes)),
            Self::Cet => Some(file.cet.ibt && file.cet.shstk),
            Self::NoRpath => Some(file.rpath.is_none() && file.runpath.is_none()),
        }
    }
}
