//! The functions of an ELF object file, with what each refers to.

use crate::elf::Unreadable;
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags, SectionKind, SymbolKind,
    elf,
};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, HashMap};

/// A section's index, and an offset in it.
pub type Place = (usize, u64);

pub struct ObjectFile<'a> {
    pub bitness: u32,
    pub size_in_memory: u64,
    /// The alignment of the section that holds the subjects.
    pub code_alignment: u64,
    /// Whether it uses names that neither it nor the compiler's runtime defines.
    pub needs_libraries: bool,
    /// A hash of all its data.
    pub data_digest: [u8; 32],
    /// All the machine code, within functions or not.
    pub code_bytes: u64,
    /// It holds only what `-flto` leaves for the linker.
    pub awaits_lto: bool,
    functions: BTreeMap<Place, Function<'a>>,
    places: BTreeMap<&'a str, Place>,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub place: Place,
    pub alignment: u64,
    pub bytes: &'a [u8],
    pub references: Vec<Reference>,
}

/// A relocation.
#[derive(Clone)]
pub struct Reference {
    /// The bytes of the section that the linker fills in.
    pub field: std::ops::Range<u64>,
    pub name: String,
    pub kind: String,
    pub addend: i64,
    pub is_relative: bool,
    /// Where the symbol is, if this file defines it.
    pub target: Option<Place>,
}

impl<'a> ObjectFile<'a> {
    /// Reads what a compiler has just made.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Unreadable> {
        Self::read(bytes).map_err(Unreadable::NoObject)
    }

    pub fn read(bytes: &'a [u8]) -> object::Result<Self> {
        let file = object::File::parse(bytes)?;
        let mut size_in_memory = 0u64;
        let mut data = Sha256::new();
        let mut code = HashMap::new();
        for section in file.sections().filter(is_loaded) {
            size_in_memory = section.size().saturating_add(size_in_memory);
            if section.kind() == SectionKind::Text {
                code.insert(
                    section.index(),
                    (section.data()?, section.align().max(1), references(&file, &section)?),
                );
            } else if holds_program_data(&section) {
                data.update(format!("{} {} {}", section.name()?, section.size(), section.align()));
                data.update(section.data()?);
                // Pointers in data are zero until linked. Offsets into code move with other points' code.
                for reference in
                    references(&file, &section)?.iter().filter(|r| !r.name.starts_with(".text"))
                {
                    data.update(format!("{} {}", reference.name, reference.addend));
                }
            }
        }
        let mut functions = BTreeMap::new();
        let mut places = BTreeMap::new();
        for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            let Some((index, (bytes, alignment, references))) =
                symbol.section_index().and_then(|index| code.get_key_value(&index))
            else {
                continue;
            };
            let start = symbol.address();
            let end = symbol.address().saturating_add(symbol.size());
            let Some(bytes) = bytes.get(start as usize..end as usize) else { continue };
            let first = references.partition_point(|reference| reference.field.start < start);
            let last = references.partition_point(|reference| reference.field.start < end);
            let name = symbol.name()?;
            let place = (index.0, start);
            let function = Function {
                name,
                place,
                alignment: *alignment,
                bytes,
                references: references[first..last].to_vec(),
            };
            places.insert(name, place);
            // Of several names for one function, the shortest is its own and the rest are aliases.
            if functions
                .get(&place)
                .is_none_or(|known: &Function<'_>| name.len() < known.name.len())
            {
                functions.insert(place, function);
            }
        }

        let subjects = functions.values().filter(|function| {
            function.name.strip_prefix("subject_").is_some_and(|rest| rest.parse::<u32>().is_ok())
        });
        Ok(Self {
            bitness: if file.is_64() { 64 } else { 32 },
            size_in_memory,
            code_alignment: subjects.map(|function| function.alignment).min().unwrap_or(1),
            needs_libraries: file
                .symbols()
                .any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(is_foreign)),
            data_digest: data.finalize().into(),
            code_bytes: code.values().map(|(bytes, ..)| bytes.len() as u64).sum(),
            awaits_lto: file.symbol_by_name("__gnu_lto_slim").is_some(),
            functions,
            places,
        })
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions.values()
    }

    pub fn function(&self, name: &str) -> Option<&Function<'a>> {
        self.places.get(name).map(|place| &self.functions[place])
    }

    /// Every function but the timing loops.
    pub fn subjects_functions(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions.values().filter(|function| !function.name.ends_with("_coalmine_loop"))
    }

    /// A subject's helpers, set-up and timing loop.
    pub fn companions(&self, subject: &str) -> Vec<&Function<'a>> {
        let prefix = format!("{subject}_");
        let named = self
            .places
            .range::<str, _>((std::ops::Bound::Included(&*prefix), std::ops::Bound::Unbounded));
        named
            .take_while(|(name, _)| name.starts_with(&prefix))
            .map(|(_, place)| &self.functions[place])
            .collect()
    }

    pub fn function_at(&self, place: Place) -> Option<&Function<'a>> {
        let (_, function) = self.functions.range((place.0, 0)..=place).next_back()?;
        (place.1 - function.place.1 < function.bytes.len().max(1) as u64).then_some(function)
    }
}

/// Whether an undefined symbol is a library's, and not the compiler's or the linker's.
fn is_foreign(name: &str) -> bool {
    !name.is_empty() && !name.starts_with("__") && name != "_GLOBAL_OFFSET_TABLE_"
}

fn is_loaded(section: &object::Section<'_, '_>) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0)
}

fn holds_program_data(section: &object::Section<'_, '_>) -> bool {
    !section.name().is_ok_and(|name| {
        name == ".eh_frame" || name == "coalmine_entries" || name.starts_with(".note")
    })
}

/// In the order of their fields.
fn references(
    file: &object::File<'_>,
    section: &object::Section<'_, '_>,
) -> object::Result<Vec<Reference>> {
    let mut references = Vec::new();
    let bytes = section.data()?;
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(index) = relocation.target() else { continue };
        let symbol = file.symbol_by_index(index)?;
        let name = match (symbol.kind(), symbol.section_index()) {
            (SymbolKind::Section, Some(index)) => file.section_by_index(index)?.name()?,
            _ => symbol.name()?,
        };
        // 32-bit objects keep the addend in the field itself.
        let in_field = bytes
            .get(offset as usize..)
            .and_then(<[u8]>::first_chunk)
            .map_or(0, |field| i32::from_le_bytes(*field));
        references.push(Reference {
            field: offset..offset + u64::from(relocation.size().max(32) / 8),
            name: name.to_owned(),
            kind: format!("{:?}", relocation.flags()),
            addend: if relocation.has_implicit_addend() {
                in_field.into()
            } else {
                relocation.addend()
            },
            is_relative: matches!(
                relocation.kind(),
                object::RelocationKind::Relative | object::RelocationKind::PltRelative
            ),
            target: symbol.section_index().map(|index| (index.0, symbol.address())),
        });
    }
    references.sort_by_key(|reference| reference.field.start);
    Ok(references)
}
