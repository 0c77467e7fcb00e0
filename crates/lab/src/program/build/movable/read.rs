//! Finds the pieces of a linked binary, and every field that depends on their places.

use crate::program::build::movable::{Field, Movable, Piece, ROOM, number};
use crate::program::build::records::COLD;
use crate::x86::TRAP;
use crate::x86::relocation::{self, DISTANCE_BIAS, Reference};
use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian, SectionIndex, SymbolIndex};
use std::collections::HashMap;
use std::mem::offset_of;
use std::ops::Range;

const E: LittleEndian = LittleEndian;
type Header = FileHeader64<LittleEndian>;
type Section = SectionHeader64<LittleEndian>;
type Symbol = Sym64<LittleEndian>;
type Relocation = Rela64<LittleEndian>;

struct Reader<'a> {
    bytes: &'a [u8],
    sections: SectionTable<'a, Header>,
    pieces: Vec<Piece>,
    piece_of_section: HashMap<SectionIndex, usize>,
    /// The addresses of the PLT and the GOT, through which code reaches what is bound late.
    tables: Vec<Range<u64>>,
    fields: Vec<Field>,
}

fn addresses(section: &Section) -> Range<u64> {
    section.sh_addr(E)..section.sh_addr(E) + section.sh_size(E)
}

fn is_loaded(section: &Section) -> bool {
    section.sh_flags(E) & u64::from(elf::SHF_ALLOC) != 0
}

/// The offset in the file of each entry of a section that is a table.
fn entries(section: &Section, size: usize) -> impl Iterator<Item = usize> + use<> {
    let start = section.sh_offset(E) as usize;
    (0..section.sh_size(E) as usize / size).map(move |index| start + index * size)
}

impl Movable {
    /// `None` if the linker did not keep the functions apart, or anything is not understood.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let header = Header::parse(bytes).ok()?;
        let mut reader = Reader {
            bytes,
            sections: header.sections(E, bytes).ok()?,
            pieces: Vec::new(),
            piece_of_section: HashMap::new(),
            tables: Vec::new(),
            fields: Vec::new(),
        };
        let (region, region_offset) = reader.find_pieces()?;
        reader.add_address(offset_of!(Header, e_entry))?;
        let sections = reader.sections;
        sections.iter().try_for_each(|section| reader.add_section(section))?;
        let frame_table = reader.add_frame_table()?;

        let segments = header.program_headers(E, bytes).ok()?.iter();
        let end = segments.map(|segment| segment.p_offset(E) + segment.p_filesz(E)).max()?;
        let mut loaded = bytes.get(..end as usize)?.to_vec();
        // The table of sections is cut off, and would be wrong anyway.
        loaded[offset_of!(Header, e_shoff)..][..8].fill(0);
        loaded[offset_of!(Header, e_shnum)..][..4].fill(0);
        let Reader { pieces, fields, .. } = reader;
        Some(Self { bytes: loaded, region, region_offset, pieces, fields, frame_table })
    }
}

impl<'a> Reader<'a> {
    fn name(&self, section: &Section) -> &'a [u8] {
        self.sections.section_name(E, section).unwrap_or_default()
    }

    /// Takes the run of code sections that has the room in it. Gives its addresses and its offset.
    fn find_pieces(&mut self) -> Option<(Range<u64>, usize)> {
        let mut loaded =
            Vec::from_iter(self.sections.enumerate().filter(|(_, own)| is_loaded(own)));
        loaded.sort_by_key(|(_, section)| (section.sh_addr(E), section.sh_size(E)));
        let is_named =
            |section: &Section, start: &str| self.name(section).starts_with(start.as_bytes());
        let is_room = |section: &Section| {
            section.sh_size(E) == ROOM
                && section
                    .data(E, self.bytes)
                    .is_ok_and(|code| code.iter().all(|&byte| byte == TRAP))
        };
        let run = loaded
            .split(|(_, section)| !is_named(section, ".text"))
            .find(|run| run.iter().any(|(_, section)| is_room(section)))?;
        let is_table = |section: &&Section| {
            [".plt", ".iplt", ".got"].iter().any(|start| is_named(section, start))
        };
        let tables = self.sections.iter().filter(is_table).map(addresses).collect();
        let code = Vec::from_iter(run.iter().filter(|(_, section)| !is_room(section)));
        let pieces = code.iter().map(|(_, section)| Piece {
            address: section.sh_addr(E),
            size: section.sh_size(E),
            alignment: section.sh_addralign(E).max(1),
            is_cold: is_named(section, COLD),
        });
        self.pieces = pieces.collect();
        self.piece_of_section = code.iter().map(|(index, _)| *index).zip(0..).collect();
        self.tables = tables;
        let first = run.first()?.1;
        Some((first.sh_addr(E)..addresses(run.last()?.1).end, first.sh_offset(E) as usize))
    }

    fn piece_at(&self, address: u64) -> Option<usize> {
        let index = self.pieces.partition_point(|piece| piece.address <= address).checked_sub(1)?;
        (address < self.pieces[index].address + self.pieces[index].size).then_some(index)
    }

    /// Notes eight bytes outside the code that hold an address, if that is a piece's.
    fn add_address(&mut self, offset: usize) -> Option<()> {
        let target = self.piece_at(number(self.bytes, offset, 8)? as u64);
        self.add(Field { offset, width: 8, holder: None, target, is_relative: false });
        Some(())
    }

    fn add(&mut self, field: Field) {
        let moves_with_it = if field.is_relative { field.holder } else { None };
        if field.target != moves_with_it {
            self.fields.push(field);
        }
    }

    fn add_section(&mut self, section: &Section) -> Option<()> {
        match section.sh_type(E) {
            elf::SHT_RELA if !is_loaded(section) => self.add_relocations(section),
            // The rest was made by the linker, so no relocation tells of the addresses in it.
            elf::SHT_RELA => entries(section, size_of::<Relocation>()).try_for_each(|entry| {
                let kind = number(self.bytes, entry + offset_of!(Relocation, r_info), 4)?;
                if relocation::addend_is_address(kind as u32) {
                    self.add_address(entry + offset_of!(Relocation, r_addend))?;
                }
                self.add_address(entry + offset_of!(Relocation, r_offset))
            }),
            elf::SHT_DYNSYM => {
                let symbols: &[Symbol] = section.data_as_array(E, self.bytes).ok()?;
                for (entry, symbol) in entries(section, size_of::<Symbol>()).zip(symbols) {
                    let own = SectionIndex(symbol.st_shndx(E).into());
                    if self.piece_of_section.contains_key(&own) || symbol.st_type() == elf::STT_FUNC
                    {
                        self.add_address(entry + offset_of!(Symbol, st_value))?;
                    }
                }
                Some(())
            }
            elf::SHT_DYNAMIC => entries(section, 16).try_for_each(|entry| {
                match number(self.bytes, entry, 8)? as u32 {
                    elf::DT_INIT | elf::DT_FINI => self.add_address(entry + 8),
                    _ => Some(()),
                }
            }),
            _ if self.name(section).starts_with(b".got") => {
                entries(section, 8).try_for_each(|entry| self.add_address(entry))
            }
            _ => Some(()),
        }
    }

    fn add_relocations(&mut self, table: &Section) -> Option<()> {
        let place = table.info_link(E);
        let section = self.sections.section(place).ok()?;
        if !is_loaded(section) {
            return Some(());
        }
        let holder = self.piece_of_section.get(&place).copied();
        let (relocations, symbols) = table.rela(E, self.bytes).ok()??;
        let symbols = self.sections.symbol_table_by_index(E, self.bytes, symbols).ok()?;
        for entry in relocations {
            let index = SymbolIndex(entry.r_sym(E, false) as usize);
            let symbol = symbols.symbols().get(index.0)?;
            let home = symbols.symbol_section(E, symbol, index).ok()?;
            let piece = home.and_then(|home| self.piece_of_section.get(&home).copied());
            if holder.is_none() && piece.is_none() {
                continue;
            }
            let address = entry.r_offset.get(E);
            let (width, is_relative, may_be_direct) =
                match relocation::reference(entry.r_type(E, false))? {
                    Reference::Unaffected => continue,
                    Reference::Absolute(width) => (width, false, true),
                    Reference::Relative(width) => (width, true, true),
                    Reference::Indirect => (4, true, false),
                };
            let offset = (section.sh_offset(E) + address.checked_sub(section.sh_addr(E))?) as usize;
            let origin = if is_relative { address } else { 0 };
            let held = origin.wrapping_add_signed(number(self.bytes, offset, width)?);
            let meant = symbol.st_value(E).wrapping_add_signed(entry.r_addend.get(E));
            let field = Field { offset, width, holder, target: piece, is_relative };
            if may_be_direct && held == meant {
                self.add(field);
            } else if is_relative && self.is_in_a_table(held) {
                self.add(Field { target: None, ..field });
            }
            // Else the loader fills it in, or the linker rewrote an access to thread-local storage.
        }
        Some(())
    }

    /// An instruction may have up to four more bytes after its distance.
    fn is_in_a_table(&self, held: u64) -> bool {
        let nearest = held.wrapping_add(DISTANCE_BIAS);
        self.tables
            .iter()
            .any(|table| (table.start.saturating_sub(4)..table.end).contains(&nearest))
    }

    /// `.eh_frame_hdr` has 12 bytes of header, and then two distances from its start for each function.
    fn add_frame_table(&mut self) -> Option<Range<usize>> {
        const USUAL_ENCODINGS: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
        let Some((_, section)) = self.sections.section_by_name(E, b".eh_frame_hdr") else {
            return Some(0..0);
        };
        let data = section.data(E, self.bytes).ok()?;
        data.starts_with(&USUAL_ENCODINGS).then_some(())?;
        let start = section.sh_offset(E) as usize + 12;
        let table = start..start + 8 * number(data, 8, 4)? as usize;
        for offset in table.clone().step_by(8) {
            let function = section.sh_addr(E).wrapping_add_signed(number(self.bytes, offset, 4)?);
            let target = self.piece_at(function);
            self.add(Field { offset, width: 4, holder: None, target, is_relative: false });
        }
        Some(table)
    }
}
