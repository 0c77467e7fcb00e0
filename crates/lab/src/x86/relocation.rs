//! What x86-64's relocations hold, as far as moving code in a linked file needs to know.

use object::elf;

/// How the bytes at a relocation depend on where code lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reference {
    /// They hold an address, or its distance from something that never moves. So many bytes wide.
    Absolute(usize),
    /// They hold a distance from themselves. So many bytes wide.
    Relative(usize),
    /// Four bytes that hold the distance to an entry of the GOT, unless the linker found a shorter way.
    Indirect,
    Unaffected,
}

/// `None` for the kinds that only unusual code models have.
pub fn reference(kind: u32) -> Option<Reference> {
    Some(match kind {
        elf::R_X86_64_64 => Reference::Absolute(8),
        elf::R_X86_64_32 | elf::R_X86_64_32S => Reference::Absolute(4),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => Reference::Relative(4),
        elf::R_X86_64_PC64 => Reference::Relative(8),
        elf::R_X86_64_GOTPCREL
        | elf::R_X86_64_GOTPCRELX
        | elf::R_X86_64_REX_GOTPCRELX
        | elf::R_X86_64_GOTPC32
        | elf::R_X86_64_GOTTPOFF
        | elf::R_X86_64_TLSGD
        | elf::R_X86_64_TLSLD
        | elf::R_X86_64_GOTPC32_TLSDESC => Reference::Indirect,
        elf::R_X86_64_NONE
        | elf::R_X86_64_TPOFF32
        | elf::R_X86_64_TPOFF64
        | elf::R_X86_64_DTPOFF32
        | elf::R_X86_64_DTPOFF64
        | elf::R_X86_64_TLSDESC_CALL
        | elf::R_X86_64_SIZE32
        | elf::R_X86_64_SIZE64 => Reference::Unaffected,
        _ => return None,
    })
}

/// Whether the addend of a relocation for the loader is an address in the file.
pub fn addend_is_address(kind: u32) -> bool {
    matches!(kind, elf::R_X86_64_RELATIVE | elf::R_X86_64_IRELATIVE)
}

/// A distance in an instruction counts from the instruction's end, which is mostly so far on.
pub const DISTANCE_BIAS: u64 = 4;
