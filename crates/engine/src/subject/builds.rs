//! Finds the compilers of a spec, and makes a build of each profile with each of them.

use crate::{Cancel, Error, Result};
use lab::os::lock::map_beside_measurements;
use lab::os::path;
use lab::os::scratch_dir::ScratchDir;
use lab::probe::{Prober, Target};
use lab::toolchain::{compiler, distribution};
use model::ids::{BuildId, CompilerId, PerBuild};
use model::input::InputError;
use model::profile::{Catalogue, HOST};
use model::sweep::build::{Build, Compiler};
use model::sweep::plan;
use model::sweep::spec::Spec;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
enum MissingTool {
    #[error("no C compiler was found on PATH; install GCC or Clang")]
    Compiler,
    #[error("`objcopy` was not found on PATH; install binutils")]
    Objcopy,
}

/// Refuses a host that cannot build. `compilers` is how many were named or found.
pub fn check_tools(compilers: usize) -> Result<()> {
    match (compilers, path::locate("objcopy")) {
        (0, _) => Err(Error::refused(MissingTool::Compiler)),
        (_, None) => Err(Error::refused(MissingTool::Objcopy)),
        _ => Ok(()),
    }
}

/// Writes this machine's flags into a spec that uses `host`, so that the stored spec says what they were.
/// `others` are further profiles that will be resolved against it.
pub fn define_host(spec: &mut Spec, others: &[&String]) -> Result<()> {
    let catalogue = Catalogue::new(&spec.profile)?;
    let baselines = spec.profile.values().filter_map(|profile| profile.baseline.as_ref());
    let names =
        spec.profiles.iter().chain([&spec.baseline]).chain(baselines).chain(others.iter().copied());
    let is_used =
        names.filter_map(|name| catalogue.resolve(name).ok()).any(|profile| profile.needs_host);
    if is_used && !spec.profile.contains_key(HOST) {
        let profile = distribution::profile(&ScratchDir::new(&Cancel::default())?)?;
        spec.profile.insert(
            HOST.to_owned(),
            profile.map_err(|error| InputError::field("profiles", error.to_string()))?,
        );
    }
    Ok(())
}

/// Relative paths start from `base`.
pub fn identify(names: &[String], base: &Path, scratch_dir: &ScratchDir) -> Result<Vec<Compiler>> {
    let found = map_beside_measurements(names, |name| match compiler::command_of(name, base) {
        Ok(command) => compiler::identify(name, command, scratch_dir),
        Err(error) => Ok(Err(error)),
    });
    let mut compilers = Vec::new();
    for (index, found) in found.into_iter().enumerate() {
        compilers.push(
            found?.map_err(|error| {
                InputError::field(format!("compilers.{index}"), error.to_string())
            })?,
        );
    }
    Ok(compilers)
}

pub fn probers<'a>(
    compilers: &'a [Compiler],
    scratch_dir: &'a ScratchDir,
) -> lab::Result<Vec<Prober<'a>>> {
    map_beside_measurements(compilers, |compiler| Prober::new(compiler, scratch_dir))
        .into_iter()
        .collect()
}

/// One build for each compiler, level and entry, in that order.
pub fn make(
    compilers: &[Compiler],
    spec: &Spec,
    target: Target,
    scratch_dir: &ScratchDir,
) -> Result<PerBuild<Build>> {
    let (levels, entries) = (&spec.opt, plan::entries(spec)?);
    let probers = probers(compilers, scratch_dir)?;
    // The compiler changes fastest here, so that cores probe different ones and do not wait.
    let mut places = Vec::new();
    for level in 0..levels.len() {
        for entry in 0..entries.len() {
            places.extend((0..compilers.len()).map(|compiler| (compiler, level, entry)));
        }
    }
    let mut builds = map_beside_measurements(&places, |&(compiler, level, index)| {
        let entry = &entries[index];
        let opt = entry.profile.opt.unwrap_or(levels[level]);
        let first_rival = (compiler * levels.len() + level) * entries.len();
        let build = probers[compiler].support(&entry.profile, opt, target).map(|support| Build {
            compiler: Some(CompilerId::new(compiler)),
            spec_opt: levels[level],
            opt,
            profile: entry.profile.name.clone(),
            role: entry.role,
            baseline: BuildId::new(first_rival + entry.baseline),
            support,
            is_earlier: entry.is_earlier,
        });
        (first_rival + index, build)
    });
    builds.sort_by_key(|(place, _)| *place);
    Ok(builds.into_iter().map(|(_, build)| build).collect::<lab::Result<_>>()?)
}
