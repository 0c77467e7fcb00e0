//! What a compiler says of each function as it compiles it: GCC in a dump, and Clang in remarks.

mod clang;
mod gcc;

use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::records::{Records, digest};
use crate::toolchain::{exemptions, recognise};
use model::profile::exempt::Protection;
use model::profile::setting::{Level, Settings};
use model::sweep::build::Family;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

const FOLDER: &str = "notes";

/// Those of one source.
#[derive(Serialize, Deserialize)]
pub struct Notes {
    /// From the top of the copy.
    pub source: String,
    /// The settings that its flags name.
    pub settings: Settings,
    /// By symbol. Under LTO there are none, as the code is made later.
    pub functions: Option<HashMap<String, Noted>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Noted {
    /// Whether Clang remarked that it gave it a canary.
    pub is_remarked: bool,
    pub fills: Vec<Fill>,
    /// GCC alone tells the rest.
    pub attributes: String,
    /// Those that are left in memory after optimising.
    pub locals: Option<Vec<NotedLocal>>,
    /// Where it takes room at run time.
    pub alloca_lines: Vec<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NotedLocal {
    pub name: Option<String>,
    pub type_name: String,
    pub is_array: bool,
    pub is_parameter: bool,
    pub is_address_taken: bool,
    pub takes_a_result: bool,
}

/// A local that is given a value which the source does not give it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fill {
    pub name: Option<String>,
    pub line: Option<u64>,
    pub bytes: Option<u64>,
}

/// The flags that make a compiler write what [`Notes::read`] reads.
pub fn flags(family: Family, file: &Path) -> Vec<CompilerArg> {
    match family {
        Family::Gcc => vec![CompilerArg::of(file).prefixed("-fdump-tree-optimized-lineno-uid=")],
        Family::Clang => vec![
            CompilerArg::of("-fsave-optimization-record"),
            CompilerArg::of("-foptimization-record-passes=stack-protector|annotation-remarks"),
            CompilerArg::of(file).prefixed("-foptimization-record-file="),
        ],
    }
}

impl Notes {
    /// `words` are the compiler's arguments, and `said` is what it wrote.
    pub fn read(source: String, family: Family, words: &[CompilerArg], said: &str) -> Self {
        let turned_off = |word: &str| {
            let protection = Protection::all()
                .find(|&one| exemptions::file_flags(one, family).first() == Some(&word))?;
            Some((protection.setting(), Level::Off))
        };
        let settings = words
            .iter()
            .filter_map(|word| recognise::protection(word).or_else(|| turned_off(word)));
        let functions =
            (!recognise::has_lto(words.iter().map(|word| &**word))).then(|| match family {
                Family::Gcc => gcc::read(said),
                Family::Clang => clang::read(said),
            });
        Self { source, settings: settings.collect(), functions }
    }

    pub fn keep(&self, records: &Records) -> io::Result<()> {
        let folder = records.0.join(FOLDER);
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        serde_json::to_writer(io::BufWriter::new(&mut file), self)?;
        Ok(file.persist(folder.join(digest(self.source.as_bytes()))).map(drop)?)
    }

    /// By source.
    pub fn all(records: &Records) -> HashMap<String, Self> {
        let files = records.0.join(FOLDER).read_dir().into_iter().flatten().flatten();
        let all = files
            .filter_map(|file| serde_json::from_slice::<Self>(&fs::read(file.path()).ok()?).ok());
        all.map(|notes| (notes.source.clone(), notes)).collect()
    }
}

fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("tested to parse")
}
