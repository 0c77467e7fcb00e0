//! Where snapshots, builds and helpers are kept between sweeps. Anything in it can be made again.

use crate::{Doing, Result};
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use std::time::{Duration, SystemTime};

const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 3600);
const PREFIX: &str = "entry-";
const TOOLS: &str = "tools";

#[cfg(feature = "testing")]
static CHOSEN: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();

/// Does what `COALMINE_CACHE` does, for a process whose threads make it unsafe to set a variable.
#[cfg(feature = "testing")]
pub fn keep_in(folder: PathBuf) {
    CHOSEN.get_or_init(|| folder);
}

pub fn root() -> Result<PathBuf> {
    let named = std::env::var_os("COALMINE_CACHE").map(PathBuf::from);
    #[cfg(feature = "testing")]
    let named = CHOSEN.get().cloned().or(named);
    let root = named
        .or_else(|| Some(dirs::cache_dir()?.join("coalmine")))
        .unwrap_or(".coalmine-cache".into());
    let action = format!("make {} (set COALMINE_CACHE to use another place)", root.display());
    DirBuilder::new().recursive(true).mode(0o700).create(&root).doing(&action)?;
    root.canonicalize().doing(action)
}

/// The place of a snapshot or a build, which now counts as used. Only the holder of the machine's
/// lock may change one.
pub fn entry(key: &str) -> Result<PathBuf> {
    Ok(touched(root()?, key))
}

/// The place of a helper or of what is known about a compiler, which now counts as used. Files are
/// put there whole, so processes share these without a lock.
pub fn tool_entry(key: &str) -> Result<PathBuf> {
    Ok(touched(root()?.join(TOOLS), key))
}

fn touched(folder: PathBuf, key: &str) -> PathBuf {
    let path = folder.join(format!("{PREFIX}{key}"));
    // It need not exist yet.
    let _ = File::open(&path).and_then(|entry| entry.set_modified(SystemTime::now()));
    path
}

pub fn key(contents: impl AsRef<[u8]>) -> String {
    format!("{:.24x}", Sha256::digest(contents))
}

/// Removes the entries that have not been used for a while.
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
    let root = root()?;
    let tools = root.join(TOOLS).read_dir().into_iter().flatten();
    let mut old = root.read_dir().doing("read the cache")?.chain(tools).flatten().filter(is_old);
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
