//! Finds the protections that a program keeps, or turns off, whatever its profile says.
//!
//! Such a build can still be measured. But a comparison that is about one of those protections
//! would find it on both sides or on neither, and call it free.

use crate::program::build::parts::Part;
use crate::program::build::records::Override;
use crate::toolchain::recognise;
use crate::toolchain::requests::Request;
use machine_code::inspect::functions::Function;
use machine_code::inspect::image::Image;
use machine_code::inspect::names;
use model::profile::setting::{Level, Setting};
use model::sweep::build::Recipe;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use model::units::PAGE;
use std::collections::{BTreeMap, HashSet};

/// The prefixes of the functions that report a failed assertion of libstdc++.
const ASSERTIONS: [&str; 2] = ["_ZSt21__glibcxx_assert_failP", "_ZSt20__replacement_assert"];

#[derive(Clone, Default)]
pub struct ForcedProtections {
    /// The protections that are on although the profile has them off, each with the first evidence of that.
    forced_on: BTreeMap<Setting, String>,
    /// The protections that the profile has on, but for which a source may choose another level.
    level_in_doubt: BTreeMap<Setting, String>,
    /// The protections that the profile has on, each with a file that turns it off.
    forced_off: BTreeMap<Setting, String>,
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

impl ForcedProtections {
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
                self.forced_on.entry(setting).or_insert(evidence);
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
                    self.forced_on.entry(setting).or_insert_with(|| {
                        format!("the machine code of `{}` has it", names::without_parameters(name))
                    });
                }
            }
        }
    }

    /// Adds what the sources ask for. Each request comes with the name of its file.
    pub fn add_requests(&mut self, requests: BTreeMap<Request, String>, recipe: &Recipe) {
        for (request, file) in requests {
            let (Request::On(setting) | Request::Off(setting)) = request;
            if !recognise::decides(recipe, setting) {
                continue;
            }
            let is_exempted =
                recipe.exempt.keys().any(|protection| protection.setting() == setting);
            let evidence = format!("{file} asks for it");
            match (request, is_off(recipe, setting)) {
                // The machine code tells whether these took effect.
                (Request::On(Setting::GlibcxxAssertions), _)
                | (Request::On(Setting::Fortify), true) => {}
                (Request::On(_), true) => {
                    self.forced_on.entry(setting).or_insert(evidence);
                }
                (Request::On(_), false) => {
                    self.level_in_doubt.insert(setting, evidence);
                }
                // A profile's own exemptions are written as such requests.
                (Request::Off(_), false) if !is_exempted => {
                    self.forced_off.insert(setting, file);
                }
                (Request::Off(_), _) => {}
            }
        }
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let forced = self.forced_on.iter().map(|(setting, evidence)| {
            format!("The program has {setting} whatever the profile says: {evidence}.")
        });
        forced.chain(self.forced_off.iter().map(|(setting, file)| {
            format!(
                "{file} turns {setting} off, so the cost leaves out the code that this applies to."
            )
        }))
    }

    /// The failure to report when this build has the same code as its baseline because a source
    /// turns off what the profile adds.
    pub fn explains_same_code(&self, baseline: &Self) -> Option<Failure> {
        let (setting, file) = self
            .forced_off
            .iter()
            .find(|(setting, _)| recognise::differ_in(**setting, &self.cflags, &baseline.cflags))?;
        let why = format!(
            "the flags changed nothing, and {file} turns {setting} off; take that out of the program, or out of a bundle with +no-{setting}"
        );
        Some(Failure::new(Status::Unsupported, why))
    }

    /// Why this build cannot be compared with its baseline, if their profiles differ in a
    /// protection that either of them forces on.
    pub fn spoils_comparison(&self, baseline: &Self) -> Option<Failure> {
        let mut forced =
            baseline.forced_on.iter().chain(&baseline.level_in_doubt).chain(&self.forced_on);
        let (setting, evidence) = forced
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

/// The protections that a source can turn on, and that leave a mark which nothing else does.
fn protections_in(image: &Image<'_>, function: &Function<'_>) -> Vec<Setting> {
    let code = image.decode(function);
    let summary = code.summary(&image.callees, image.has_canary(&code));
    let signs = summary.signs;
    let asserts = code
        .calls(&image.callees)
        .any(|callee| ASSERTIONS.iter().any(|prefix| callee.starts_with(prefix)));
    let shown = [
        (Setting::Protector, signs.canary),
        (Setting::Clash, signs.probes > 0 && summary.frame > PAGE || signs.probes_at_run_time),
        (Setting::Fortify, signs.fortified_calls > 0),
        (Setting::Retpoline, signs.retpolines > 0),
        (Setting::GlibcxxAssertions, asserts),
    ];
    shown.into_iter().filter_map(|(setting, is_shown)| is_shown.then_some(setting)).collect()
}
