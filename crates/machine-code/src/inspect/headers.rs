//! What an ELF file's headers and notes ask of the loader.

use crate::elf::Unreadable;
use crate::x86;
use model::jobs::audit::{Cet, FileType, Relro};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader};
use object::{Endianness, elf};

#[derive(Debug)]
pub struct Headers {
    pub file_type: FileType,
    pub bits: u32,
    pub relro: Relro,
    pub binds_now: bool,
    pub nx: bool,
    pub is_movable: bool,
    pub is_static: bool,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub cet: Cet,
}

impl Headers {
    pub fn read(bytes: &[u8]) -> Result<Self, Unreadable> {
        match bytes {
            [0x7f, b'E', b'L', b'F', elf::ELFCLASS32, ..] => {
                read::<elf::FileHeader32<Endianness>>(bytes)
            }
            [0x7f, b'E', b'L', b'F', ..] => read::<elf::FileHeader64<Endianness>>(bytes),
            _ => Err(Unreadable::NotElf),
        }
    }
}

fn read<Header: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Headers, Unreadable> {
    let header = Header::parse(bytes)?;
    let endian = header.endian()?;
    let bits = x86::bitness(header.e_machine(endian), header.is_type_64(), endian)?;
    let segments = header.program_headers(endian, bytes)?;
    let sections = header.sections(endian, bytes)?;
    let text = sections.section_by_name(endian, b".text");
    if text.is_some_and(|(_, text)| text.sh_type(endian) == elf::SHT_NOBITS) {
        return Err(Unreadable::DebugFile);
    }
    if segments.iter().any(|segment| {
        segment.p_type(endian) == elf::PT_LOAD && segment.data(endian, bytes).is_err()
    }) {
        return Err(Unreadable::SegmentCutShort);
    }
    let loaded = Segments::<Header> { headers: segments, bytes, endian };
    let entries = match loaded.last(elf::PT_DYNAMIC) {
        Some(segment) => segment.dynamic(endian, bytes)?,
        None => None,
    };
    let dynamic = Dynamic::<Header> { entries: entries.unwrap_or_default(), endian };

    let is_marked_pie =
        dynamic.has_flag(elf::DT_FLAGS_1, elf::DF_1_PIE) || dynamic.value(elf::DT_DEBUG).is_some();
    let file_type = match header.e_type(endian) {
        elf::ET_REL => FileType::Object,
        elf::ET_DYN if !is_marked_pie => FileType::Library,
        elf::ET_DYN | elf::ET_EXEC => FileType::Executable,
        _ => return Err(Unreadable::NotCode),
    };
    let binds_now = dynamic.value(elf::DT_BIND_NOW).is_some()
        || dynamic.has_flag(elf::DT_FLAGS, elf::DF_BIND_NOW)
        || dynamic.has_flag(elf::DT_FLAGS_1, elf::DF_1_NOW);
    // With no slot left to fill in later, all of the GOT is made read-only, whatever the flags say.
    let has_lazy_slots = entries.is_none() || dynamic.value(elf::DT_JMPREL).is_some();
    let relro = match loaded.last(elf::PT_GNU_RELRO) {
        None => Relro::None,
        Some(_) if binds_now || !has_lazy_slots => Relro::Full,
        Some(_) => Relro::Partial,
    };
    let nx = match file_type {
        FileType::Object => {
            sections.section_by_name(endian, b".note.GNU-stack").is_some_and(|(_, note)| {
                note.sh_flags(endian).into() & u64::from(elf::SHF_EXECINSTR) == 0
            })
        }
        _ => loaded
            .last(elf::PT_GNU_STACK)
            .is_some_and(|stack| stack.p_flags(endian) & elf::PF_X == 0),
    };
    let in_segments = segments.iter().filter_map(|segment| segment.notes(endian, bytes).ok()?);
    let in_sections = sections.iter().filter_map(|section| section.notes(endian, bytes).ok()?);
    Ok(Headers {
        file_type,
        bits,
        relro,
        binds_now,
        nx,
        is_movable: header.e_type(endian) == elf::ET_DYN,
        is_static: loaded.last(elf::PT_INTERP).is_none(),
        rpath: dynamic.string(elf::DT_RPATH, &loaded),
        runpath: dynamic.string(elf::DT_RUNPATH, &loaded),
        cet: x86::cet_marks(in_segments.chain(in_sections), endian),
    })
}

/// A file's program headers, with its bytes.
struct Segments<'a, Header: FileHeader> {
    headers: &'a [Header::ProgramHeader],
    bytes: &'a [u8],
    endian: Header::Endian,
}

impl<'a, Header: FileHeader> Segments<'a, Header> {
    /// Of several segments of one type, the loader uses the last.
    fn last(&self, kind: u32) -> Option<&'a Header::ProgramHeader> {
        self.headers.iter().rfind(|segment| segment.p_type(self.endian) == kind)
    }

    /// The bytes from an address to the end of the segment that loads it.
    fn bytes_at(&self, address: u64) -> Option<&'a [u8]> {
        let mut loads =
            self.headers.iter().filter(|segment| segment.p_type(self.endian) == elf::PT_LOAD);
        loads.find_map(|segment| {
            let offset = address.checked_sub(segment.p_vaddr(self.endian).into())?;
            let data = segment.data(self.endian, self.bytes).ok()?;
            data.get(offset as usize..).filter(|rest| !rest.is_empty())
        })
    }
}

/// The entries of the dynamic segment.
struct Dynamic<'a, Header: FileHeader> {
    entries: &'a [Header::Dyn],
    endian: Header::Endian,
}

impl<Header: FileHeader> Dynamic<'_, Header> {
    fn value(&self, tag: u32) -> Option<u64> {
        let endian = self.endian;
        let mut entries =
            self.entries.iter().take_while(|entry| entry.tag32(endian) != Some(elf::DT_NULL));
        Some(entries.find(|entry| entry.tag32(endian) == Some(tag))?.d_val(endian).into())
    }

    fn has_flag(&self, tag: u32, flag: u32) -> bool {
        self.value(tag).is_some_and(|flags| flags & u64::from(flag) != 0)
    }

    fn string(&self, tag: u32, segments: &Segments<'_, Header>) -> Option<String> {
        let address = self.value(elf::DT_STRTAB)?.checked_add(self.value(tag)?)?;
        let text = std::ffi::CStr::from_bytes_until_nul(segments.bytes_at(address)?).ok()?;
        Some(text.to_string_lossy().into_owned())
    }
}
