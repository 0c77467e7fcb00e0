//! Remembers a compiler's answers between runs, in the cache.
//!
//! A wrong answer would mislabel a measurement, so answers are filed under everything that could
//! change them.

use crate::Result;
use crate::os::answers::Answers;
use crate::os::scratch_dir::ScratchDir;
use crate::os::{host, path};
use model::sweep::build::Compiler;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub fn of(compiler: &Compiler, scratch_dir: &ScratchDir) -> Result<Answers> {
    let Compiler { command, version, digest, .. } = compiler;
    let Some(installation) = installation(compiler, scratch_dir)? else {
        return Ok(Answers::default());
    };
    Ok(Answers::under(&(
        env!("LAB_SOURCES_HASH"),
        (command, version, digest),
        installation,
        host::processor(),
        rustix::system::uname().release().to_owned(),
        std::env::var_os("LD_LIBRARY_PATH"),
    )))
}

/// Describes what lies behind a compiler's own file: the flags that a wrapper or a configuration
/// file adds, and the date of every program and folder that it uses. Installing or upgrading a
/// library changes the date of its folder.
fn installation(compiler: &Compiler, scratch_dir: &ScratchDir) -> Result<Option<String>> {
    let mut printed = String::new();
    for flags in ["-### -S -x c /dev/null -o /dev/null", "-print-search-dirs"] {
        let argv: Vec<&str> =
            compiler.command.iter().map(String::as_str).chain(flags.split(' ')).collect();
        let Ok(output) = scratch_dir.run(&argv)? else {
            return Ok(None);
        };
        printed += &output.replace(&*scratch_dir.folder().to_string_lossy(), "");
    }
    let named =
        printed.split([' ', '\n', '"', '\'', '=', ':']).filter(|word| word.starts_with('/'));
    let binutils = ["as", "ld", "objcopy"].into_iter().filter_map(path::locate);
    let stamps: Vec<_> =
        named.map(PathBuf::from).chain(binutils).map(|path| stamp(&path)).collect();
    Ok(Some(format!("{printed}{stamps:?}")))
}

/// A file's or folder's identity, size and date.
fn stamp(path: &Path) -> Option<[i64; 4]> {
    let about = path.metadata().ok().filter(|about| about.is_file() || about.is_dir())?;
    Some([about.ino() as i64, about.len() as i64, about.mtime(), about.mtime_nsec()])
}
