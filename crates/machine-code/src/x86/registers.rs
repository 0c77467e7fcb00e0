//! What is known of the general registers at one place in a function.

use iced_x86::{
    Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind,
    Register,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Unknown,
    Constant(i64),
    /// Relative to the caller's stack pointer before the call.
    Address(i64),
    /// An address in the frame, with an offset that is decided at run time.
    InFrame,
}

use Value::{Address, Constant, InFrame, Unknown};

impl Value {
    #[inline]
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Constant(a), Constant(b)) => Constant(a.wrapping_add(b)),
            (Address(a), Constant(b)) | (Constant(b), Address(a)) => Address(a.wrapping_add(b)),
            (Address(_) | InFrame, _) | (_, Address(_) | InFrame) => InFrame,
            _ => Unknown,
        }
    }

    #[inline]
    pub fn times(self, factor: i64) -> Self {
        match self {
            Constant(value) => Constant(value.wrapping_mul(factor)),
            address if factor == 1 => address,
            _ => Unknown,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Registers([Value; 16]);

impl Registers {
    pub const UNKNOWN: Self = Self([Unknown; 16]);

    #[inline]
    pub fn get(&self, register: Register) -> Value {
        match register {
            Register::None => Constant(0),
            _ if register.is_gpr64() || register.is_gpr32() => self.0[register.number()],
            _ => Unknown,
        }
    }

    #[inline]
    pub fn set(&mut self, register: Register, value: Value) {
        if register.is_gpr() {
            self.0[register.full_register().number()] =
                if register.size() < 4 || is_sp(register) && value == InFrame {
                    Unknown
                } else {
                    value
                };
        }
    }

    #[inline]
    pub fn sp(&self) -> Value {
        self.get(Register::RSP)
    }
}

#[inline]
pub fn is_sp(register: Register) -> bool {
    matches!(register, Register::RSP | Register::ESP)
}

/// Whether it is the stack pointer or the frame pointer, at any width.
#[inline]
pub fn is_frame(register: Register) -> bool {
    matches!(register.full_register(), Register::RSP | Register::RBP)
}

/// An instruction's second operand, if that is a constant.
#[inline]
pub fn immediate(instruction: &Instruction) -> Option<u64> {
    let is_constant =
        (OpKind::Immediate8..=OpKind::Immediate32to64).contains(&instruction.op1_kind());
    is_constant.then(|| instruction.immediate(1))
}

/// Calls `visit` with each register that an instruction may write.
pub fn for_each_written(
    instruction: &Instruction,
    info: &mut InstructionInfoFactory,
    visit: impl FnMut(Register),
) {
    match plainly_written(instruction) {
        Some(both) => both.into_iter().for_each(visit),
        None => written(instruction, info).for_each(visit),
    }
}

fn written(
    instruction: &Instruction,
    info: &mut InstructionInfoFactory,
) -> impl Iterator<Item = Register> {
    use OpAccess::{CondRead, NoMemAccess, Read};
    let used =
        info.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers();
    used.iter()
        .filter(|used| !matches!(used.access(), Read | CondRead | NoMemAccess | OpAccess::None))
        .map(|used| used.register())
}

/// The same for the commonest instructions, with `Register::None` to fill up. Asking the decoder's
/// tables about them all would take a fifth of an audit's time.
#[inline]
fn plainly_written(instruction: &Instruction) -> Option<[Register; 2]> {
    use Mnemonic::*;
    let first = instruction.op0_register();
    match instruction.mnemonic() {
        Mov | Lea | Add | Sub | And | Or | Xor | Movzx | Movsx | Movsxd | Shl | Shr | Sar
        | Movups | Movaps | Movdqa | Movdqu | Pxor | Xorps => Some([first, Register::None]),
        Cmp | Test | Nop | Jmp | Je | Jne | Ja | Jae | Jb | Jbe | Jg | Jge | Jl | Jle | Js
        | Jns => Some([Register::None; 2]),
        Push | Ret => Some([Register::RSP, Register::None]),
        Pop => Some([Register::RSP, first]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn general(all: impl IntoIterator<Item = Register>) -> BTreeSet<Register> {
        all.into_iter().filter(|one| one.is_gpr()).map(|one| one.full_register()).collect()
    }

    #[test]
    fn the_short_way_finds_the_registers_that_the_decoders_tables_do() {
        let mut rng = fastrand::Rng::with_seed(1);
        let bytes: Vec<_> = std::iter::repeat_with(|| rng.u8(..)).take(100_000).collect();

        let mut info = InstructionInfoFactory::new();
        let mut checked = 0;
        for one in [32, 64].into_iter().flat_map(|bits| crate::x86::decode::at(&bytes, 0, bits)) {
            assert_eq!(immediate(&one), one.try_immediate(1).ok(), "{:?}", one.code());
            let Some(short) = plainly_written(&one) else { continue };
            let long = general(written(&one, &mut info));
            assert_eq!(general(short), long, "{:?}", one.code());
            checked += 1;
        }
        assert!(checked > 10_000);
    }
}
