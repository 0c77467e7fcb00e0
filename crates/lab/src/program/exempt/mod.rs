//! Builds a profile that exempts functions or files, just as its user would after committing the change.
//!
//! The profile is first built without exemptions, to find the names. The source then gets attributes, or flags for
//! single files, and the machine code of that second build must show that they worked.

mod choose;
mod confirm;
mod edits;
mod options;

use crate::os::cache;
use crate::program::build::build_mode::BuildMode;
use crate::program::build::copy::{BuildPlan, BuiltCopy, Changes};
use crate::program::build::file_kind::Compiled;
use crate::program::build::relink::Linker;
use crate::program::code::Code;
use crate::program::exempt::choose::Targets;
use crate::program::exempt::options::Options;
use crate::program::shell::{Shell, Tried};
use crate::toolchain::exemptions;
use crate::{Doing, Result};
use machine_code::inspect::dwarf::Definition;
use model::jobs::attribution::Exemption;
use model::jobs::trim::{FileFlags, GivenUp};
use model::profile::exempt::Protection;
use model::sweep::build::Recipe;
use model::sweep::runs::Failure;
use serde::{Deserialize, Serialize};

use std::sync::Arc;

/// What is kept beside a build with exemptions, for the later passes of its sweep.
#[derive(Default, Serialize, Deserialize)]
struct Proof {
    owner: String,
    changes: Changes,
    notes: Vec<String>,
}

const PROOF: &str = "exempt.json";

struct ExemptBuild {
    copy: BuiltCopy,
    proof: Proof,
    given_up: GivenUp,
}

/// Why a build with exemptions cannot be used.
struct Refusal {
    failure: Failure,
    /// The names in `exempt` that the machine code shows to be the cause.
    culprits: Vec<(Protection, String)>,
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self { failure, culprits: Vec::new() }
    }
}

pub(super) fn open(plan: &BuildPlan<'_>, owner: &str, shell: &Shell) -> Result<Tried<BuiltCopy>> {
    let stored = std::fs::read(cache::entry(&plan.key())?.join(PROOF)).unwrap_or_default();
    if let Ok(proof) = serde_json::from_slice::<Proof>(&stored)
        && proof.owner == owner
    {
        return BuiltCopy::open(plan, &proof.changes, owner, shell);
    }
    match build_with_exemptions(plan, owner, shell)? {
        Ok(ExemptBuild { copy, proof, .. }) => copy.store(PROOF, &proof).map(|()| Ok(copy)),
        Err(refusal) => Ok(Err(refusal.failure)),
    }
}

/// What a reader must know of a copy's exemptions.
pub(super) fn notes(copy: &BuiltCopy) -> Vec<String> {
    copy.load::<Proof>(PROOF).unwrap_or_default().notes
}

/// What a build's exemptions do to all of its binaries, and what a reader must know of that.
pub(super) fn given_up(
    plan: &BuildPlan<'_>,
    owner: &str,
    shell: &Shell,
) -> Result<Tried<(GivenUp, Vec<String>)>> {
    Ok(match build_with_exemptions(plan, owner, shell)? {
        Ok(build) => Ok((build.given_up, build.proof.notes)),
        Err(refusal) => Err(refusal.failure),
    })
}

/// The names in a build's `exempt` whose functions kept their protection.
pub(super) fn not_applied(
    plan: &BuildPlan<'_>,
    owner: &str,
    shell: &Shell,
) -> Result<Vec<(Protection, String)>> {
    Ok(build_with_exemptions(plan, owner, shell)?
        .err()
        .map(|refusal| refusal.culprits)
        .unwrap_or_default())
}

/// For each list of functions with their protections, the ways to take those off.
pub(super) fn options(
    plan: &BuildPlan<'_>,
    lists: &[Vec<(Protection, Arc<Definition>)>],
    owner: &str,
    shell: &Shell,
) -> Result<Tried<Vec<Vec<Exemption>>>> {
    let FullBuild { copy, mut code, .. } = match full_build(plan, owner, shell)? {
        Ok(full_build) => full_build,
        Err(failure) => return Ok(Err(failure)),
    };
    if lists.iter().flatten().any(|(protection, _)| *protection == Protection::ZeroInit)
        && code.needs_baseline()
        && let Ok(unzeroed) = without_zeroing(plan, owner, shell)?
    {
        code.compare_with(&unzeroed);
    }
    let options = Options { code: &code, plan, source: source_of(plan, &copy)? };
    let mut all = Vec::new();
    for list in lists {
        let exemptions =
            list.iter().flat_map(|(protection, function)| options.of(function, *protection));
        all.push(exemptions.collect());
    }
    Ok(Ok(all))
}

/// A build without its exemptions.
struct FullBuild {
    copy: BuiltCopy,
    binaries: Vec<String>,
    code: Code,
}

fn full_build(plan: &BuildPlan<'_>, owner: &str, shell: &Shell) -> Result<Tried<FullBuild>> {
    let recipe = Recipe { exempt: Default::default(), ..plan.recipe.clone() };
    let plan = BuildPlan { recipe: &recipe, mode: BuildMode::Describing, ..*plan };
    let copy = match BuiltCopy::open(&plan, &Changes::default(), owner, shell)? {
        Ok(copy) => copy,
        Err(failure) => return Ok(Err(failure)),
    };
    let binaries = linked(&copy);
    let code = Code::read(&copy, &plan, &binaries, &shell.scratch_dir)?;
    Ok(Ok(FullBuild { copy, binaries, code }))
}

/// The code of a profile with its zeroing turned off, which shows what the functions clear by themselves.
fn without_zeroing(plan: &BuildPlan<'_>, owner: &str, shell: &Shell) -> Result<Tried<Code>> {
    let mut recipe = plan.recipe.clone();
    let flags = exemptions::file_flags(Protection::ZeroInit, plan.compiler.family);
    recipe.cflags.extend(flags.iter().map(|flag| (*flag).to_owned()));
    let built = full_build(&BuildPlan { recipe: &recipe, ..*plan }, owner, shell)?;
    Ok(built.map(|built| built.code))
}

fn build_with_exemptions(
    plan: &BuildPlan<'_>,
    owner: &str,
    shell: &Shell,
) -> Result<Result<ExemptBuild, Refusal>> {
    let FullBuild { copy: full_copy, binaries, code: mut before } =
        match full_build(plan, owner, shell)? {
            Ok(full_build) => full_build,
            Err(failure) => return Ok(Err(failure.into())),
        };
    let mut unzeroed = None;
    if plan.recipe.exempt.contains_key(&Protection::ZeroInit) && before.needs_baseline() {
        unzeroed = without_zeroing(plan, owner, shell)?.ok();
    }
    if let Some(unzeroed) = &unzeroed {
        before.compare_with(unzeroed);
    }
    let source = source_of(plan, &full_copy)?;
    let chosen = match choose::choose(&before, plan, &source)? {
        Ok(chosen) => chosen,
        Err(failure) => return Ok(Err(failure.into())),
    };
    let changes = Changes {
        files: chosen.edits.apply(&source).doing("read the copy of the source")?,
        file_flags: chosen.file_flags,
    };
    let copy = match BuiltCopy::open(plan, &changes, owner, shell)? {
        Ok(copy) => copy,
        Err(failure) => return Ok(Err(failure.into())),
    };
    let mut after = Code::read(&copy, plan, &binaries, &shell.scratch_dir)?;
    if let Some(unzeroed) = &unzeroed {
        after.compare_with(unzeroed);
    }
    let unaffected = confirm::unaffected(&chosen.targets, &before, &after);
    if let Some(failure) = confirm::failure(&unaffected, &before) {
        return Ok(Err(Refusal { failure, culprits: names_of(&unaffected, plan, &before) }));
    }
    let (kept, exempted) = confirm::losses(&chosen.targets, &before, &after);
    let file_flags = changes.file_flags.clone().into_iter();
    let (spec_files, project_files): (Vec<_>, Vec<_>) =
        changes.files.keys().cloned().partition(|file| plan.program.files.contains_key(file));
    let mut given_up = GivenUp {
        kept,
        exempted,
        file_flags: file_flags.map(|(file, flags)| FileFlags { file, flags }).collect(),
        spec_files,
        ..GivenUp::default()
    };
    given_up.set_patch(&source.patch(&changes.files).doing("read the copy of the source")?);
    let mut notes = chosen.notes;
    notes.extend(confirm::bystanders(&chosen.targets, &before, &after));
    for header in project_files.iter().filter(|file| before.sources_named(file).is_empty()) {
        notes.push(format!(
            "The attributes in {header} also hold for code that includes it and that this build does not link, which is not counted."
        ));
    }
    let proof = Proof { owner: owner.to_owned(), changes, notes };
    Ok(Ok(ExemptBuild { copy, proof, given_up }))
}

/// The names in a build's `exempt` that stand for some of these functions.
fn names_of(targets: &Targets, plan: &BuildPlan<'_>, code: &Code) -> Vec<(Protection, String)> {
    let mut found = Vec::new();
    for (&protection, functions) in targets {
        for name in plan.recipe.exempt.get(&protection).into_iter().flatten() {
            let (_, function) = choose::variable_and_function(protection, name);
            if code.functions_named(function).iter().any(|function| functions.contains(function)) {
                found.push((protection, name.clone()));
            }
        }
    }
    found
}

fn source_of<'a>(plan: &BuildPlan<'a>, built: &'a BuiltCopy) -> Result<edits::Source<'a>> {
    Ok(edits::Source::new(cache::entry(plan.snapshot)?, &built.tree, &plan.program.files))
}

/// All that a build linked and kept, as it is not known yet which of them a benchmark runs.
fn linked(copy: &BuiltCopy) -> Vec<String> {
    let linker = Linker::of(copy);
    let mut all = copy.compiled(Compiled::Linked);
    all.retain(|name| {
        !name.contains("CMakeFiles/")
            && !name.contains("meson-private/")
            && linker.link_of(&copy.original(name)).is_some()
    });
    all
}
