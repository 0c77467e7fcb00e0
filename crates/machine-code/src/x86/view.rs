//! Shows a function to people: its assembly, and the layout of its frame.

use crate::elf::{Function, ObjectFile};
use crate::x86::accesses::{Access, Use};
use crate::x86::protection::{Listing, Protection};
use crate::x86::{decode, trace};
use iced_x86::{FlowControl, Formatter, GasFormatter, Instruction};
use model::jobs::explain::{Line, Side, Slot, SlotKind};
use model::units::Bytes;

/// The assembly and frame of a function. Its timings and counts are left empty.
pub fn side(object: &ObjectFile<'_>, function: &Function<'_>) -> Side {
    let instructions = decode::function(function, object.bitness);
    let stack = trace::trace(&instructions, object.bitness);
    let listing = Listing::of(function, &instructions);
    let protection = listing.protection(&stack.probing());
    Side {
        code_bytes: Bytes(function.bytes.len() as u64),
        assembly: assembly(&listing, &protection),
        slots: slots(&stack.accesses, &protection, stack.bytes, (object.bitness / 8).into()),
        ..Side::default()
    }
}

pub fn assembly(listing: &Listing<'_>, protection: &Protection) -> Vec<Line> {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_first_operand_char_index(7);
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_rip_relative_addresses(true);
    let start = listing.instructions.first().map_or(0, Instruction::ip);
    let mut lines = Vec::new();
    for (index, original) in listing.instructions.iter().enumerate() {
        let mut instruction = *original;
        let mut text = String::new();
        let is_direct = matches!(
            original.flow_control(),
            FlowControl::Call | FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch
        );
        if is_direct {
            instruction.set_near_branch64(original.near_branch_target().wrapping_sub(start));
        }
        formatter.format(&instruction, &mut text);
        let text = match listing.symbol(index) {
            Some(symbol) if is_direct => {
                format!("{:6} {symbol}", text.split(' ').next().unwrap_or_default())
            }
            Some(symbol) => format!("{text}  # {symbol}"),
            None => text,
        };
        let offset = (original.ip() - start) as u32;
        lines.push(Line { offset, text, mark: protection.marks.get(&index).copied() });
    }
    lines
}

fn slots(accesses: &[Access], protection: &Protection, frame: Bytes, word: i64) -> Vec<Slot> {
    let bottom = -(frame.0 as i64);
    let in_frame = accesses.iter().filter(|access| (bottom..-word).contains(&access.at));
    let mut starts: Vec<(i64, SlotKind, i64)> = in_frame
        .filter_map(|access| Some((-access.at, slot_kind(access, protection)?, access.bytes)))
        .collect();
    starts.push((word, SlotKind::ReturnAddress, word));
    starts.sort();
    starts.dedup_by_key(|(depth, ..)| *depth);
    let mut slots: Vec<Slot> = Vec::new();
    let mut top: i64 = 0;

    for (depth, kind, bytes) in starts {
        let end = if kind == SlotKind::Array { top } else { (bytes - depth).min(top) };
        add_slot(&mut slots, end, top, SlotKind::Other);
        add_slot(&mut slots, -depth, end, kind);
        top = -depth;
    }
    add_slot(&mut slots, bottom, top, SlotKind::Other);
    slots
}

fn slot_kind(access: &Access, protection: &Protection) -> Option<SlotKind> {
    match access.how {
        _ if Some(access.instruction) == protection.canary_store => Some(SlotKind::Canary),
        _ if protection.marks.contains_key(&access.instruction) => None,
        Use::Saved => Some(SlotKind::SavedRegister),
        Use::Address => Some(SlotKind::Array),
        Use::Read => Some(SlotKind::Value),
        // What is only written is as likely an element of an array as a variable.
        Use::Written => None,
    }
}

/// Adds the bytes from `offset` up to `top`, below the slots so far.
fn add_slot(slots: &mut Vec<Slot>, offset: i64, top: i64, kind: SlotKind) {
    if top <= offset {
        return;
    }
    match slots.last_mut() {
        // Unrolled code reaches one array through several addresses.
        Some(last)
            if last.kind == kind
                && kind == SlotKind::Array
                && (top - offset < 128 || last.bytes.0 < 128) =>
        {
            last.offset = offset;
            last.bytes.0 += top.abs_diff(offset);
        }
        _ => slots.push(Slot { offset, bytes: Bytes(top.abs_diff(offset)), kind }),
    }
}
