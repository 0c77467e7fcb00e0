//! Where snapshots, builds and helpers are kept between sweeps. Anything in it can be made again.

use crate::{Doing, Result};
use sha2::{Digest, Sha256};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const KEPT_FOR: Duration = Duration::from_secs(14 * 24 * 3600);
const PREFIX: &str = "entry-";
const KEY_DIGITS: usize = 24;
const PRIVATE: u32 = 0o700;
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
    DirBuilder::new().recursive(true).mode(PRIVATE).create(&root).doing(&action)?;
    root.canonicalize().doing(action)
}

/// The place of a snapshot or a build, which is now safe from pruning for [`KEPT_FOR`]. Only the
/// holder of its `CacheLock` may change it.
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
    if let Ok(entry) = File::open(&path) {
        // If it is being pruned, this waits until it is gone.
        let _ = entry.lock_shared();
        let _ = entry.set_modified(SystemTime::now());
    }
    path
}

pub fn key(contents: impl AsRef<[u8]>) -> String {
    format!("{:.KEY_DIGITS$x}", Sha256::digest(contents))
}

fn is_entry(path: &Path) -> bool {
    let key = path.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    key.is_some_and(|key| key.len() == KEY_DIGITS && key.bytes().all(|c| c.is_ascii_hexdigit()))
}

/// Whether a path lies in one of the entries under `root`. The user may keep other files there.
pub fn is_in_an_entry(path: &Path, root: &Path) -> bool {
    let Ok(inside) = path.strip_prefix(root) else { return false };
    let inside = inside.strip_prefix(TOOLS).unwrap_or(inside);
    inside.iter().next().is_some_and(|name| is_entry(Path::new(name)))
}

/// Makes a folder, and closes the entry that it lies in to other users. Call it before the user's
/// files are put there: the cache's own folder may be one that others can read.
pub fn make_private(folder: &Path) -> Result<()> {
    let action = format!("make {}", folder.display());
    DirBuilder::new().recursive(true).mode(PRIVATE).create(folder).doing(&action)?;
    let entry = folder.ancestors().find(|above| is_entry(above)).unwrap_or(folder);
    fs::set_permissions(entry, fs::Permissions::from_mode(PRIVATE)).doing(&action)
}

/// Removes the entries that have not been used for a while, and closes any that are open to others.
pub fn prune() -> Result<()> {
    prune_in(&root()?)
}

fn prune_in(root: &Path) -> Result<()> {
    let tools = root.join(TOOLS).read_dir().into_iter().flatten();
    for entry in root.read_dir().doing("read the cache")?.chain(tools).flatten() {
        let path = entry.path();
        let Ok(about) = entry.metadata() else { continue };
        if !is_entry(&path) || !about.is_dir() || about.uid() != rustix::process::geteuid().as_raw()
        {
            continue;
        }
        if is_expired(&about) {
            remove_if_unused(&path)?;
        } else if about.mode() & 0o077 != 0 {
            // Another process may just have removed it.
            let _ = fs::set_permissions(&path, fs::Permissions::from_mode(PRIVATE));
        }
    }
    Ok(())
}

fn is_expired(entry: &fs::Metadata) -> bool {
    let age = entry.modified().ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age > KEPT_FOR)
}

/// Locks the entry and reads its date again, as someone may have just started to use it.
fn remove_if_unused(path: &Path) -> Result<()> {
    let Ok(entry) = File::open(path) else { return Ok(()) };
    let is_wanted = matches!(entry.try_lock(), Err(fs::TryLockError::WouldBlock));
    if !is_wanted && entry.metadata().is_ok_and(|about| is_expired(&about)) {
        remove(path)?;
    }
    Ok(())
}

/// Removes a folder, if it is there, even where a build has made parts of it read-only.
pub fn remove(folder: &Path) -> Result<()> {
    let all = walkdir::WalkDir::new(folder).follow_root_links(false).into_iter().flatten();
    for inner in all.filter(|inner| inner.file_type().is_dir()) {
        let _ = fs::set_permissions(inner.path(), fs::Permissions::from_mode(PRIVATE));
    }
    if folder.exists() {
        fs::remove_dir_all(folder).doing(format!("remove {}", folder.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_entry_is_not_pruned_while_or_after_someone_asks_for_it() {
        let root = tempfile::tempdir().unwrap();
        let path = touched(root.path().to_owned(), &key("old"));
        fs::create_dir(&path).unwrap();
        let entry = File::open(&path).unwrap();
        entry.set_modified(SystemTime::now() - 2 * KEPT_FOR).unwrap();

        entry.lock_shared().unwrap();
        prune_in(root.path()).unwrap();
        assert!(path.exists());

        entry.unlock().unwrap();
        touched(root.path().to_owned(), &key("old"));
        remove_if_unused(&path).unwrap();
        assert!(path.exists());
    }

    #[test]
    fn only_old_entries_of_our_own_are_pruned() {
        let root = tempfile::tempdir().unwrap();
        let [old, old_tool, new, file] =
            ["old", "tool", "new", "file"].map(|name| format!("{PREFIX}{}", key(name)));
        let old_tool = format!("tools/{old_tool}");
        let strangers = ["entry-notes", "entry-2024", "tools/entry-hall", "photos"];
        fs::write(root.path().join(&file), "").unwrap();
        for name in strangers.into_iter().chain([&*old, &old_tool, &new]) {
            fs::create_dir_all(root.path().join(name)).unwrap();
        }
        for name in strangers.into_iter().chain([&*old, &old_tool, &file]) {
            let long_ago = SystemTime::now() - 2 * KEPT_FOR;
            File::open(root.path().join(name)).unwrap().set_modified(long_ago).unwrap();
        }
        prune_in(root.path()).unwrap();
        for name in strangers.into_iter().chain([&*new, &file]) {
            assert!(root.path().join(name).exists(), "{name}");
        }
        assert!(!root.path().join(old).exists() && !root.path().join(old_tool).exists());
        assert_eq!(root.path().join(new).metadata().unwrap().mode() & 0o777, PRIVATE);
    }
}
