//! Hashes the sources of this crate and of `machine-code`. What is remembered about a compiler is filed under this hash, so
//! that answers from another version of the probes are never used.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

fn hash(path: &Path, hasher: &mut DefaultHasher) -> std::io::Result<()> {
    if !path.is_dir() {
        return std::fs::read(path).map(|bytes| bytes.hash(hasher));
    }
    let mut inner: Vec<_> = path.read_dir()?.flatten().map(|entry| entry.path()).collect();
    inner.sort();
    inner.iter().try_for_each(|path| hash(path, hasher))
}

fn main() -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in ["src", "runtime", "../machine-code/src"] {
        println!("cargo::rerun-if-changed={folder}");
        hash(Path::new(folder), &mut hasher)?;
    }
    println!("cargo::rustc-env=LAB_SOURCES_HASH={:x}", hasher.finish());
    Ok(())
}
