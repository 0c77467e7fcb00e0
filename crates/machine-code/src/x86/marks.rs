//! Facts about a function that can be read from single instructions.

use crate::x86::registers::is_frame;
use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

#[derive(Clone, Copy, Debug)]
pub struct Marks {
    /// It loads the canary from thread-local storage.
    pub reads_guard: bool,
    /// It starts with CET's `endbr`.
    pub landing_pad: bool,
    pub frame_pointer: bool,
    pub clears_register: bool,
    /// The instruction with which it fills memory in bulk, if it has one.
    pub bulk_store: Option<&'static str>,
    /// It moves something into memory.
    pub stores: bool,
    /// It stores one of the patterns with which GCC and Clang fill locals.
    pub stores_pattern: bool,
    pub traps: bool,
    /// It keeps something in its frame besides saved registers.
    pub locals: bool,
    /// It does more than return a constant.
    pub works: bool,
    pub loops: bool,
}

impl Marks {
    pub(super) fn of(instructions: &[Instruction], locals: bool) -> Self {
        Self {
            reads_guard: instructions.iter().any(reads_guard),
            landing_pad: instructions.first().is_some_and(is_landing_pad),
            frame_pointer: instructions.iter().any(sets_frame_pointer),
            clears_register: instructions.iter().any(clears_register),
            bulk_store: instructions.iter().any(is_bulk_store).then_some("rep stos"),
            stores: instructions.iter().any(stores_vector_or_constant),
            stores_pattern: instructions.iter().any(stores_pattern),
            traps: instructions.iter().any(is_trap),
            locals,
            works: !instructions.iter().all(is_idle),
            loops: instructions.iter().any(branches_back),
        }
    }
}

fn sets_frame_pointer(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Mov
        && is(instruction.op0_register(), Register::RBP)
        && is(instruction.op1_register(), Register::RSP)
}

fn stores_vector_or_constant(instruction: &Instruction) -> bool {
    let source = instruction.op1_register();
    instruction.op0_kind() == OpKind::Memory
        && (instruction.op1_kind() == OpKind::Register && source.is_vector_register()
            || instruction.mnemonic() == Mnemonic::Mov && !source.is_gpr())
}

fn stores_pattern(instruction: &Instruction) -> bool {
    const PATTERNS: [u32; 3] = [0xfefe_fefe, 0xaaaa_aaaa, 0xffff_ffff];
    instruction.op0_kind() == OpKind::Memory
        && instruction.try_immediate(1).is_ok_and(|value| PATTERNS.contains(&(value as u32)))
}

#[inline]
pub fn is_trap(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Ud1 | Mnemonic::Ud2)
}

fn branches_back(instruction: &Instruction) -> bool {
    matches!(
        instruction.flow_control(),
        FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
    ) && instruction.near_branch_target() <= instruction.ip()
}

fn is(register: Register, full: Register) -> bool {
    register.full_register() == full
}

/// glibc and musl keep the guard at `%fs:0x28`, or at `%gs:0x14` in 32-bit code.
#[inline]
pub fn reads_guard(instruction: &Instruction) -> bool {
    let slot = (instruction.segment_prefix(), instruction.memory_displacement64());
    matches!(slot, (Register::FS, 0x28) | (Register::GS, 0x14))
        && instruction.memory_base() == Register::None
        && instruction.mnemonic() != Mnemonic::Lea
        && !(instruction.mnemonic() == Mnemonic::Mov && instruction.op0_kind() == OpKind::Memory)
}

/// Whether it lowers the stack pointer by a page or more.
#[inline]
pub fn takes_a_page(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Sub
        && is(instruction.op0_register(), Register::RSP)
        && instruction.try_immediate(1).is_ok_and(|size| size as i32 >= 4096)
}

#[inline]
pub fn is_landing_pad(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Endbr64 | Mnemonic::Endbr32)
}

#[inline]
pub fn is_bulk_store(instruction: &Instruction) -> bool {
    use Mnemonic::{Stosb, Stosd, Stosq, Stosw};
    instruction.has_rep_prefix() && matches!(instruction.mnemonic(), Stosb | Stosw | Stosd | Stosq)
}

/// Whether a value is zero, or made of a byte with which GCC or Clang fill locals.
pub fn is_filler(value: i64) -> bool {
    let bytes = value.to_le_bytes();
    value == 0
        || [0xfe, 0xaa].contains(&bytes[0])
            && bytes.iter().all(|byte| [bytes[0], 0, 0xff].contains(byte))
}

#[inline]
pub fn is_padding(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Nop
        || instruction.mnemonic() == Mnemonic::Xchg
            && instruction.op0_register() == instruction.op1_register()
}

pub fn stores_thread_local(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Mov
        && instruction.op0_kind() == OpKind::Memory
        && instruction.segment_prefix() == Register::FS
}

pub fn clears_register(instruction: &Instruction) -> bool {
    matches!(
        instruction.mnemonic(),
        Mnemonic::Xor
            | Mnemonic::Pxor
            | Mnemonic::Xorps
            | Mnemonic::Xorpd
            | Mnemonic::Vxorpd
            | Mnemonic::Vpxor
            | Mnemonic::Vxorps
    ) && instruction.op0_kind() == OpKind::Register
        && instruction.op0_register() == instruction.op1_register()
}

fn is_idle(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Ret | Mnemonic::Nop | Mnemonic::Leave => true,
        Mnemonic::Push | Mnemonic::Pop => is_frame(instruction.op0_register()),
        Mnemonic::Mov => {
            let is_constant = instruction.try_immediate(1).is_ok();
            instruction.op0_kind() == OpKind::Register
                && (is_constant || is_frame(instruction.op1_register()))
        }
        _ => is_landing_pad(instruction) || clears_register(instruction),
    }
}
