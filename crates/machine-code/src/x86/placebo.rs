//! Makes a placebo: protected code whose protecting instructions are no-ops of the same length.
//! Its frame and every address stay as they were, so one step takes the place of a probe loop.

use crate::elf::{ObjectFile, Unreadable};
use crate::x86::protection::Listing;
use crate::x86::zeroing::Fill;
use crate::x86::{decode, marks, trace, view};
use iced_x86::{FlowControl, Instruction, Mnemonic};
use model::jobs::explain::Mark;
use object::{Object, ObjectSection, SectionIndex};
use std::ops::Range;

/// The no-ops that Intel and AMD recommend, by length.
const NO_OPS: [&[u8]; 8] = [
    b"\x90",
    b"\x66\x90",
    b"\x0f\x1f\x00",
    b"\x0f\x1f\x40\x00",
    b"\x0f\x1f\x44\x00\x00",
    b"\x66\x0f\x1f\x44\x00\x00",
    b"\x0f\x1f\x80\x00\x00\x00\x00",
    b"\x0f\x1f\x84\x00\x00\x00\x00\x00",
];

#[derive(Debug, thiserror::Error)]
pub enum NoPlacebo {
    #[error(
        "the profile adds no canary, probe, zeroing or CET instruction that could be taken out"
    )]
    NothingToRemove,
    #[error("its probe loop also sizes the frame, and cannot be taken out")]
    LoopSizesTheFrame,
    #[error("its disassembly is not the protected code with no-ops for the protection")]
    NotInPlace,
    #[error("the protected code did not notice its guard being changed")]
    GuardIsIgnored,
    #[error("it did not run to its end")]
    DidNotFinish,
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error(transparent)]
    Patching(#[from] object::Error),
}

pub struct Placebo {
    pub bytes: Vec<u8>,
    /// How many instructions were replaced.
    pub replaced: usize,
    pub had_guard: bool,
}

struct Patch {
    section: usize,
    field: Range<u64>,
    bytes: Vec<u8>,
}

/// One instruction for one, so that the placebo retires as many as the original.
fn no_op(length: usize) -> Vec<u8> {
    let longest = NO_OPS[length.min(NO_OPS.len()) - 1];
    [&vec![0x66; length - longest.len()], longest].concat()
}

/// A conditional branch made unconditional, with its length and target kept.
fn jump(branch: &[u8]) -> Vec<u8> {
    match branch {
        [_, distance] => vec![0xeb, *distance],
        // In 64-bit and 32-bit code alike, a CS prefix on a jump does nothing.
        _ => [&[0x2e, 0xe9], &branch[branch.len() - 4..]].concat(),
    }
}

/// `sub $page, %rsp`, made to lower the stack by all that its loop would.
fn one_step(step: &[u8], bytes: u64) -> Vec<u8> {
    [&step[..step.len() - 4], &(bytes as u32).to_le_bytes()].concat()
}

/// `mov %rdi, %rax`, as long as a call: all that `memset` does besides filling.
const RETURN_THE_ADDRESS: &[u8] = b"\x2e\x2e\x48\x89\xf8";

/// The kinds of protecting instruction in any function of an object file.
pub fn protections(bytes: &[u8]) -> Result<Vec<Mark>, NoPlacebo> {
    let object = ObjectFile::parse(bytes)?;
    let sides = object.subjects_functions().map(|function| view::side(&object, function));
    Ok(sides.flat_map(|side| side.assembly).filter_map(|line| line.mark).collect())
}

/// Disarms every protection that is not among `kept`, and these fills. It checks the result by disassembling it.
pub fn make(bytes: &[u8], kept: &[Mark], fills: &[Fill]) -> Result<Placebo, NoPlacebo> {
    let object = ObjectFile::parse(bytes)?;
    let mut patches = Vec::new();
    let mut had_guard = false;
    for function in object.subjects_functions() {
        let instructions = decode::function(function, object.bitness);
        let stack = trace::trace(&instructions, object.bitness);
        let mut protection = Listing::of(function, &instructions).protection(&stack.probing());
        let is_looped = stack.probe_loops.iter().any(|found| found.step.is_none())
            || !stack.is_fixed() && !stack.probe_instructions.is_empty();
        if is_looped && !kept.contains(&Mark::Probe) {
            return Err(NoPlacebo::LoopSizesTheFrame);
        }
        let (section, start) = function.place;
        for fill in fills.iter().filter(|fill| fill.function == function.name) {
            let address = start + u64::from(fill.offset);
            if let Some(index) = instructions.iter().position(|one| one.ip() == address) {
                protection.marks.insert(index, Mark::Zeroing);
            }
        }
        for (index, mark) in protection.marks.iter().filter(|(_, mark)| !kept.contains(mark)) {
            let instruction = &instructions[*index];
            let original =
                &function.bytes[(instruction.ip() - start) as usize..][..instruction.len()];
            let is_memset =
                *mark == Mark::Zeroing && instruction.flow_control() == FlowControl::Call;
            let bytes = match stack.probe_loops.iter().find(|found| found.step == Some(*index)) {
                Some(found) => one_step(original, found.bytes),
                None if protection.always_taken.contains(index) => jump(original),
                None if is_memset => RETURN_THE_ADDRESS.to_vec(),
                None => no_op(original.len()),
            };
            patches.push(Patch { section, field: instruction.ip()..instruction.next_ip(), bytes });
            had_guard |= *mark == Mark::Guard;
        }
    }
    if patches.is_empty() {
        return Err(NoPlacebo::NothingToRemove);
    }
    let patched = apply(bytes, &patches)?;
    verify(&object, &ObjectFile::parse(&patched)?, patches.len(), had_guard)?;
    Ok(Placebo { bytes: patched, replaced: patches.len(), had_guard })
}

fn apply(bytes: &[u8], patches: &[Patch]) -> object::Result<Vec<u8>> {
    let file = object::File::parse(bytes)?;
    let mut patched = bytes.to_vec();
    let (word, entry_size, prefix) = if file.is_64() { (8, 24, ".rela") } else { (4, 8, ".rel") };
    for patch in patches {
        let section = file.section_by_index(SectionIndex(patch.section))?;
        let start = section.file_range().map_or(0, |(start, _)| start) + patch.field.start;
        patched[start as usize..][..patch.bytes.len()].copy_from_slice(&patch.bytes);
        // The linker would write an address into the no-op, so its relocation becomes R_NONE.
        let table = file
            .section_by_name(&format!("{prefix}{}", section.name()?))
            .and_then(|table| table.file_range());
        let (start, size) = table.unwrap_or_default();
        for entry in patched[start as usize..][..size as usize].chunks_exact_mut(entry_size) {
            let offset =
                u32::from_le_bytes(*entry.first_chunk().expect("an entry starts with its offset"));
            if patch.field.contains(&offset.into()) {
                entry[word..].fill(0);
            }
        }
    }
    Ok(patched)
}

fn verify(
    original: &ObjectFile<'_>,
    placebo: &ObjectFile<'_>,
    replaced: usize,
    had_guard: bool,
) -> Result<(), NoPlacebo> {
    let before = subject_instructions(original);
    let after = subject_instructions(placebo);
    let is_in_place =
        before.len() == after.len() && before.iter().zip(&after).all(|(a, b)| a.ip() == b.ip());
    let changed: Vec<&Instruction> =
        before.iter().zip(&after).filter(|(a, b)| a != b).map(|(_, b)| b).collect();
    let is_inert = changed.len() == replaced
        && changed.iter().all(|i| {
            matches!(i.mnemonic(), Mnemonic::Nop | Mnemonic::Jmp | Mnemonic::Sub | Mnemonic::Mov)
        });
    let mut references = placebo.subjects_functions().flat_map(|function| &function.references);
    let reads_guard = after.iter().any(marks::reads_guard)
        || references.any(|reference| crate::x86::protection::is_guard_variable(&reference.name));
    if is_in_place && is_inert && !(had_guard && reads_guard) {
        Ok(())
    } else {
        Err(NoPlacebo::NotInPlace)
    }
}

fn subject_instructions(object: &ObjectFile<'_>) -> Vec<Instruction> {
    object
        .subjects_functions()
        .flat_map(|function| decode::function(function, object.bitness))
        .collect()
}
