//! Says which parts of the measured code a profile did not reach, and what it overruled.

use crate::program::build::parts::{Origin, Part};
use crate::program::build::records::{Treatment, Unit};
use indexmap::IndexSet;
use model::units::listed;

fn units<'a>(parts: &'a [Part<'_>]) -> impl Iterator<Item = &'a Unit> {
    parts.iter().filter_map(|part| match part.origin {
        Origin::Wrapper(unit) if unit.treatment != Treatment::Assembly => Some(unit),
        _ => None,
    })
}

/// The names of the parts whose origin matches, as a list in a sentence.
fn names(parts: &[Part<'_>], matches: impl Fn(&Origin<'_>) -> bool) -> Option<String> {
    let mut names = IndexSet::new();
    for part in parts.iter().filter(|part| matches(&part.origin)) {
        names.insert(match part.origin {
            Origin::Wrapper(unit) => unit.source.file_name(),
            _ => part.name.clone(),
        });
    }
    (!names.is_empty()).then(|| listed(names))
}

/// The objects that could have had the flags and did not.
pub fn bypassed(parts: &[Part<'_>]) -> Option<String> {
    names(parts, |origin| matches!(origin, Origin::Bypassed))
}

/// The parts of the source that came compiled, and so might have changed under the flags.
pub fn stale(parts: &[Part<'_>]) -> Option<String> {
    names(parts, |origin| matches!(origin, Origin::InSource))
}

pub fn is_optimised(parts: &[Part<'_>]) -> bool {
    units(parts).any(|unit| unit.is_optimised)
}

/// The level at which most sources were compiled.
pub fn level(parts: &[Part<'_>]) -> Option<model::profile::Opt> {
    let mut counts = indexmap::IndexMap::<_, usize>::new();
    for level in units(parts).filter_map(|unit| unit.level) {
        *counts.entry(level).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(level, _)| level)
}

fn has_treatment(origin: &Origin<'_>, treatment: Treatment) -> bool {
    matches!(origin, Origin::Wrapper(unit) if unit.treatment == treatment)
}

fn is_other_language(origin: &Origin<'_>) -> bool {
    matches!(origin, Origin::OtherTool) || has_treatment(origin, Treatment::Assembly)
}

fn is_preprocessed(origin: &Origin<'_>) -> bool {
    matches!(origin, Origin::Wrapper(unit) if unit.is_preprocessed())
}

pub fn notes(parts: &[Part<'_>]) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(names) =
        names(parts, |origin| matches!(origin, Origin::Prebuilt | Origin::InSource))
    {
        notes.push(format!(
            "{names} came compiled and went into the program, so the flags did not apply there."
        ));
    }
    if let Some(names) = names(parts, is_other_language) {
        notes.push(format!("The flags do not reach assembly or other languages: {names}."));
    }
    if let Some(names) = names(parts, |origin| has_treatment(origin, Treatment::LeftAlone)) {
        notes.push(format!(
            "Freestanding code cannot take a protection, and was left alone: {names}."
        ));
    }
    if let Some(names) = names(parts, is_preprocessed) {
        notes.push(format!(
            "FORTIFY and other macros reach {names} only if the build preprocesses with $CC -E."
        ));
    }
    if units(parts).any(|unit| unit.got_default_level) {
        notes.push("Where the build names no optimisation level, -O2 was used.".to_owned());
    }
    notes
}

/// The build's own protections that the profile turned off.
pub fn overruled(parts: &[Part<'_>]) -> impl Iterator<Item = String> {
    units(parts).flat_map(|unit| unit.overruled.clone())
}
