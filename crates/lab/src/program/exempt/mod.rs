//! Builds a profile that exempts functions or files, just as its user would after committing the change.
//!
//! The profile is first built whole, to find the names. The source then gets attributes, or flags for
//! single files, and the machine code of that second build must show that they worked.

mod choose;
mod confirm;
mod edits;

use crate::inspect::dwarf::Definition;
use crate::os::cache;
use crate::program::build::copy::{BuildPlan, BuiltCopy, Changes};
use crate::program::build::purpose::Purpose;
use crate::program::build::relink::Linker;
use crate::program::build::snapshot::Compiled;
use crate::program::code::Code;

use crate::program::shell::{Shell, Tried};
use crate::{Doing, Result};
use model::jobs::trim::{FileFlags, GivenUp};
use model::profile::exempt::Protection;
use model::sweep::build::Recipe;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The functions that must come out without each protection.
type Targets = BTreeMap<Protection, BTreeSet<Arc<Definition>>>;

/// What is kept beside a build with exemptions, for the later passes of its sweep.
#[derive(Default, Serialize, Deserialize)]
struct Proof {
    owner: String,
    changes: Changes,
    notes: Vec<String>,
}

const PROOF: &str = "exempt.json";

struct Made {
    copy: BuiltCopy,
    proof: Proof,
    given_up: GivenUp,
}

pub(super) fn open(plan: &BuildPlan<'_>, owner: &str, shell: &Shell) -> Result<Tried<BuiltCopy>> {
    let kept = std::fs::read(cache::entry(&plan.key())?.join(PROOF)).unwrap_or_default();
    if let Some(proof) =
        serde_json::from_slice::<Proof>(&kept).ok().filter(|proof| proof.owner == owner)
    {
        return BuiltCopy::open(plan, &proof.changes, owner, shell);
    }
    match make(plan, None, owner, shell)? {
        Ok(Made { copy, proof, .. }) => copy.store(PROOF, &proof).map(|()| Ok(copy)),
        Err(failure) => Ok(Err(failure)),
    }
}

/// What a reader must know of a copy's exemptions.
pub(super) fn notes(copy: &BuiltCopy) -> Vec<String> {
    copy.load::<Proof>(PROOF).unwrap_or_default().notes
}

/// What a build's exemptions do to the binaries that are `used`, and what a reader must know of that.
pub(super) fn given_up(
    plan: &BuildPlan<'_>,
    used: &[String],
    owner: &str,
    shell: &Shell,
) -> Result<Tried<(GivenUp, Vec<String>)>> {
    Ok(make(plan, Some(used), owner, shell)?.map(|Made { proof: Proof { changes, mut notes, .. }, given_up, .. }| {
  let from_the_spec = changes.files.keys().filter(|file| plan.program.files.contains_key(*file));
  notes.extend(from_the_spec.map(|file| format!("{file} comes from the spec and not from the source, so the patch lacks its attributes.")));
  (given_up, notes)
 }))
}

/// Functions are counted in the binaries that are `used`, or else in all.
fn make(
    plan: &BuildPlan<'_>,
    used: Option<&[String]>,
    owner: &str,
    shell: &Shell,
) -> Result<Tried<Made>> {
    let recipe = Recipe { exempt: Default::default(), ..plan.recipe.clone() };
    let whole = BuildPlan { recipe: &recipe, purpose: Purpose::Describing, ..*plan };
    let whole_copy = match BuiltCopy::open(&whole, &Changes::default(), owner, shell)? {
        Ok(copy) => copy,
        Err(failure) => return Ok(Err(failure)),
    };
    let binaries = linked(&whole_copy);
    let before = Code::read(&whole_copy, &whole, &binaries, &shell.workshop)?;
    let source = source_of(plan, &whole_copy)?;
    let chosen = match choose::choose(&before, plan, &source)? {
        Ok(chosen) => chosen,
        Err(failure) => return Ok(Err(failure)),
    };
    let changes = Changes {
        files: chosen.edits.apply(&source).doing("read the copy of the source")?,
        file_flags: chosen.file_flags,
    };
    let copy = match BuiltCopy::open(plan, &changes, owner, shell)? {
        Ok(copy) => copy,
        Err(failure) => return Ok(Err(failure)),
    };
    let after = Code::read(&copy, plan, &binaries, &shell.workshop)?;
    if let Some(failure) = confirm::failure(&chosen.targets, &before, &after) {
        return Ok(Err(failure));
    }
    let (kept, exempted) =
        confirm::losses(&chosen.targets, &before, &after, used.unwrap_or(&binaries));
    let file_flags = changes
        .file_flags
        .clone()
        .into_iter()
        .map(|(file, flags)| FileFlags { file, flags })
        .collect();
    let patch = source.patch(&changes.files).doing("read the copy of the source")?.into();
    let notes = chosen
        .notes
        .into_iter()
        .chain(confirm::bystanders(&chosen.targets, &before, &after))
        .collect();
    let proof = Proof { owner: owner.to_owned(), changes, notes };
    Ok(Ok(Made { copy, proof, given_up: GivenUp { kept, exempted, patch, file_flags } }))
}

fn source_of<'a>(plan: &BuildPlan<'a>, built: &'a BuiltCopy) -> Result<edits::Source<'a>> {
    Ok(edits::Source::new(cache::entry(plan.snapshot)?, &built.tree, &plan.program.files))
}

/// The functions of a build that could lose a protection only together with their whole file.
pub(super) fn without_a_place(
    code: &Code,
    plan: &BuildPlan<'_>,
    copy: &BuiltCopy,
) -> Result<BTreeSet<(Arc<Definition>, Protection)>> {
    let source = source_of(plan, copy)?;
    let all = code.functions().flat_map(|function| {
        Protection::all().map(move |protection| (function.clone(), protection))
    });
    let lacks_one = |(function, protection): &(Arc<Definition>, Protection)| {
        code.is_on(*protection)
            && code.has(function, *protection)
            && choose::attributes(code, plan, &source, function, *protection).1.is_none()
    };
    Ok(all.filter(lacks_one).collect())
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
