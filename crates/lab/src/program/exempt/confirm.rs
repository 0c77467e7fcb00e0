//! Checks exemptions in the machine code, and counts what they give up.

use crate::program::code::Code;
use crate::program::exempt::choose::Targets;
use machine_code::inspect::dwarf::Definition;
use model::jobs::trim::{Exempted, Kept};
use model::profile::exempt::Protection;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use model::units::listed;
use std::collections::{BTreeMap, BTreeSet};

/// Whether a function's ordinary code can look like this protection. An exemption then only has to reduce the signs of it.
fn is_mimicked(protection: Protection) -> bool {
    use Protection::{FramePointer, ZeroInit, ZeroRegs};
    protection.is_a_check() || matches!(protection, ZeroInit | ZeroRegs | FramePointer)
}

fn has_lost(function: &Definition, protection: Protection, before: &Code, after: &Code) -> bool {
    if !before.has(function, protection) {
        return false;
    }
    !after.has(function, protection)
        || is_mimicked(protection)
            && after.signs(function).amount(protection) < before.signs(function).amount(protection)
}

/// Whether any copy of a function's code has lost it. Each binary and each file may have its own.
fn has_lost_anywhere(
    function: &Definition,
    protection: Protection,
    before: &Code,
    after: &Code,
) -> bool {
    if has_lost(function, protection, before, after) {
        return true;
    }
    before.has(function, protection)
        && before.bodies_in(function).any(|(binary, body)| {
            let same = after.bodies_in(function).filter(|(other_binary, other)| {
                other_binary.name == binary.name && other.described.source == body.described.source
            });
            let left = same.map(|(_, other)| after.signs_of(other).amount(protection)).max();
            left.is_some_and(|left| {
                let had = before.signs_of(body).amount(protection);
                left < had && (left == 0 || is_mimicked(protection))
            })
        })
}

/// The functions whose machine code still shows what they are exempt from.
pub fn unaffected(targets: &Targets, before: &Code, after: &Code) -> Targets {
    let mut found = Targets::new();
    for (&protection, functions) in targets {
        let had: Vec<_> =
            functions.iter().filter(|function| before.has(function, protection)).collect();
        let keep: BTreeSet<_> = had
            .iter()
            .filter(|function| !has_lost(function, protection, before, after))
            .map(|&function| function.clone())
            .collect();
        // Some of a file's functions may have traps, clearing or a need for a frame pointer of their own.
        if !keep.is_empty() && (keep.len() == had.len() || !is_mimicked(protection)) {
            found.insert(protection, keep);
        }
    }
    found
}

pub fn failure(unaffected: &Targets, code: &Code) -> Option<Failure> {
    let (protection, functions) = unaffected.first_key_value()?;
    let why = format!(
        "the exemption did not apply: the machine code of {} still shows the {}; exempt its whole file",
        listed(functions.iter().map(|function| code.name(function))),
        protection.gift()
    );
    Some(Failure::new(Status::Unsupported, why))
}

/// Notes on the functions that lose a protection without being named.
///
/// An attribute holds for every instance of a template, and a variable may be inlined into other functions.
pub fn bystanders(targets: &Targets, before: &Code, after: &Code) -> Vec<String> {
    let mut notes = Vec::new();
    for (&protection, named) in targets {
        let others = before.functions().filter(|function| {
            !named.contains(*function) && has_lost_anywhere(function, protection, before, after)
        });
        let names: Vec<_> = others.map(|function| before.name(function)).collect();
        if !names.is_empty() {
            notes.push(format!(
                "These were not named, but lose their {} too: {}.",
                protection.gift(),
                listed(names)
            ));
        }
    }
    notes
}

/// How many functions keep each protection, and which lose one. Exposed functions come last.
pub fn losses(targets: &Targets, before: &Code, after: &Code) -> (Vec<Kept>, Vec<Exempted>) {
    let mut lost = BTreeMap::<_, Vec<Protection>>::new();
    let mut kept = Vec::new();
    for &protection in targets.keys() {
        let mut count = Kept { protection, before: 0, after: 0 };
        for function in before.functions().filter(|function| before.has(function, protection)) {
            count.before += 1;
            if has_lost_anywhere(function, protection, before, after) {
                lost.entry(function).or_default().push(protection);
            } else {
                count.after += 1;
            }
        }
        kept.push(count);
    }
    let mut exempted = Vec::new();
    for (function, protections) in lost {
        let binaries: BTreeSet<_> =
            before.bodies_in(function).map(|(binary, _)| binary.name.clone()).collect();
        exempted.push(Exempted {
            name: before.name(function),
            origin: function.origin.clone(),
            protections,
            // An attribute can change what is inlined into it.
            exposure: before.exposure_of(function).or_else(|| after.exposure_of(function)),
            binaries: binaries.into_iter().collect(),
        });
    }
    exempted.sort_by_key(|function| (function.exposure.is_some(), function.origin.clone()));
    (kept, exempted)
}
