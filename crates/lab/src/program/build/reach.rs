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

fn names(parts: &[Part<'_>], is_meant: impl Fn(&Origin<'_>) -> bool) -> Option<String> {
    let name = |part: &Part<'_>| match part.origin {
        Origin::Wrapper(unit) => unit.source.file_name(),
        _ => part.name.clone(),
    };
    let names =
        parts.iter().filter(|part| is_meant(&part.origin)).map(name).collect::<IndexSet<String>>();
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
    units(parts)
        .filter_map(|unit| unit.level)
        .for_each(|level| *counts.entry(level).or_default() += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(level, _)| level)
}

pub fn notes(parts: &[Part<'_>]) -> Vec<String> {
    let has = |origin: &Origin<'_>, treatment| matches!(origin, Origin::Wrapper(unit) if unit.treatment == treatment);
    let prebuilt = names(parts, |origin| matches!(origin, Origin::Prebuilt | Origin::InSource));
    let foreign = names(parts, |origin| {
        matches!(origin, Origin::OtherTool) || has(origin, Treatment::Assembly)
    });
    let left_alone = names(parts, |origin| has(origin, Treatment::LeftAlone));
    let is_preprocessed = |unit: &Unit| unit.source.ends_with(".i") || unit.source.ends_with(".ii");
    let preprocessed =
        names(parts, |origin| matches!(origin, Origin::Wrapper(unit) if is_preprocessed(unit)));
    let defaulted = units(parts).any(|unit| unit.got_default_level);
    let notes = [
        prebuilt.map(|names| {
            format!(
                "{names} came compiled and went into the program, so the flags did not apply there."
            )
        }),
        foreign
            .map(|names| format!("The flags do not reach assembly or other languages: {names}.")),
        left_alone.map(|names| {
            format!("Freestanding code cannot take a protection, and was left alone: {names}.")
        }),
        preprocessed.map(|names| {
            format!(
                "FORTIFY and other macros reach {names} only if the build preprocesses with $CC -E."
            )
        }),
        defaulted.then(|| "Where the build names no optimisation level, -O2 was used.".to_owned()),
    ];
    notes.into_iter().flatten().collect()
}

/// The build's own protections that the profile turned off.
pub fn overruled(parts: &[Part<'_>]) -> impl Iterator<Item = String> {
    units(parts).flat_map(|unit| unit.overruled.clone())
}
