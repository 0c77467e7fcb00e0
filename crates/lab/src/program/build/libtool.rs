//! Lets a libtool project's programs run without the shell script that libtool puts in their place.
//!
//! The real program lies in `.libs`, and the script only tells it where its libraries are. It takes
//! milliseconds, which would be timed as the program's.

use crate::program::build::compiler_arg::CompilerArg;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};
use walkdir::WalkDir;

const FOLDER: &str = ".libs";

/// The linker's options that make a binary find those of its `inputs` that libtool has not installed yet.
pub fn search_path(inputs: impl Iterator<Item = PathBuf>) -> Vec<CompilerArg> {
    let shared = inputs.filter(|file| file.extension().is_some_and(|extension| extension == "so"));
    let folders = shared.filter_map(|file| file.parent()?.canonicalize().ok());
    let folders: BTreeSet<_> = folders.filter(|folder| folder.ends_with(FOLDER)).collect();
    folders.iter().flat_map(|folder| [CompilerArg::of("-rpath"), CompilerArg::of(folder)]).collect()
}

fn is_wrapper_script(path: &Path) -> bool {
    if !path.is_file() || path.is_symlink() {
        return false;
    }
    let text = fs::read(path).unwrap_or_default();
    text.starts_with(b"#!")
        && String::from_utf8_lossy(&text).contains("temporary wrapper script for .libs/")
}

/// Replaces each script with a symbolic link to the real program.
pub fn unwrap_programs(tree: &Path) -> io::Result<()> {
    let entries = WalkDir::new(tree).into_iter().flatten();
    let programs: Vec<_> = entries
        .filter(|entry| entry.path().parent().is_some_and(|folder| folder.ends_with(FOLDER)))
        .collect();
    for program in programs {
        let name = program.file_name();
        let script = program.path().parent().expect("checked above").with_file_name(name);
        if is_wrapper_script(&script) {
            fs::remove_file(&script)?;
            std::os::unix::fs::symlink(Path::new(FOLDER).join(name), script)?;
        }
    }
    Ok(())
}
