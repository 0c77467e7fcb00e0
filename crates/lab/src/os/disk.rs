//! Tells a full disk from a variant's own failure, so that it is never stored as one.

use crate::os::cache;
use crate::{Doing, Error, Result};
use std::io::ErrorKind;

/// With less room than this, any failure may be the disk's.
const ALMOST_FULL: u64 = 4 << 20;
/// A tool that fails removes its temporary files, which frees some room again.
const FULL_BEFORE_CLEANUP: u64 = 256 << 20;

/// Names the disk in an error that it caused.
pub fn explain(error: Error) -> Error {
    match &error {
        Error::Io { source, .. } => rule_out(&source.to_string()).err().unwrap_or(error),
        _ => error,
    }
}

/// Fails if a full disk can explain a failure that left this log.
pub fn rule_out(log: &str) -> Result<()> {
    let needed = if reports_no_space(log) { FULL_BEFORE_CLEANUP } else { ALMOST_FULL };
    for (folder, variable) in [(cache::root()?, "COALMINE_CACHE"), (std::env::temp_dir(), "TMPDIR")]
    {
        let Ok(disk) = rustix::fs::statvfs(&folder) else { continue };
        let lacks_room = disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < needed;
        if lacks_room || disk.f_files > 0 && disk.f_favail == 0 {
            let folder = folder.display();
            return Err(ErrorKind::StorageFull)
                .doing(format!("write in {folder} (free its disk, or set {variable})"));
        }
    }
    if log.contains("Disk quota exceeded") {
        return Err(ErrorKind::QuotaExceeded)
            .doing("write (free some room, or set COALMINE_CACHE and TMPDIR)");
    }
    Ok(())
}

/// The bytes that can still be written in the cache, if its disk tells.
pub fn free_in_cache() -> Option<u64> {
    let disk = rustix::fs::statvfs(cache::root().ok()?).ok()?;
    (disk.f_blocks > 0).then(|| disk.f_bavail * disk.f_frsize)
}

/// Fails if the log of a compiler or another trusted tool reports a full disk. `action` names the
/// write. The user's own commands may print anything, so [`rule_out`] checks the disk for those.
pub fn check_tool_log(log: &str, action: impl std::fmt::Display) -> Result<()> {
    if reports_no_space(log) { Err(ErrorKind::StorageFull).doing(action) } else { Ok(()) }
}

fn reports_no_space(log: &str) -> bool {
    log.contains("No space left on device")
}
