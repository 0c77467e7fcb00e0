//! Hashes a subject with all that it reaches, in a way that ignores where each part was placed.

use crate::elf::{Function, ObjectFile, Place};
use crate::x86::decode;
use iced_x86::{Instruction, OpKind};
use sha2::{Digest, Sha256};
use std::collections::HashSet;

pub fn fingerprint(object: &ObjectFile<'_>, subject: &str) -> [u8; 32] {
    let mut waiting = object.companions(subject);
    waiting.extend(object.function(subject));
    let mut walk = Walk { object, hash: Sha256::new(), waiting };
    let mut seen = HashSet::new();
    while let Some(function) = walk.waiting.pop() {
        if seen.insert(function.place) {
            walk.function(function);
        }
    }
    walk.hash.finalize().into()
}

struct Walk<'a> {
    object: &'a ObjectFile<'a>,
    hash: Sha256,
    waiting: Vec<&'a Function<'a>>,
}

impl<'a> Walk<'a> {
    fn function(&mut self, function: &'a Function<'a>) {
        self.hash.update(format!("{} aligned to {}", function.name, function.alignment));
        let (section, start) = function.place;
        let mut references = function.references.iter().peekable();
        for instruction in decode::function(function, self.object.bitness) {
            let from = instruction.ip();
            let to = instruction.next_ip();
            let mut bytes = function.bytes[(from - start) as usize..][..instruction.len()].to_vec();
            let mut is_relocated = false;
            while let Some(reference) = references.next_if(|reference| reference.field.start < to) {
                is_relocated = true;
                for (at, byte) in (from..).zip(&mut bytes) {
                    if reference.field.contains(&at) {
                        *byte = 0;
                    }
                }
                let bias = if reference.is_relative { to - reference.field.start } else { 0 };
                let place = reference.target.map(|(section, at)| {
                    (section, at.wrapping_add_signed(reference.addend).wrapping_add(bias))
                });
                self.hash.update(&reference.kind);
                if !place.is_some_and(|place| self.reach(place)) {
                    self.hash.update(format!("{} {}", reference.name, reference.addend));
                    // Which data it reads is not worth tracing: any difference in data counts.
                    self.hash.update(place.map_or([0; 32], |_| self.object.data_digest));
                }
            }
            match target(&instruction) {
                Some(target) if !is_relocated && self.reach((section, target)) => {
                    self.hash.update(format!(
                        "{:?} {:?}",
                        instruction.code(),
                        instruction.op0_register()
                    ));
                }
                _ => self.hash.update(bytes),
            }
        }
    }

    /// Hashes a place in code by its function's name. False if it is in no function.
    fn reach(&mut self, place: Place) -> bool {
        let Some(function) = self.object.function_at(place) else { return false };
        self.hash.update(function.name);
        self.hash.update((place.1 - function.place.1).to_le_bytes());
        self.waiting.push(function);
        true
    }
}

/// An address that the assembler resolved by itself.
fn target(instruction: &Instruction) -> Option<u64> {
    match instruction.op0_kind() {
        OpKind::NearBranch32 | OpKind::NearBranch64 => Some(instruction.near_branch_target()),
        _ => instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address()),
    }
}
