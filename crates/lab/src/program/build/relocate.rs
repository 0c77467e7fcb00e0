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

pub fn copy(from: &Path, to: &Path, [old, new]: [&str; 2], cancel: &Cancel) -> Result<()> {
    let old = Regex::new(old).expect("a key is hexadecimal");
    let renamed = |bytes: &[u8]| old.replace_all(bytes, NoExpand(new.as_bytes())).into_owned();
    let copy_one = |entry: DirEntry| -> io::Result<()> {
        let inner = entry.path().strip_prefix(from).expect("found in it");
        let path = to.join(OsStr::from_bytes(&renamed(inner.as_os_str().as_bytes())));
        let about = entry.metadata()?;
        if about.is_dir() {
            // That keeps the entry itself private.
            fs::DirBuilder::new().mode(about.mode() | 0o700).create(path)?;
        } else if about.is_symlink() {
            let target = renamed(fs::read_link(entry.path())?.as_os_str().as_bytes());
            std::os::unix::fs::symlink(OsStr::from_bytes(&target), path)?;
        } else if about.is_file() {
            let mut file = File::create_new(path)?;
            file.write_all(&renamed(&fs::read(entry.path())?))?;
            file.set_permissions(about.permissions())?;
            file.set_modified(about.modified()?)?;
        }
        Ok(())
    };
    let is_needed = |entry: &DirEntry| entry.depth() != 1 || entry.file_name() != "links";
    WalkDir::new(from).into_iter().filter_entry(is_needed).try_for_each(|entry| {
        cancel.check()?;
        entry.map_err(io::Error::from).and_then(copy_one).doing("copy a build in the cache")
    })
}
