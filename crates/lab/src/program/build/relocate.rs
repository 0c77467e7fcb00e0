//! Copies a built tree to another folder of the cache, without building it again.
//!
//! Binaries, scripts and links often hold the path of the folder that they were built in. The two
//! folders' names are hashes of one length, so one can replace the other in any kind of file.

use crate::os::process::Cancel;
use crate::{Doing, Result};
use regex::bytes::{NoExpand, Regex};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use walkdir::{DirEntry, WalkDir};

/// Marks a replica as whole, and names its owner.
pub const REPLICA_MARK: &str = "twin.json";

/// What is copied of a build's folder.
pub fn entries(folder: &Path) -> impl Iterator<Item = walkdir::Result<DirEntry>> {
    let all = WalkDir::new(folder).into_iter();
    all.filter_entry(|entry| {
        entry.depth() != 1 || entry.file_name() != "links" && entry.file_name() != REPLICA_MARK
    })
}

pub fn copy(from: &Path, to: &Path, old_key: &str, new_key: &str, cancel: &Cancel) -> Result<()> {
    let old_key = Regex::new(old_key).expect("a key is hexadecimal");
    let relocation = Relocation { from, to, old_key, new_key };
    for entry in entries(from) {
        cancel.check()?;
        entry
            .map_err(io::Error::from)
            .and_then(|entry| relocation.copy(&entry))
            .doing("copy a build in the cache")?;
    }
    Ok(())
}

struct Relocation<'a> {
    from: &'a Path,
    to: &'a Path,
    old_key: Regex,
    new_key: &'a str,
}

impl Relocation<'_> {
    fn with_new_key(&self, bytes: &[u8]) -> Vec<u8> {
        self.old_key.replace_all(bytes, NoExpand(self.new_key.as_bytes())).into_owned()
    }

    fn copy(&self, entry: &DirEntry) -> io::Result<()> {
        let relative = entry.path().strip_prefix(self.from).expect("found in it");
        let relative = self.with_new_key(relative.as_os_str().as_bytes());
        let path = self.to.join(OsStr::from_bytes(&relative));
        let metadata = entry.metadata()?;
        if metadata.is_dir() {
            // Copying the mode keeps the cache's entry private.
            fs::DirBuilder::new().mode(metadata.mode() | 0o700).create(path)?;
        } else if metadata.is_symlink() {
            let target = self.with_new_key(fs::read_link(entry.path())?.as_os_str().as_bytes());
            std::os::unix::fs::symlink(OsStr::from_bytes(&target), path)?;
        } else if metadata.is_file() {
            let mut file = File::create_new(path)?;
            file.write_all(&self.with_new_key(&fs::read(entry.path())?))?;
            file.set_permissions(metadata.permissions())?;
            file.set_modified(metadata.modified()?)?;
        }
        Ok(())
    }
}
