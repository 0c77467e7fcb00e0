//! Works out what an instruction does to the registers. `word` is the size of an address throughout.

use crate::x86::registers::Value::{Address, Constant, Unknown};
use crate::x86::registers::{Registers, Value, for_each_written, immediate, is_sp};
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register};

/// Applies an instruction to the registers. True if it may have moved the stack pointer.
#[inline]
pub fn execute(
    instruction: &Instruction,
    registers: &mut Registers,
    word: i64,
    info: &mut InstructionInfoFactory,
) -> bool {
    let first = instruction.op0_register();
    let (sp, bp, old) = (registers.sp(), registers.get(Register::RBP), registers.get(first));
    if matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall) {
        // 32-bit code finds its own address by calling the next instruction.
        let pushes = word == 4 && instruction.near_branch_target() == instruction.next_ip();
        registers.set(Register::RSP, sp.plus(Constant(if pushes { -4 } else { 0 })));
        use Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI};
        for r in [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11] {
            registers.set(r, Unknown);
        }
        return false;
    }
    let second = match (immediate(instruction), instruction.op1_kind()) {
        (Some(value), _) if first.size() == 4 => Constant((value as i32).into()),
        (Some(value), _) => Constant(value as i64),
        (_, OpKind::Register) => registers.get(instruction.op1_register()),
        _ if instruction.mnemonic() == Mnemonic::Lea => address(instruction, registers, word),
        _ => Unknown,
    };
    let mut writes_sp = false;
    for_each_written(instruction, info, |register| {
        registers.set(register, Unknown);
        writes_sp |= is_sp(register);
    });

    match (instruction.mnemonic(), old, second) {
        (Mnemonic::Leave, ..) => registers.set(Register::RSP, bp.plus(Constant(word))),
        _ if instruction.is_stack_instruction() => {
            registers.set(
                Register::RSP,
                sp.plus(Constant(instruction.stack_pointer_increment().into())),
            );
        }
        (Mnemonic::Mov | Mnemonic::Lea, _, value) => registers.set(first, value),
        (Mnemonic::Add, a, b) => registers.set(first, a.plus(b)),
        (Mnemonic::Sub, Address(a), Address(b)) => {
            registers.set(first, Constant(a.wrapping_sub(b)));
        }
        (Mnemonic::Shr, Constant(a @ 0..), Constant(by @ 0..64)) => {
            registers.set(first, Constant(a >> by));
        }
        (Mnemonic::Sub, a, b) => registers.set(first, a.plus(b.times(-1))),
        (Mnemonic::Xor, ..) if first == instruction.op1_register() => {
            registers.set(first, Constant(0));
        }
        (Mnemonic::And, Constant(a), Constant(b)) => registers.set(first, Constant(a & b)),
        // The caller's stack is aligned to 16 bytes. Aligning further is counted at its worst.
        (Mnemonic::And, Address(at), Constant(mask @ -4096..0)) => {
            registers.set(first, Address((at & mask.max(-16)).wrapping_add((mask + 16).min(0))));
        }
        _ => {}
    }
    writes_sp
}

#[inline]
pub fn displacement(instruction: &Instruction, word: i64) -> Value {
    let raw = instruction.memory_displacement64();
    Constant(if word == 4 { (raw as i32).into() } else { raw as i64 })
}

/// The address of an instruction's operand in memory.
#[inline]
pub fn address(instruction: &Instruction, registers: &Registers, word: i64) -> Value {
    let index =
        registers.get(instruction.memory_index()).times(instruction.memory_index_scale().into());
    registers.get(instruction.memory_base()).plus(index).plus(displacement(instruction, word))
}
