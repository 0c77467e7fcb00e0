//! Finds the places in a frame that an instruction reads or writes.

use crate::x86::execute::{address, displacement};
use crate::x86::marks::is_bulk_store;
use crate::x86::registers::Value::{Address, Constant, InFrame, Unknown};
use crate::x86::registers::{Registers, immediate, is_frame, is_sp};
use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

/// An instruction's use of a known place on the stack.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub instruction: usize,
    /// From the caller's stack pointer.
    pub at: i64,
    pub bytes: i64,
    pub how: Use,
    /// The constant that it puts there, if that is known.
    pub stored: Option<i64>,
    /// How often a loop of known length repeats it, each time further on. It is 1 outside such a loop.
    pub times: u64,
}

/// A `rep stos` into the frame, or a call whose arguments would suit `memset` there.
#[derive(Clone, Copy, Debug)]
pub struct BulkWrite {
    pub instruction: usize,
    pub value: i64,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Saved,
    /// Its address is taken, or is the base of an index.
    Address,
    Read,
    Written,
}

/// The known place on the stack that the `index`th instruction uses, given the registers before it.
#[inline]
pub fn access(
    instruction: &Instruction,
    index: usize,
    registers: &Registers,
    word: i64,
    info: &mut InstructionInfoFactory,
) -> Option<Access> {
    let first = instruction.op0_register();
    let second = instruction.op1_register();

    let (place, how) = match instruction.mnemonic() {
        Mnemonic::Mov if is_sp(second) && !is_frame(first) => (registers.sp(), Use::Address),
        Mnemonic::Push if instruction.op0_kind() == OpKind::Register => {
            (registers.sp().plus(Constant(-word)), Use::Saved)
        }
        // An operand with neither a base nor an index is at a fixed address, or is not in memory.
        _ if instruction.memory_base() == Register::None
            && instruction.memory_index() == Register::None =>
        {
            return None;
        }
        _ if instruction.is_ip_rel_memory_operand()
            || !instruction.op_kinds().any(|kind| kind == OpKind::Memory)
            || is_sp(first) =>
        {
            return None;
        }
        mnemonic => {
            let place = match address(instruction, registers, word) {
                Unknown | InFrame => {
                    registers.get(instruction.memory_base()).plus(displacement(instruction, word))
                }
                exact => exact,
            };
            // Most operands are not on the stack, and asking how one is used is slow.
            let Address(_) = place else { return None };
            let is_indexed = instruction.memory_index() != Register::None
                || !is_frame(instruction.memory_base());
            let is_store = instruction.op0_kind() == OpKind::Memory
                && (mnemonic == Mnemonic::Mov
                    || info.info(instruction).op0_access() == OpAccess::Write);
            let how = match (is_indexed || mnemonic == Mnemonic::Lea, is_store) {
                (true, _) => Use::Address,
                (false, true) => Use::Written,
                (false, false) => Use::Read,
            };
            (place, how)
        }
    };
    let Address(at) = place else { return None };
    let stored = match (immediate(instruction), registers.get(second)) {
        _ if instruction.mnemonic() != Mnemonic::Mov => None,
        (Some(value), _) => Some(value as i64),
        (_, Constant(value)) if second.is_gpr() => Some(value),
        _ => None,
    };
    let bytes = if how == Use::Saved { word } else { instruction.memory_size().size() as i64 };
    Some(Access { instruction: index, at, bytes, how, stored, times: 1 })
}

#[inline]
pub fn bulk_write(
    instruction: &Instruction,
    index: usize,
    registers: &Registers,
) -> Option<BulkWrite> {
    let (value, count, width) = match instruction.flow_control() {
        FlowControl::Call | FlowControl::IndirectCall => (Register::RSI, Register::RDX, 1),
        _ if is_bulk_store(instruction) => {
            (Register::RAX, Register::RCX, instruction.memory_size().size() as u64)
        }
        _ => return None,
    };
    let bytes = match registers.get(count) {
        Constant(count) => Some(count.unsigned_abs().saturating_mul(width)),
        _ => None,
    };
    // What lies in a part of the frame that is sized at run time has no known address.
    let may_be_there = registers.sp() == Unknown && bytes.is_none();
    let Constant(value) = registers.get(value) else { return None };
    let is_in_frame = may_be_there || matches!(registers.get(Register::RDI), Address(_) | InFrame);
    is_in_frame.then_some(BulkWrite { instruction: index, value, bytes })
}
