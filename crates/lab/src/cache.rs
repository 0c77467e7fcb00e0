//! Where snapshots, builds and helpers are kept between sweeps. Anything in it can be made again.

use crate::{Doing, Result};
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 3600);
const PREFIX: &str = "entry-";

pub fn root() -> Result<PathBuf> {
    let named = std::env::var_os("COALMINE_CACHE").map(PathBuf::from);
    let root = named
        .or_else(|| Some(dirs::cache_dir()?.join("coalmine")))
        .unwrap_or(".coalmine-cache".into());
    let action = format!("make {} (set COALMINE_CACHE to use another place)", root.display());
    DirBuilder::new().recursive(true).mode(0o700).create(&root).doing(&action)?;
    root.canonicalize().doing(action)
}

/// The place of an entry, which now counts as used.
pub fn entry(key: &str) -> Result<PathBuf> {
    let path = root()?.join(format!("{PREFIX}{key}"));
    // It need not exist yet.
    let _ = File::open(&path).and_then(|entry| entry.set_modified(SystemTime::now()));
    Ok(path)
}

pub fn key(contents: impl AsRef<[u8]>) -> String {
    format!("{:.24x}", Sha256::digest(contents))
}

pub fn prune() -> Result<()> {
    let is_old = |entry: &fs::DirEntry| {
        let age = entry
            .metadata()
            .and_then(|about| about.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        entry.file_name().to_string_lossy().starts_with(PREFIX)
            && age.is_some_and(|age| age > KEPT_FOR)
    };
    let mut old = root()?.read_dir().doing("read the cache")?.flatten().filter(is_old);
    old.try_for_each(|entry| remove(&entry.path()))
}

/// Removes a folder, if it is there, even where a build has made parts of it read-only.
pub fn remove(folder: &Path) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    for inner in walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|inner| inner.file_type().is_dir())
    {
        let _ = fs::set_permissions(inner.path(), fs::Permissions::from_mode(0o700));
    }
    match folder.exists() {
        true => fs::remove_dir_all(folder).doing(format!("remove {}", folder.display())),
        false => Ok(()),
    }
}
