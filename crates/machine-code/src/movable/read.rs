//! Finds the pieces of a linked binary, and every field that depends on their places.
//!
//! A number is never taken for an address because of its value. A relocation or the ELF format
//! must say that it is one, and it must hold what that says.

use crate::elf::COLD;
use crate::movable::draw::Piece;
use crate::movable::{Field, Movable, ROOM, number};
use crate::x86::TRAP;
use crate::x86::relocation::{self, Reference};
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
    /// The PLT and the GOT, through which code reaches what is bound late.
    tables: Vec<&'a Section>,
    /// The relocations for the loader, by the address that each fills in, with their offsets in the file.
    for_loader: HashMap<u64, (&'a Relocation, usize)>,
    /// What each word that holds an address points to, by the word's own address.
    pointers: HashMap<u64, Target>,
    fields: Vec<Field>,
}

/// What a relocation refers to.
#[derive(Clone, Copy)]
struct Target {
    address: u64,
    /// The piece that its symbol is in. The address itself may lie outside that.
    piece: Option<usize>,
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
            for_loader: HashMap::new(),
            pointers: HashMap::new(),
            fields: Vec::new(),
        };
        let (region, region_offset) = reader.find_pieces()?;
        reader.find_loader_relocations()?;
        reader.add_function_address(offset_of!(Header, e_entry))?;
        for section in reader.sections.iter() {
            reader.add_section(section)?;
        }
        reader.add_loader_addends()?;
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

    fn is_named(&self, section: &Section, start: &str) -> bool {
        self.name(section).starts_with(start.as_bytes())
    }

    fn is_room(&self, section: &Section) -> bool {
        section.sh_size(E) == ROOM
            && section.data(E, self.bytes).is_ok_and(|code| code.iter().all(|&byte| byte == TRAP))
    }

    /// Finds the run of code sections that contains the spare room. Returns its addresses and file offset.
    fn find_pieces(&mut self) -> Option<(Range<u64>, usize)> {
        let mut loaded: Vec<_> =
            self.sections.enumerate().filter(|(_, section)| is_loaded(section)).collect();
        loaded.sort_by_key(|(_, section)| (section.sh_addr(E), section.sh_size(E)));
        let run = loaded
            .split(|(_, section)| !self.is_named(section, ".text"))
            .find(|run| run.iter().any(|(_, section)| self.is_room(section)))?;
        for &(index, section) in run {
            if !self.is_room(section) {
                self.piece_of_section.insert(index, self.pieces.len());
                self.pieces.push(Piece {
                    address: section.sh_addr(E),
                    size: section.sh_size(E),
                    alignment: section.sh_addralign(E).max(1),
                    is_cold: self.is_named(section, COLD),
                });
            }
        }
        for &(_, section) in &loaded {
            if [".plt", ".iplt", ".got"].iter().any(|start| self.is_named(section, start)) {
                self.tables.push(section);
            }
        }
        let first = run.first()?.1;
        Some((first.sh_addr(E)..addresses(run.last()?.1).end, first.sh_offset(E) as usize))
    }

    fn find_loader_relocations(&mut self) -> Option<()> {
        for section in self.sections.iter() {
            if section.sh_type(E) == elf::SHT_RELA && is_loaded(section) {
                let relocations: &[Relocation] = section.data_as_array(E, self.bytes).ok()?;
                for (entry, offset) in
                    relocations.iter().zip(entries(section, size_of::<Relocation>()))
                {
                    self.for_loader.insert(entry.r_offset.get(E), (entry, offset));
                }
            }
        }
        Some(())
    }

    fn piece_at(&self, address: u64) -> Option<usize> {
        let index = self.pieces.partition_point(|piece| piece.address <= address).checked_sub(1)?;
        (address < self.pieces[index].address + self.pieces[index].size).then_some(index)
    }

    fn table_at(&self, address: u64) -> Option<&'a Section> {
        self.tables.iter().copied().find(|table| addresses(table).contains(&address))
    }

    /// Notes eight bytes that the format defines as the address of a function.
    fn add_function_address(&mut self, offset: usize) -> Option<()> {
        let target = self.piece_at(number(self.bytes, offset, 8)? as u64);
        self.add_pointer(offset, target);
        Some(())
    }

    /// Notes eight bytes outside the code that point into a piece, or into none.
    fn add_pointer(&mut self, offset: usize, target: Option<usize>) {
        self.add(Field { offset, width: 8, holder: None, target, is_relative: false });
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
            elf::SHT_REL => None,
            elf::SHT_DYNSYM => self.add_exported_symbols(section),
            elf::SHT_DYNAMIC => self.add_dynamic_entries(section),
            _ => Some(()),
        }
    }

    fn add_exported_symbols(&mut self, section: &Section) -> Option<()> {
        let symbols: &[Symbol] = section.data_as_array(E, self.bytes).ok()?;
        for (entry, symbol) in entries(section, size_of::<Symbol>()).zip(symbols) {
            let section_index = match symbol.st_shndx(E) {
                elf::SHN_XINDEX => return None,
                elf::SHN_UNDEF | elf::SHN_LORESERVE.. => None,
                index => Some(SectionIndex(index.into())),
            };
            let piece = self.piece_of(symbol, section_index)?;
            self.add_pointer(entry + offset_of!(Symbol, st_value), piece);
        }
        Some(())
    }

    fn add_dynamic_entries(&mut self, section: &Section) -> Option<()> {
        for entry in entries(section, 16) {
            let value = number(self.bytes, entry + 8, 8)? as u32;
            match number(self.bytes, entry, 8)? as u32 {
                elf::DT_INIT | elf::DT_FINI => self.add_function_address(entry + 8)?,
                // The loader would write into the code.
                elf::DT_TEXTREL => return None,
                elf::DT_FLAGS if value & elf::DF_TEXTREL != 0 => return None,
                _ => {}
            }
        }
        Some(())
    }

    /// The piece that a symbol moves with, if any. The outer `None` is for an absolute symbol among
    /// the pieces, which may be a constant or a function that a linker script named.
    fn piece_of(
        &self,
        symbol: &Symbol,
        section_index: Option<SectionIndex>,
    ) -> Option<Option<usize>> {
        if symbol.st_shndx(E) == elf::SHN_ABS && self.piece_at(symbol.st_value(E)).is_some() {
            return None;
        }
        Some(
            section_index
                .and_then(|section_index| self.piece_of_section.get(&section_index).copied()),
        )
    }

    /// Takes the relocations that the link kept for one section.
    fn add_relocations(&mut self, table: &Section) -> Option<()> {
        let place = table.info_link(E);
        let section = self.sections.section(place).ok()?;
        if !is_loaded(section) {
            return Some(());
        }
        let holder = self.piece_of_section.get(&place).copied();
        let (relocations, symbols) = table.rela(E, self.bytes).ok()??;
        let symbols = self.sections.symbol_table_by_index(E, self.bytes, symbols).ok()?;
        let mut rewritten = 0..0;
        for entry in relocations {
            let index = SymbolIndex(entry.r_sym(E, false) as usize);
            let symbol = symbols.symbols().get(index.0)?;
            let piece = self.piece_of(symbol, symbols.symbol_section(E, symbol, index).ok()?)?;
            let address = entry.r_offset.get(E);
            let addend = entry.r_addend.get(E);
            let target = Target { address: symbol.st_value(E).wrapping_add_signed(addend), piece };
            let kind = entry.r_type(E, false);
            let reference = relocation::reference(kind);
            if reference == Some(Reference::Absolute(8)) {
                self.pointers.insert(address, target);
            }
            if holder.is_none() && piece.is_none() || rewritten.contains(&address) {
                continue;
            }
            let offset = (section.sh_offset(E) + address.checked_sub(section.sh_addr(E))?) as usize;
            let field = Field { offset, width: 4, holder, target: piece, is_relative: true };
            match reference? {
                Reference::Unaffected => {}
                Reference::Absolute(width) => {
                    let field = Field { width, is_relative: false, ..field };
                    self.add_absolute(field, address, target)?;
                }
                Reference::Relative(width) => {
                    self.add_relative(Field { width, ..field }, address, addend, target)?;
                }
                Reference::Indirect => {
                    if let Some(slot) = self.add_relative(field, address, addend, target)? {
                        self.add_slot(slot, Target { address: symbol.st_value(E), piece })?;
                    }
                }
                Reference::ThreadLocal => {
                    let access = relocation::thread_local_access(kind, self.bytes, offset)?;
                    if let Some(distance) = access.distance {
                        self.add(Field { offset: offset + distance, target: None, ..field });
                    }
                    rewritten = address..address + access.end as u64;
                }
            }
        }
        Some(())
    }

    /// Notes a field at `address` that holds its target's address, unless the loader fills that in
    /// or an entry of the PLT stands for it.
    fn add_absolute(&mut self, field: Field, address: u64, target: Target) -> Option<()> {
        let held = number(self.bytes, field.offset, field.width)? as u64;
        if held == target.address || target.piece.is_none() {
            self.add(field);
        } else if !self.for_loader.contains_key(&address) && self.table_at(held).is_none() {
            return None;
        }
        Some(())
    }

    /// Notes a distance to its target, or else to an entry of the PLT or GOT, whose address it gives.
    fn add_relative(
        &mut self,
        field: Field,
        address: u64,
        addend: i64,
        target: Target,
    ) -> Option<Option<u64>> {
        let reached = address.wrapping_add_signed(number(self.bytes, field.offset, field.width)?);
        if reached == target.address {
            self.add(field);
            return Some(None);
        }
        let entry = reached.wrapping_sub(addend as u64);
        self.table_at(entry)?;
        self.add(Field { target: None, ..field });
        Some(Some(entry))
    }

    /// Notes the word of the GOT through which some code reaches its target.
    fn add_slot(&mut self, slot: u64, target: Target) -> Option<()> {
        if self.pointers.insert(slot, target).is_some() {
            return Some(());
        }
        let table = self.table_at(slot)?;
        let offset = (table.sh_offset(E) + slot - table.sh_addr(E)) as usize;
        let field =
            Field { offset, width: 8, holder: None, target: target.piece, is_relative: false };
        self.add_absolute(field, slot, target)
    }

    /// Notes the addresses that the loader is given, each of which must agree with what the link kept.
    fn add_loader_addends(&mut self) -> Option<()> {
        for (address, (entry, offset)) in std::mem::take(&mut self.for_loader) {
            let offset = offset + offset_of!(Relocation, r_addend);
            let addend = entry.r_addend.get(E) as u64;
            match (entry.r_type(E, false), self.pointers.get(&address)) {
                (relocation::RESOLVE, _) => self.add_function_address(offset)?,
                (relocation::REBASE, Some(target)) if target.address == addend => {
                    self.add_pointer(offset, target.piece);
                }
                (relocation::REBASE, _) if self.piece_at(addend).is_some() => return None,
                _ => {}
            }
        }
        Some(())
    }

    /// `.eh_frame_hdr` has 12 bytes of header, and then two distances from its start for each function.
    fn add_frame_table(&mut self) -> Option<Range<usize>> {
        const USUAL_ENCODINGS: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
        let Some((_, section)) = self.sections.section_by_name(E, b".eh_frame_hdr") else {
            return Some(0..0);
        };
        let data = section.data(E, self.bytes).ok()?;
        if !data.starts_with(&USUAL_ENCODINGS) {
            return None;
        }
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
