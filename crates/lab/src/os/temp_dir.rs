//! Folders for builds, and the removal of those whose owner died.

use crate::{Doing, Result};
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use tempfile::TempDir;

const PREFIX: &str = "coalmine-scratch-";

/// A private folder that is locked for as long as it is in use, and removed when dropped.
pub struct LockedTempDir {
    folder: TempDir,
    _lock: File,
}

impl LockedTempDir {
    pub fn new() -> Result<Self> {
        let parent =
            std::path::absolute(std::env::temp_dir()).doing("find the temporary folder")?;
        let action =
            format!("make a folder in {} (set TMPDIR to use another place)", parent.display());
        loop {
            let mut builder = tempfile::Builder::new();
            builder.prefix(PREFIX).permissions(fs::Permissions::from_mode(0o700));
            let folder = builder.tempdir_in(&parent).doing(&action)?;
            // Another process may take it for abandoned in the moment before it is locked.
            let locked = File::open(folder.path()).and_then(|lock| lock.lock().map(|()| lock));
            if folder.path().exists() {
                return Ok(Self { folder, _lock: locked.doing(&action)? });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes this user's scratch folders that nobody holds.
pub fn clear_abandoned() {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)) {
        let user = rustix::process::geteuid().as_raw();
        if entry.metadata().is_ok_and(|about| about.is_dir() && about.uid() == user)
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            // What cannot be removed now is tried again next time.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
