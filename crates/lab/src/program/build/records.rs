//! What the compiler wrapper notes of a build, so that its binaries can be linked again.

use crate::os::cache;
use object::{Object, ObjectSection, SectionFlags, elf};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fs;
use std::path::{Path, PathBuf};

/// The names of the sections of code that the compiler expects never to run start so.
pub const COLD: &str = ".text.unlikely";

#[derive(Serialize, Deserialize)]
pub enum Record {
    /// `sections` are those of its functions, by name.
    Compiled {
        sections: Vec<String>,
        is_optimised: bool,
    },
    Linked(Link),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    pub folder: PathBuf,
    pub compiler: Vec<String>,
    /// All but the output.
    pub arguments: Vec<String>,
    pub identity: Identity,
}

/// The sections of an object file that each hold one function, less those of cold code.
pub fn function_sections(object: &Path) -> Vec<String> {
    let bytes = if object.is_file() { fs::read(object).unwrap_or_default() } else { Vec::new() };
    let Ok(file) = object::File::parse(&*bytes) else { return Vec::new() };
    let names = file.sections().filter_map(|section| section.name().ok());
    let own = names.filter(|name| name.starts_with(".text.") && !name.starts_with(COLD));
    own.map(str::to_owned).collect()
}

pub fn read_all(folder: &Path) -> Vec<Record> {
    let mut files: Vec<PathBuf> =
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    files.iter().filter_map(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()).collect()
}

/// Recognises a binary even after it was copied, stripped or installed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// A hash of its machine code.
    pub code: String,
    /// A hash of all that is loaded. Installing may change this, by rewriting a library path.
    pub loaded: String,
    pub is_32_bit: bool,
}

impl Identity {
    pub fn of(path: &Path) -> Option<Self> {
        Self::of_bytes(&std::fs::read(Some(path).filter(|path| path.is_file())?).ok()?)
    }

    pub fn of_bytes(bytes: &[u8]) -> Option<Self> {
        let file = object::File::parse(bytes).ok()?;
        let mut loaded = Sha256::new();
        for section in file.sections().filter(|section| section.name() != Ok(".note.gnu.build-id"))
        {
            if matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0)
            {
                loaded.update(format!("{} {}", section.address(), section.size()));
                loaded.update(section.data().ok()?);
            }
        }
        Some(Self {
            code: cache::key(file.section_by_name(".text")?.data().ok()?),
            loaded: cache::key(loaded.finalize()),
            is_32_bit: !file.is_64(),
        })
    }
}
