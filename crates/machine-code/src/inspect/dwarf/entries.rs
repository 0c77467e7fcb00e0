//! Follows the references between entries of debug information, and reads their attributes.

use gimli::{AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, UnitOffset};
use model::jobs::signs::Origin;
use object::{Object, ObjectSection};
use std::path::{Component, Path, PathBuf};

pub type Slice<'a> = EndianSlice<'a, LittleEndian>;
pub type Entry<'a, 'b> = gimli::DebuggingInformationEntry<'b, 'b, Slice<'a>>;

/// An entry, by the index of its unit and its offset there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id(pub usize, pub UnitOffset);

/// References can form a circle only in a damaged file, and no sound chain of them is longer.
pub const LONGEST_CHAIN: usize = 16;

pub struct Entries<'a> {
    pub dwarf: gimli::Dwarf<Slice<'a>>,
    pub units: Vec<gimli::Unit<Slice<'a>>>,
    /// Files below it are named from there.
    tree: &'a Path,
}

impl<'a> Entries<'a> {
    pub fn of(file: &object::File<'a>, tree: &'a Path) -> gimli::Result<Self> {
        let dwarf = gimli::Dwarf::load(|id| {
            let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok());
            gimli::Result::Ok(Slice::new(bytes.unwrap_or_default(), LittleEndian))
        })?;
        let mut units = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            units.push(dwarf.unit(header)?);
        }
        Ok(Self { dwarf, units, tree })
    }

    pub fn tag(&self, id: Id) -> Option<DwTag> {
        Some(self.units[id.0].entry(id.1).ok()?.tag())
    }

    pub fn value(&self, id: Id, name: DwAt) -> Option<AttributeValue<Slice<'a>>> {
        self.units[id.0].entry(id.1).ok()?.attr_value(name).ok()?
    }

    pub fn number(&self, id: Id, name: DwAt) -> Option<u64> {
        self.value(id, name)?.udata_value()
    }

    pub fn text(&self, id: Id, name: DwAt) -> Option<String> {
        let text = self.dwarf.attr_string(&self.units[id.0], self.value(id, name)?).ok()?;
        Some(text.to_string_lossy().into_owned())
    }

    pub fn reference(&self, id: Id, name: DwAt) -> Option<Id> {
        match self.value(id, name)? {
            AttributeValue::UnitRef(offset) => Some(Id(id.0, offset)),
            AttributeValue::DebugInfoRef(offset) => {
                let unit = self
                    .units
                    .partition_point(|unit| unit.header.offset() <= offset.into())
                    .checked_sub(1)?;
                Some(Id(unit, offset.to_unit_offset(&self.units[unit].header)?))
            }
            _ => None,
        }
    }

    /// An entry, the one that it is an instance of, and that one's declaration.
    pub fn lineage(&self, id: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(id), |&id| {
            self.reference(id, gimli::DW_AT_abstract_origin)
                .or_else(|| self.reference(id, gimli::DW_AT_specification))
        })
        .take(LONGEST_CHAIN)
    }

    pub fn children(&self, id: Id) -> Vec<Id> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.units[id.0].entries_tree(Some(id.1))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                found.push(Id(id.0, child.entry().offset()));
            }
        }
        found
    }

    pub fn name(&self, id: Id) -> Option<String> {
        self.lineage(id).find_map(|id| self.text(id, gimli::DW_AT_name))
    }

    pub fn origin(&self, id: Id) -> Origin {
        Origin {
            file: self.lineage(id).find_map(|id| self.file(id)),
            line: self.lineage(id).find_map(|id| self.number(id, gimli::DW_AT_decl_line)),
        }
    }

    fn file(&self, id: Id) -> Option<String> {
        let AttributeValue::FileIndex(index) = self.value(id, gimli::DW_AT_decl_file)? else {
            return None;
        };
        let unit = &self.units[id.0];
        let header = unit.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let parts = file.directory(header).into_iter().chain([file.path_name()]);
        Some(self.path(id.0, parts.filter_map(|part| self.dwarf.attr_string(unit, part).ok())))
    }

    /// The file that was compiled.
    pub fn source(&self, unit: usize) -> String {
        self.path(unit, self.units[unit].name.into_iter())
    }

    fn path(&self, unit: usize, parts: impl Iterator<Item = Slice<'a>>) -> String {
        let mut path = PathBuf::new();
        for part in self.units[unit].comp_dir.into_iter().chain(parts) {
            path.push(&*part.to_string_lossy());
        }
        name_in(self.tree, &path)
    }
}

/// A path without `.` and `..`, from the top of a tree if it lies in that.
pub fn name_in(tree: &Path, path: &Path) -> String {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            Component::CurDir => {}
            _ => plain.push(part),
        }
    }
    plain.strip_prefix(tree).unwrap_or(&plain).to_string_lossy().into_owned()
}
