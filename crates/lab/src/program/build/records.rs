//! What the compiler wrapper notes of a build, so that its binaries can be checked and linked again.

use crate::os::cache;
use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::file_kind::is_bitcode;
use machine_code::elf::COLD;
use model::digest::digest;
use model::profile::setting::{Level, Setting};
use object::{Object, ObjectSection, SectionFlags, SectionKind, elf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

#[derive(Serialize, Deserialize)]
pub enum Record {
    Compiled(Unit),
    Linked(Link),
}

/// One source that was compiled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unit {
    pub source: CompilerArg,
    /// `None` if it holds only data.
    pub code: Option<ObjectCode>,
    pub stops_at_assembly: bool,
    pub treatment: Treatment,
    pub is_optimised: bool,
    pub level: Option<model::profile::Opt>,
    /// Whether the build named no level, and it got the default.
    pub got_default_level: bool,
    /// The protections that the build asked for, and the profile turned off.
    pub overruled: Vec<String>,
    /// The build's flags that `-fhardened` would have given way to.
    pub against_fhardened: Vec<String>,
    /// What the build's own flags changed in spite of the profile, or why that could not be told.
    pub overrides: Result<Vec<Override>, String>,
    pub again: CompileCommand,
}

impl Unit {
    pub fn is_preprocessed(&self) -> bool {
        self.source.ends_with(".i") || self.source.ends_with(".ii")
    }
}

/// A setting that has another level under a build's flags than under its profile's alone.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Override {
    pub setting: Setting,
    pub asked: Level,
    pub found: Level,
}

/// What it takes to compile a source again.
#[derive(Clone, Serialize, Deserialize)]
pub struct CompileCommand {
    pub folder: CompilerArg,
    pub is_cxx_driver: bool,
    /// As the build gave them, for this source alone.
    pub arguments: Vec<CompilerArg>,
    pub source_digest: Option<String>,
}

/// How much of a profile some code can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Treatment {
    Whole,
    /// It goes into a shared library, so it stays as position-independent as the build made it.
    AllButPie,
    /// It has no libc, which most protections need.
    LeftAlone,
    /// No flag changes assembly.
    Assembly,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ObjectCode {
    /// A hash of its machine code, which survives stripping and the renaming of symbols.
    pub digest: String,
    /// The sections that each hold one function, less those of cold code.
    pub sections: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Link {
    pub folder: CompilerArg,
    pub compiler: Vec<String>,
    /// All but the output, with copies in place of the files that a build may delete.
    pub arguments: Vec<CompilerArg>,
    pub output: CompilerArg,
    pub identity: Identity,
    pub is_library: bool,
    pub is_left_alone: bool,
    /// The protections that the build asked for, and the profile turned off.
    pub overruled: Vec<String>,
    /// The build's flags that `-fhardened` would have given way to.
    pub against_fhardened: Vec<String>,
}

impl ObjectCode {
    /// `None` for an object that holds only data.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let Ok(file) = object::File::parse(bytes) else {
            return is_bitcode(bytes).then(|| Self { digest: digest(bytes), sections: Vec::new() });
        };
        let mut code = Vec::new();
        let mut sections = Vec::new();
        for section in file.sections() {
            let name = section.name().unwrap_or_default();
            if name.starts_with(".gnu.lto_") || section.kind() == SectionKind::Text {
                code.extend(section.data().unwrap_or_default());
            }
            if name.starts_with(".text.") && !name.starts_with(COLD) {
                sections.push(name.to_owned());
            }
        }
        (!code.is_empty()).then(|| Self { digest: digest(&code), sections })
    }
}

/// The folder of one build's records. Compilers that run side by side write to it at once.
#[derive(Serialize, Deserialize)]
pub struct Records(pub PathBuf);

impl Records {
    pub fn begin(&self) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        fs::write(self.0.join("start"), "")
    }

    /// Any file that is older was not made by the build.
    pub fn start(&self) -> io::Result<SystemTime> {
        self.0.join("start").metadata()?.modified()
    }

    /// A unit is filed under the `object` that it made.
    pub fn add(&self, record: &Record, object: Option<&[u8]>) -> io::Result<()> {
        let json = serde_json::to_vec(record)?;
        self.write(&self.path_for(object.unwrap_or(&json)), &json)
    }

    /// Calls `find`, unless an earlier call of the wrapper has stored an answer to the same question.
    pub fn memoised<T: Serialize + DeserializeOwned>(
        &self,
        question: &str,
        find: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let path = self.path_for(question.as_bytes()).with_extension("answer");
        if let Some(known) = read(&path) {
            return Ok(known);
        }
        let answer = find()?;
        self.write(&path, &serde_json::to_vec(&answer)?)?;
        Ok(answer)
    }

    /// Writes atomically, so that other processes never see a part of the file.
    fn write(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(contents)?;
        file.persist(path)?;
        Ok(())
    }

    fn path_for(&self, contents: &[u8]) -> PathBuf {
        self.0.join(digest(contents)).with_extension("json")
    }

    /// The unit that made exactly this object.
    pub fn unit_of(&self, object: &[u8]) -> Option<Unit> {
        match read(&self.path_for(object))? {
            Record::Compiled(unit) => Some(unit),
            Record::Linked(_) => None,
        }
    }

    pub fn all(&self) -> Vec<Record> {
        let entries = self.0.read_dir().into_iter().flatten().flatten();
        let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
        files.sort();
        files.iter().filter_map(|file| read(file)).collect()
    }

    /// Saves a copy of a file that the build may delete, with the same name and date. Returns its path.
    pub fn keep(&self, file: &Path) -> io::Result<PathBuf> {
        let bytes = fs::read(file)?;
        let folder = self.0.join(digest(&bytes));
        let kept = folder.join(file.file_name().unwrap_or_default());
        if !kept.exists() {
            fs::create_dir_all(&folder)?;
            let mut copy = tempfile::NamedTempFile::new_in(folder)?;
            copy.write_all(&bytes)?;
            copy.as_file().set_modified(file.metadata()?.modified()?)?;
            copy.persist(&kept)?;
        }
        Ok(kept)
    }
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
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
        if !path.is_file() {
            return None;
        }
        Self::of_bytes(&fs::read(path).ok()?)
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
