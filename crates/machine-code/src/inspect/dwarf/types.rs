//! The name and size of a variable's type, and the arrays in it.

use crate::inspect::dwarf::entries::{Entries, Id, LONGEST_CHAIN};
use gimli::AttributeValue;
use std::collections::HashMap;

#[derive(Clone, Debug, Default)]
pub struct Type {
    pub name: String,
    pub bytes: Option<u64>,
    /// The bytes of the largest array that it is or holds, and of the largest array of characters.
    pub array_bytes: Option<u64>,
    pub text_bytes: Option<u64>,
    pub is_sized_at_run_time: bool,
    is_character: bool,
}

pub struct Types<'a, 'b> {
    entries: &'b Entries<'a>,
    known: HashMap<Id, Type>,
}

impl<'a, 'b> Types<'a, 'b> {
    pub fn new(entries: &'b Entries<'a>) -> Self {
        Self { entries, known: HashMap::new() }
    }

    /// The type of a variable, or what another type is made of.
    pub fn within(&mut self, id: Id, depth: usize) -> Type {
        let inner =
            self.entries.lineage(id).find_map(|id| self.entries.reference(id, gimli::DW_AT_type));
        let inner = match inner {
            Some(inner) if depth < 2 * LONGEST_CHAIN => inner,
            _ => return Type { name: "void".to_owned(), ..Type::default() },
        };
        if !self.known.contains_key(&inner) {
            // A structure may point to itself, and then needs only its name.
            self.known.insert(
                inner,
                Type { name: self.entries.name(inner).unwrap_or_default(), ..Type::default() },
            );
            let read = self.read(inner, depth + 1);
            self.known.insert(inner, read);
        }
        self.known[&inner].clone()
    }

    fn name(&self, id: Id) -> String {
        self.entries.name(id).unwrap_or_else(|| "{…}".to_owned())
    }

    fn read(&mut self, id: Id, depth: usize) -> Type {
        let entries = self.entries;

        let bytes = entries.number(id, gimli::DW_AT_byte_size);
        match entries.tag(id).unwrap_or(gimli::DW_TAG_null) {
            gimli::DW_TAG_typedef => Type { name: self.name(id), ..self.within(id, depth) },
            tag @ (gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type) => {
                let inner = self.within(id, depth);
                let word = if tag == gimli::DW_TAG_const_type { "const" } else { "volatile" };
                let name = if inner.name.starts_with(word) {
                    inner.name.clone()
                } else if inner.name.ends_with('*') {
                    format!("{} {word}", inner.name)
                } else {
                    format!("{word} {}", inner.name)
                };
                Type { name, ..inner }
            }
            gimli::DW_TAG_restrict_type | gimli::DW_TAG_atomic_type => self.within(id, depth),
            tag @ (gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type) => Type {
                name: format!(
                    "{} {}",
                    self.pointee(id, depth),
                    if tag == gimli::DW_TAG_pointer_type { '*' } else { '&' }
                ),
                bytes: Some(entries.units[id.0].header.address_size().into()),
                ..Type::default()
            },
            gimli::DW_TAG_array_type => self.array(id, depth),
            gimli::DW_TAG_structure_type => {
                self.record(id, format!("struct {}", self.name(id)), depth)
            }
            gimli::DW_TAG_union_type => self.record(id, format!("union {}", self.name(id)), depth),
            gimli::DW_TAG_class_type => self.record(id, self.name(id), depth),
            gimli::DW_TAG_subroutine_type => {
                Type { name: "function".to_owned(), ..Type::default() }
            }
            _ => {
                let is_character = matches!(
                    entries.value(id, gimli::DW_AT_encoding),
                    Some(AttributeValue::Encoding(
                        gimli::DW_ATE_signed_char | gimli::DW_ATE_unsigned_char
                    ))
                );
                Type { name: self.name(id), bytes, is_character, ..Type::default() }
            }
        }
    }

    /// A type with a name of its own is not looked into, or every type of a program would be.
    fn pointee(&mut self, pointer: Id, depth: usize) -> String {
        let entries = self.entries;
        let mut inner = entries.reference(pointer, gimli::DW_AT_type);
        let is_const =
            inner.is_some_and(|inner| entries.tag(inner) == Some(gimli::DW_TAG_const_type));
        if is_const {
            inner = inner.and_then(|inner| entries.reference(inner, gimli::DW_AT_type));
        }
        match inner.and_then(|inner| entries.name(inner)) {
            Some(name) if is_const => format!("const {name}"),
            Some(name) => name,
            None => self.within(pointer, depth).name,
        }
    }

    fn array(&mut self, id: Id, depth: usize) -> Type {
        let entries = self.entries;
        let element = self.within(id, depth);
        let ranges = entries.children(id);
        let lengths: Vec<_> = ranges.iter().map(|&range| array_length(entries, range)).collect();
        let bytes =
            lengths.iter().fold(element.bytes, |bytes, length| bytes?.checked_mul((*length)?));
        let brackets: String = lengths
            .iter()
            .map(|length| length.map_or("[]".to_owned(), |length| format!("[{length}]")))
            .collect();
        // Compilers describe a vector for SIMD as an array, but do not guard it as one.
        let is_array = entries.value(id, gimli::DW_AT_GNU_vector).is_none();
        Type {
            name: element.name + &brackets,
            bytes,
            array_bytes: is_array.then_some(bytes.unwrap_or(0)),
            text_bytes: if element.is_character { bytes } else { element.text_bytes },
            is_sized_at_run_time: lengths.contains(&None),
            is_character: false,
        }
    }

    fn record(&mut self, id: Id, name: String, depth: usize) -> Type {
        let entries = self.entries;
        let mut whole =
            Type { name, bytes: entries.number(id, gimli::DW_AT_byte_size), ..Type::default() };
        for member in
            entries.children(id).into_iter().filter(|&child| is_stored_in_record(entries, child))
        {
            let part = self.within(member, depth);
            whole.array_bytes = whole.array_bytes.max(part.array_bytes);
            whole.text_bytes = whole.text_bytes.max(part.text_bytes);
        }
        whole
    }
}

/// `None` for a dimension that is decided at run time.
fn array_length(entries: &Entries<'_>, range: Id) -> Option<u64> {
    entries
        .number(range, gimli::DW_AT_count)
        .or_else(|| entries.number(range, gimli::DW_AT_upper_bound)?.checked_add(1))
}

/// Whether a record's child is a base class, or a member that is not static.
fn is_stored_in_record(entries: &Entries<'_>, child: Id) -> bool {
    matches!(entries.tag(child), Some(gimli::DW_TAG_member | gimli::DW_TAG_inheritance))
        && entries.value(child, gimli::DW_AT_declaration).is_none()
}
