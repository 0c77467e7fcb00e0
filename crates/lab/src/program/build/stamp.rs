//! Notices when the headers and libraries that a build took from outside its copy have changed.

use crate::Result;
use crate::os::cache;
use crate::os::workshop::Workshop;
use crate::program::build::records::{Record, Records};
use crate::program::build::word::Word;
use model::sweep::build::Compiler;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// A build may name a folder as large as a home, and only so much of it is looked at.
const MOST_ENTRIES: usize = 20_000;

/// The places that a build named, and a hash of their state and of the compiler's own folders.
#[derive(PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Stamp {
    named: BTreeSet<Word>,
    digest: String,
}

impl Stamp {
    pub fn of(records: &Records, compiler: &Compiler, workshop: &Workshop) -> Result<Self> {
        let named = records.all().into_iter().flat_map(|record| match record {
            Record::Searched(paths) => paths,
            _ => Vec::new(),
        });
        Self::take(named.collect(), compiler, workshop)
    }

    pub fn still_holds(&self, compiler: &Compiler, workshop: &Workshop) -> Result<bool> {
        Ok(Self::take(self.named.clone(), compiler, workshop)? == *self)
    }

    fn take(named: BTreeSet<Word>, compiler: &Compiler, workshop: &Workshop) -> Result<Self> {
        let key = format!("system {:?}", compiler.command);
        let mut state =
            workshop.once(key, || own_folders(compiler, workshop).map(Ok))?.unwrap_or_default();
        let cache = cache::root()?;
        for path in &named {
            let entries = WalkDir::new(path.path()).sort_by_file_name().into_iter();
            state += &describe(entries.filter_entry(|entry| entry.path() != cache).flatten());
        }
        Ok(Self { named, digest: cache::key(state) })
    }
}

/// A package manager replaces files, which changes the date of their folders, so the folders suffice.
fn own_folders(compiler: &Compiler, workshop: &Workshop) -> Result<String> {
    let ask = |flags: &str| -> Result<String> {
        let argv = compiler.command.iter().map(String::as_str).chain(flags.split(' '));
        Ok(workshop.run(&Vec::from_iter(argv))?.unwrap_or_default())
    };
    let real = |path: &str| Path::new(path).canonicalize().ok();
    let includes = ask("-E -v -x c /dev/null")?;
    let includes: BTreeSet<PathBuf> = includes
        .lines()
        .filter(|line| line.starts_with(" /"))
        .filter_map(|line| real(line.trim()))
        .collect();
    let libraries = ask("-print-search-dirs")?;
    let libraries =
        libraries.split(['=', ':', '\n']).filter(|path| path.starts_with('/')).filter_map(real);
    let headers = includes.iter().map(WalkDir::new);
    let others =
        libraries.chain(real("/usr/local/lib")).map(|path| WalkDir::new(path).max_depth(0));
    let folders = |walk: WalkDir| walk.into_iter().filter_entry(|entry| entry.file_type().is_dir());
    Ok(describe(headers.chain(others).flat_map(folders).flatten()))
}

fn describe(entries: impl Iterator<Item = DirEntry>) -> String {
    let mut state = String::new();
    for entry in entries.take(MOST_ENTRIES) {
        let about = entry.path().metadata().ok();
        let _ = write!(
            state,
            "{:?}",
            (entry.path(), about.map(|about| (about.len(), about.modified().ok())))
        );
    }
    cache::key(state)
}
