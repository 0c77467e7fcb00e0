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
    /// They belong to an access to thread-local storage, which the linker may have rewritten.
    ThreadLocal,
    Unaffected,
}

/// `None` for the kinds that only unusual code models have.
pub fn reference(kind: u32) -> Option<Reference> {
    Some(match kind {
        elf::R_X86_64_64 => Reference::Absolute(8),
        elf::R_X86_64_32 | elf::R_X86_64_32S => Reference::Absolute(4),
        elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 | elf::R_X86_64_GOTPC32 => Reference::Relative(4),
        elf::R_X86_64_PC64 => Reference::Relative(8),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            Reference::Indirect
        }
        elf::R_X86_64_GOTTPOFF
        | elf::R_X86_64_TLSGD
        | elf::R_X86_64_TLSLD
        | elf::R_X86_64_GOTPC32_TLSDESC => Reference::ThreadLocal,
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

/// What the linker left of an access to thread-local storage. Offsets count from its relocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadLocalAccess {
    /// Where it holds a distance to the GOT. `None` if it holds only the variable's offset.
    pub distance: Option<usize>,
    /// Relocations before this offset describe instructions that are gone.
    pub end: usize,
}

/// A linker keeps the relocation when it rewrites the instructions, so only they tell what a field
/// holds. These are the forms in the x86-64 ABI. `None` for any other.
pub fn thread_local_access(kind: u32, bytes: &[u8], offset: usize) -> Option<ThreadLocalAccess> {
    const LEA_INTO_RDI: &[u8] = &[0x48, 0x8d, 0x3d];
    const MOV_FROM_FS: &[u8] = &[0x64, 0x48, 0x8b, 0x04];
    const ADD_FROM_GOT: &[u8] = &[0x48, 0x03, 0x05];
    const ADD_CONSTANT: &[u8] = &[0x48, 0x8d, 0x80];
    const PADDING: &[u8] = &[0x66, 0x66, 0x66];
    let (before, after) = bytes.split_at_checked(offset)?;
    let (distance, end) = match kind {
        elf::R_X86_64_TLSGD | elf::R_X86_64_TLSLD if before.ends_with(LEA_INTO_RDI) => (Some(0), 4),
        elf::R_X86_64_TLSGD if before.ends_with(MOV_FROM_FS) => match after.get(5..8)? {
            ADD_FROM_GOT => (Some(8), 12),
            ADD_CONSTANT => (None, 12),
            _ => return None,
        },
        elf::R_X86_64_TLSLD if before.ends_with(PADDING) => (None, 9),
        // The byte before the field is the instruction's ModRM.
        elf::R_X86_64_GOTTPOFF | elf::R_X86_64_GOTPC32_TLSDESC => match before.last()? {
            modrm if modrm & 0xc7 == 0x05 => (Some(0), 4),
            0x80.. => (None, 4),
            _ => return None,
        },
        _ => return None,
    };
    Some(ThreadLocalAccess { distance, end })
}

/// The loader adds the file's base to this relocation's addend, and stores the sum.
pub const REBASE: u32 = elf::R_X86_64_RELATIVE;
/// The loader calls the function at this relocation's addend, and stores the result.
pub const RESOLVE: u32 = elf::R_X86_64_IRELATIVE;
