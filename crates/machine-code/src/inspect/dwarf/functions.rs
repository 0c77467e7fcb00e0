//! Walks the entries of each function that has machine code.

use crate::inspect::dwarf::entries::{Entries, Entry, Id, LONGEST_CHAIN, Slice};
use crate::inspect::dwarf::types::Types;
use crate::inspect::names;
use gimli::{AttributeValue, Expression, Operation, Register};
use model::jobs::signs::{Origin, Variable};
use model::jobs::why::Local;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// A function of the source. It is equal in all builds, and for all of its clones and inlined copies.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Definition {
    /// Without any namespace or class.
    pub bare_name: String,
    pub origin: Origin,
    /// Its mangled name, which tells the instances of a template apart.
    pub linkage: Option<String>,
}

impl Definition {
    pub fn name(&self) -> String {
        self.linkage.as_deref().map_or_else(|| self.bare_name.clone(), names::demangled)
    }

    /// GCC gives no mangled name for a static C++ function.
    pub fn has_symbol(&self, symbol: &str) -> bool {
        match &self.linkage {
            Some(linkage) => linkage == names::stem(symbol),
            None => self.bare_name == bare_name(symbol),
        }
    }
}

fn bare_name(symbol: &str) -> String {
    names::without_parameters(symbol).rsplit("::").next().unwrap_or_default().to_owned()
}

#[derive(Default)]
pub struct Subprograms {
    /// By the first address of each part of their code.
    pub by_address: HashMap<u64, Arc<Subprogram>>,
    pub without_code: Vec<Arc<Subprogram>>,
}

/// One copy of a function's machine code.
#[derive(Default)]
pub struct Subprogram {
    pub definition: Arc<Definition>,
    /// The file that was compiled.
    pub source: String,
    /// Each comes before those within it.
    pub inlined: Vec<Inlined>,
    pub locals: Vec<Declared>,
}

pub struct Inlined {
    pub caller: Arc<Definition>,
    pub callee: Arc<Definition>,
    pub ranges: Vec<Range<u64>>,
}

pub struct Declared {
    pub local: Local,
    /// The places in memory that it has at any time.
    pub slots: Vec<Slot>,
    /// It has one place in memory for all of its life.
    pub stays_in_memory: bool,
}

#[derive(Clone, Copy)]
pub struct Slot {
    /// `None` stands for the caller's stack pointer.
    pub base: Option<Register>,
    pub offset: i64,
}

struct Walk<'a, 'b> {
    entries: &'b Entries<'a>,
    types: Types<'a, 'b>,
    definitions: HashMap<Id, Arc<Definition>>,
    /// The symbols and bare names of the functions that are read even if they have no code.
    wanted: HashSet<String>,
    found: Subprograms,
}

/// Those that have code, and those that have none but may be meant by one of `symbols`. Files are named
/// from the top of `tree`.
pub fn subprograms<'a>(
    file: &object::File<'_>,
    tree: &Path,
    symbols: impl Iterator<Item = &'a String>,
) -> Subprograms {
    let Ok(entries) = Entries::of(file, tree) else { return Subprograms::default() };
    let mut walk = Walk {
        entries: &entries,
        types: Types::new(&entries),
        definitions: HashMap::new(),
        wanted: symbols
            .flat_map(|symbol| [names::stem(symbol).to_owned(), bare_name(symbol)])
            .collect(),
        found: Subprograms::default(),
    };
    for (index, unit) in entries.units.iter().enumerate() {
        let mut cursor = unit.entries();
        while let Ok(Some((_, entry))) = cursor.next_dfs() {
            if entry.tag() == gimli::DW_TAG_subprogram {
                walk.subprogram(index, entry);
            }
        }
    }
    walk.found
}

impl<'a> Walk<'a, '_> {
    fn subprogram(&mut self, unit: usize, entry: &Entry<'a, '_>) {
        let ranges = self.ranges(unit, entry);
        let id = Id(unit, entry.offset());
        if ranges.is_empty() && !self.is_wanted(id) {
            return;
        }
        let definition = self.definition(id);
        let mut whole = Subprogram {
            definition: definition.clone(),
            source: self.entries.source(unit),
            ..Subprogram::default()
        };
        let frame_base =
            self.expressions(id, gimli::DW_AT_frame_base).into_iter().find_map(|base| {
                match base.operations(self.entries.units[unit].encoding()).next() {
                    Ok(Some(Operation::Register { register })) => Some(register),
                    _ => None,
                }
            });
        self.scope(id, &definition, frame_base, &mut whole);
        let whole = Arc::new(whole);
        // Every unit may describe an inline function, and the linker has kept the code of the first.
        for range in &ranges {
            self.found.by_address.entry(range.start).or_insert(whole.clone());
        }
        if ranges.is_empty() {
            self.found.without_code.push(whole);
        }
    }

    fn is_wanted(&self, id: Id) -> bool {
        let entries = self.entries;
        if self.wanted.is_empty() || entries.value(id, gimli::DW_AT_declaration).is_some() {
            return false;
        }
        let linkage =
            entries.lineage(id).find_map(|id| entries.text(id, gimli::DW_AT_linkage_name));
        linkage.or_else(|| entries.name(id)).is_some_and(|name| self.wanted.contains(&name))
    }

    fn scope(
        &mut self,
        id: Id,
        function: &Arc<Definition>,
        frame_base: Option<Register>,
        whole: &mut Subprogram,
    ) {
        for child in self.entries.children(id) {
            let Ok(entry) = self.entries.units[child.0].entry(child.1) else { continue };
            match entry.tag() {
                gimli::DW_TAG_lexical_block => self.scope(child, function, frame_base, whole),
                gimli::DW_TAG_inlined_subroutine => {
                    let callee = self.definition(child);
                    whole.inlined.push(Inlined {
                        caller: function.clone(),
                        callee: callee.clone(),
                        ranges: self.ranges(child.0, &entry),
                    });
                    self.scope(child, &callee, frame_base, whole);
                }
                tag @ (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter) => {
                    let mut declared = self.local(child, frame_base);
                    let is_inlined = *function != whole.definition;
                    declared.local.is_parameter =
                        !is_inlined && tag == gimli::DW_TAG_formal_parameter;
                    declared.local.variable.inlined_from = is_inlined.then(|| function.name());
                    whole.locals.push(declared);
                }
                _ => {}
            }
        }
    }

    fn local(&mut self, id: Id, frame_base: Option<Register>) -> Declared {
        let encoding = self.entries.units[id.0].encoding();

        let slots: Vec<_> = self
            .expressions(id, gimli::DW_AT_location)
            .into_iter()
            .filter_map(|expression| slot(expression, encoding, frame_base))
            .collect();
        let is_single = matches!(
            self.entries.value(id, gimli::DW_AT_location),
            Some(AttributeValue::Exprloc(_))
        );
        let of_type = self.types.within(id, 0);
        let variable = Variable {
            name: self.entries.name(id),
            type_name: of_type.name,
            bytes: of_type.bytes,
            origin: self.entries.origin(id),
            inlined_from: None,
        };
        let local = Local {
            variable,
            array_bytes: of_type.array_bytes,
            text_bytes: of_type.text_bytes,
            is_sized_at_run_time: of_type.is_sized_at_run_time,
            ..Local::default()
        };
        Declared { local, stays_in_memory: is_single && !slots.is_empty(), slots }
    }

    fn expressions(&self, id: Id, name: gimli::DwAt) -> Vec<Expression<Slice<'a>>> {
        let mut found = Vec::new();
        match self.entries.value(id, name) {
            Some(AttributeValue::Exprloc(expression)) => found.push(expression),
            Some(list) => {
                if let Ok(Some(mut list)) =
                    self.entries.dwarf.attr_locations(&self.entries.units[id.0], list)
                {
                    while let Ok(Some(entry)) = list.next() {
                        found.push(entry.data);
                    }
                }
            }
            None => {}
        }
        found
    }

    fn ranges(&self, unit: usize, entry: &Entry<'a, '_>) -> Vec<Range<u64>> {
        let mut found = Vec::new();
        if let Ok(mut ranges) = self.entries.dwarf.die_ranges(&self.entries.units[unit], entry) {
            while let Ok(Some(range)) = ranges.next() {
                // A linker moves the code that it dropped to address 0.
                found.extend((range.begin > 0).then_some(range.begin..range.end));
            }
        }
        found
    }

    fn definition(&mut self, id: Id) -> Arc<Definition> {
        let entries = self.entries;
        let id = entries.reference(id, gimli::DW_AT_abstract_origin).unwrap_or(id);
        self.definitions.entry(id).or_insert_with(|| Arc::new(read_definition(entries, id))).clone()
    }
}

/// The place in memory that a location expression names, if it is a register plus an offset.
fn slot(
    expression: Expression<Slice<'_>>,
    encoding: gimli::Encoding,
    frame_base: Option<Register>,
) -> Option<Slot> {
    let mut operations = expression.operations(encoding);
    let slot = match operations.next().ok()?? {
        Operation::FrameOffset { offset } => Slot { base: frame_base, offset },
        Operation::RegisterOffset { register, offset, .. } => Slot { base: Some(register), offset },
        _ => return None,
    };
    matches!(operations.next(), Ok(None | Some(Operation::Piece { .. }))).then_some(slot)
}

fn read_definition(entries: &Entries<'_>, id: Id) -> Definition {
    let linkage =
        entries.lineage(id).filter_map(|id| entries.text(id, gimli::DW_AT_linkage_name)).last();
    Definition {
        bare_name: entries.name(id).unwrap_or_default(),
        origin: lambda_origin(entries, id).unwrap_or_else(|| entries.origin(id)),
        linkage,
    }
}

/// GCC says where a lambda is only of its closure's type, which the first parameter points to.
fn lambda_origin(entries: &Entries<'_>, id: Id) -> Option<Origin> {
    if entries.lineage(id).any(|id| entries.number(id, gimli::DW_AT_decl_line).is_some()) {
        return None;
    }
    let this =
        entries.lineage(id).find_map(|id| entries.reference(id, gimli::DW_AT_object_pointer))?;
    let types = std::iter::successors(Some(this), |&id| entries.reference(id, gimli::DW_AT_type));
    types.take(LONGEST_CHAIN).map(|id| entries.origin(id)).find(|origin| origin.line.is_some())
}
