//! Finds programs on `PATH`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

pub fn folders() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
}

/// A program's absolute path. Links are kept, as ccache and Clang act on the name they are run by.
pub fn locate(program: &str) -> Option<PathBuf> {
    let candidates = if program.contains('/') {
        vec![PathBuf::from(program)]
    } else {
        folders().iter().map(|folder| folder.join(program)).collect()
    };
    candidates
        .into_iter()
        .find(|path| is_executable(path))
        .and_then(|path| std::path::absolute(path).ok())
}
