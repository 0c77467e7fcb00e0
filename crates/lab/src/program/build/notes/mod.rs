//! What a compiler says of each function as it compiles it: GCC in a dump, and Clang in remarks.

mod clang;
mod gcc;
mod noted;

pub use noted::{Fill, Noted, NotedLocal};

use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::records::Records;
use crate::toolchain::{exemptions, recognise};
use model::digest::digest;
use model::profile::exempt::Protection;
use model::profile::setting::{Level, Setting, Settings};
use model::sweep::build::Family;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

const FOLDER: &str = "notes";

/// The notes on one source file.
#[derive(Serialize, Deserialize)]
pub struct Notes {
    /// Its path in the copy.
    pub source: String,
    /// The settings that its flags name.
    pub settings: Settings,
    /// By symbol. Under LTO there are none, as the code is made later.
    pub functions: Option<HashMap<String, Noted>>,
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
    /// `output` is the dump or the remarks that the compiler wrote.
    pub fn read(source: String, family: Family, args: &[CompilerArg], output: &str) -> Self {
        let settings = args
            .iter()
            .filter_map(|arg| recognise::protection(arg).or_else(|| turned_off_by(arg, family)));
        let functions =
            (!recognise::has_lto(args.iter().map(|arg| &**arg))).then(|| match family {
                Family::Gcc => gcc::read(output),
                Family::Clang => clang::read(output),
            });
        Self { source, settings: settings.collect(), functions }
    }

    pub fn save(&self, records: &Records) -> io::Result<()> {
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

/// The protection that a flag turns off, if it is one of those that exempt a file.
fn turned_off_by(flag: &str, family: Family) -> Option<(Setting, Level)> {
    let protection = Protection::all()
        .find(|&protection| exemptions::file_flags(protection, family).first() == Some(&flag))?;
    Some((protection.setting(), Level::Off))
}
