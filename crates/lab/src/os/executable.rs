//! Gives the running coalmine a path that lasts, for scripts that must call it.

use crate::os::cache;
use crate::{Doing, Result};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

const RUNNING: &str = "/proc/self/exe";

/// It stays this version if coalmine is upgraded meanwhile. A link in `/proc` would too, but a
/// confined build may not follow that.
pub fn lasting_path() -> Result<PathBuf> {
    let action = "keep a copy of coalmine in the cache";
    let about = fs::metadata(RUNNING).doing(action)?;
    let version = (about.dev(), about.ino(), about.len(), about.mtime(), about.mtime_nsec());
    let folder = cache::tool_entry(&cache::key(format!("coalmine {version:?}")))?;
    let path = folder.join("coalmine");
    if !path.exists() {
        fs::create_dir_all(&folder).doing(action)?;
        // Others may be copying it too, and each puts a whole file in place.
        let partial = tempfile::tempdir_in(&folder).doing(action)?;
        let draft = partial.path().join("coalmine");
        fs::copy(RUNNING, &draft).doing(action)?;
        fs::rename(draft, &path).doing(action)?;
    }
    Ok(path)
}
