//! What x86 puts in an ELF file: its machine numbers, and the note that asks for CET.

use crate::elf::Unreadable;
use model::jobs::audit::Cet;
use object::read::elf::{FileHeader, NoteIterator};
use object::write::Object;
use object::{Architecture, BinaryFormat, Endianness, elf};

/// `int3`, which fills padding so that a stray jump into it stops the program.
pub const TRAP: u8 = 0xcc;

/// Whether a file holds 64-bit or 32-bit code. Any other architecture is refused.
pub fn bitness(machine: u16, is_64: bool, endian: Endianness) -> Result<u32, Unreadable> {
    match (machine, is_64, endian) {
        (elf::EM_X86_64, true, Endianness::Little) => Ok(64),
        (elf::EM_386, false, Endianness::Little) => Ok(32),
        _ => Err(Unreadable::Architecture { machine, supported: "x86-64 and 32-bit x86" }),
    }
}

pub fn cet_marks<'a, Header: FileHeader<Endian = Endianness>>(
    mut notes: impl Iterator<Item = NoteIterator<'a, Header>>,
    endian: Endianness,
) -> Cet {
    let features = notes.find_map(|notes| features(notes, endian)).unwrap_or(0);
    Cet {
        ibt: features & elf::GNU_PROPERTY_X86_FEATURE_1_IBT != 0,
        shstk: features & elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK != 0,
    }
}

fn features<Header: FileHeader<Endian = Endianness>>(
    notes: NoteIterator<'_, Header>,
    endian: Endianness,
) -> Option<u32> {
    let properties = notes.map_while(Result::ok).filter_map(|note| note.gnu_properties(endian));
    let mut all = properties.flat_map(|properties| properties.map_while(Result::ok));
    all.find(|property| property.pr_type() == elf::GNU_PROPERTY_X86_FEATURE_1_AND)?
        .data_u32(endian)
        .ok()
}

/// An object file with no sections yet.
pub fn empty_object(is_32_bit: bool) -> Object<'static> {
    let architecture = if is_32_bit { Architecture::I386 } else { Architecture::X86_64 };
    Object::new(BinaryFormat::Elf, architecture, Endianness::Little)
}

/// The linker turns CET off for a whole executable if one of its objects lacks this note.
pub fn allow_cet(object: &mut Object<'_>) {
    let cet = elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK;
    object.add_elf_gnu_property_u32(elf::GNU_PROPERTY_X86_FEATURE_1_AND, cet);
}
