//! Finds the protections that a program keeps whatever its profile says.
//!
//! Such a build can still be measured. But a comparison that is about one of those protections
//! would find it on both sides, and call it free.

use crate::inspect::functions::Function;
use crate::inspect::image::Image;
use crate::inspect::names;
use crate::program::build::copy::BuiltCopy;
use crate::program::build::opened::Opened;
use crate::program::build::parts::Part;
use crate::program::build::records::Override;
use crate::toolchain::{recognise, requests};
use model::profile::setting::{Level, Setting};
use model::sweep::build::Recipe;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use model::units::PAGE;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use walkdir::{DirEntry, WalkDir};

/// What the names of the routines that report a failed assertion of libstdc++ start with.
const ASSERTIONS: [&str; 2] = ["_ZSt21__glibcxx_assert_failP", "_ZSt20__replacement_assert"];

const HEADERS: [&str; 9] = ["h", "hh", "hpp", "hxx", "h++", "H", "inc", "inl", "tcc"];

#[derive(Clone, Default)]
pub struct Kept {
    /// Each protection, with the first evidence of it.
    found: BTreeMap<Setting, String>,
    /// Those that the profile has on, at a level that a source may overrule.
    doubted: BTreeMap<Setting, String>,
    cflags: Vec<String>,
}

/// Why a build is not what its profile asked for.
#[derive(Debug, thiserror::Error)]
pub enum Overridden {
    #[error(
        "the build's own flags for {file} give {setting}={found}, where {setting}={asked} was asked for; remove the flag or file that does so"
    )]
    Setting { file: String, setting: Setting, asked: Level, found: Level },
    #[error("what the build's own flags for {file} do could not be checked: {log}")]
    Unknown { file: String, log: String },
}

impl Kept {
    pub fn new(recipe: &Recipe) -> Self {
        Self { cflags: recipe.cflags.clone(), ..Self::default() }
    }

    /// Adds what the build's own flags turn on. It is an error if they weaken the profile.
    pub fn add_flags(&mut self, parts: &[Part<'_>]) -> Result<(), Overridden> {
        for unit in parts.iter().filter_map(|part| part.origin.profiled()) {
            let file = unit.source.file_name();
            let overrides = match &unit.overrides {
                Ok(overrides) => overrides,
                Err(log) => return Err(Overridden::Unknown { file, log: log.clone() }),
            };
            for &Override { setting, asked, found } in overrides {
                if asked != Level::Off {
                    return Err(Overridden::Setting { file, setting, asked, found });
                }
                let evidence = format!("the build's own flags for {file} turn it on");
                self.found.entry(setting).or_insert(evidence);
            }
        }
        Ok(())
    }

    /// Adds what a binary's machine code shows, in the functions that were compiled under the recipe.
    pub fn add_code(&mut self, image: &Image<'_>, parts: &[Part<'_>], recipe: &Recipe) {
        let foreign: HashSet<&str> =
            parts.iter().flat_map(|part| &part.foreign_functions).map(String::as_str).collect();
        for function in image.own_functions() {
            let Some(name) = function.name.filter(|name| !foreign.contains(name)) else { continue };
            for setting in protections_in(image, function) {
                if is_off(recipe, setting) {
                    self.found.entry(setting).or_insert_with(|| {
                        format!("the machine code of `{}` has it", names::without_parameters(name))
                    });
                }
            }
        }
    }

    /// Adds what the sources of some parts, or the build's own headers, ask for.
    pub fn add_sources(&mut self, copy: &BuiltCopy, parts: &[Part<'_>], recipe: &Recipe) {
        let units = parts.iter().filter_map(|part| part.origin.profiled());
        let sources = units.map(|unit| unit.again.folder.path().join(unit.source.path()));
        let files: BTreeSet<PathBuf> = sources.chain(headers(copy)).collect();
        for file in files.iter().filter(|file| file.is_file()) {
            let evidence =
                format!("{} asks for it", file.file_name().unwrap_or_default().display());
            for setting in requests::in_source(&std::fs::read(file).unwrap_or_default()) {
                let findings = match setting {
                    _ if !recognise::decides(recipe, setting) => continue,
                    _ if !is_off(recipe, setting) => &mut self.doubted,
                    // Such a request is mostly conditional, and the machine code tells whether it held.
                    Setting::Fortify => continue,
                    _ => &mut self.found,
                };
                findings.entry(setting).or_insert(evidence.clone());
            }
        }
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.found.iter().map(|(setting, evidence)| {
            format!("The program has {setting} whatever the profile says: {evidence}.")
        })
    }

    /// Why this build cannot be compared with its baseline, if their profiles differ in a protection that either keeps.
    pub fn spoils_comparison(&self, baseline: &Self) -> Option<Failure> {
        let mut kept = baseline.found.iter().chain(&baseline.doubted).chain(&self.found);
        let (setting, evidence) = kept
            .find(|(setting, _)| recognise::differ_in(**setting, &self.cflags, &baseline.cflags))?;
        let why = format!(
            "both it and its baseline have {setting}, as {evidence}; take that out of the program, or out of a bundle with +no-{setting}"
        );
        Some(Failure::new(Status::Unsupported, why))
    }
}

/// A profile's own flags may turn on a setting that it otherwise turns off.
fn is_off(recipe: &Recipe, setting: Setting) -> bool {
    recipe.off.contains(&setting)
        && recipe.cflags.iter().all(|flag| recognise::setting(flag) != Some(setting))
}

/// Those that a build read, less the system's. Where that is not known, all in its tree.
fn headers(copy: &BuiltCopy) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = match Opened::of(&copy.records()) {
        Some(opened) => opened.read.into_iter().collect(),
        None => WalkDir::new(&copy.tree).into_iter().flatten().map(DirEntry::into_path).collect(),
    };
    files.retain(|file| {
        let is_the_systems = ["/usr/include/", "/lib/gcc/", "/lib/clang/"]
            .iter()
            .any(|folder| file.to_string_lossy().contains(folder));
        !is_the_systems && file.extension().is_some_and(|end| HEADERS.iter().any(|one| end == *one))
    });
    files
}

/// The protections that a source can turn on, and that leave a mark which nothing else does.
fn protections_in(image: &Image<'_>, function: &Function<'_>) -> Vec<Setting> {
    let code = image.decode(function);
    let summary = code.summary(&image.callees, image.has_canary(&code));
    let signs = summary.signs;
    let asserts = code
        .calls(&image.callees)
        .any(|callee| ASSERTIONS.iter().any(|start| callee.starts_with(start)));
    let shown = [
        (Setting::Protector, signs.canary),
        (Setting::Clash, signs.probes > 0 && summary.frame > PAGE || signs.probes_at_run_time),
        (Setting::Fortify, signs.fortified_calls > 0),
        (Setting::Retpoline, signs.retpolines > 0),
        (Setting::GlibcxxAssertions, asserts),
    ];
    shown.into_iter().filter_map(|(setting, is_shown)| is_shown.then_some(setting)).collect()
}
