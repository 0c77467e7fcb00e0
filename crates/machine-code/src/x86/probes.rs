//! Recognises the instructions with which compilers probe the stack.

use crate::x86::registers::{immediate, is_sp};
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

const PAGE_BYTES: i64 = model::units::PAGE.0 as i64;

/// The Windows ABI's call that probes the bytes in `rax`, and keeps every register.
#[inline]
pub fn is_chkstk(code: &[Instruction], index: usize) -> bool {
    code[index].flow_control() == FlowControl::Call
        && code.get(index + 1).is_some_and(lowers_by_rax)
        && code[index.saturating_sub(4)..index]
            .iter()
            .any(|before| before.op0_register().full_register() == Register::RAX)
}

#[inline]
pub fn is_probe(code: &[Instruction], index: usize) -> bool {
    let instruction = &code[index];
    if instruction.op0_kind() != OpKind::Memory || immediate(instruction) != Some(0) {
        return false;
    }
    match instruction.mnemonic() {
        // Writing back what is there has one other use: with a lock, it is a memory fence.
        Mnemonic::Or | Mnemonic::Xor => !instruction.has_lock_prefix(),
        // Clang's probe is a plain store, between two steps of the stack pointer.
        Mnemonic::Mov => {
            is_sp(instruction.memory_base())
                && instruction.memory_displacement64() == 0
                && code[..index].last().is_some_and(lowers_by_a_page)
                && code.get(index + 1).is_some_and(may_lower_the_stack)
        }
        _ => false,
    }
}

fn lowers_by_rax(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Sub
        && is_sp(instruction.op0_register())
        && instruction.op1_register() == Register::RAX
}

fn may_lower_the_stack(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Push => true,
        Mnemonic::Add => false,
        _ => is_sp(instruction.op0_register()),
    }
}

/// After aligning the stack, Clang's first step is a page less the alignment.
#[inline]
pub fn lowers_by_a_page(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Sub
        && is_sp(instruction.op0_register())
        && immediate(instruction)
            .is_some_and(|size| (PAGE_BYTES - 256..=PAGE_BYTES).contains(&(size as i64)))
}
