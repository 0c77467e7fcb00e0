//! Lets one thread at a time change a part of the cache, whether or not it holds the machine.

use crate::os::process::{ATTENTION, Cancel};
use crate::os::{cache, lock};
use crate::{Doing, Result};
use std::fs::{File, TryLockError};
use std::path::Path;

/// Held until dropped, or until the process dies.
pub struct CacheLock {
    _file: File,
}

impl CacheLock {
    /// For unpacking a source or taking a snapshot. Those never change once they are complete, so
    /// reading them needs no lock.
    pub fn for_sources(cancel: &Cancel) -> Result<Self> {
        Self::take(&cache::root()?.join(".sources.lock"), cancel, || {})
    }

    /// For building in, and running in, the built copies. Calls `waiting`
    /// once if they are in use, as by another machine that shares the cache.
    pub fn for_copies(cancel: &Cancel, waiting: impl FnOnce()) -> Result<Self> {
        Self::take(&cache::root()?.join(".copies.lock"), cancel, waiting)
    }

    fn take(path: &Path, cancel: &Cancel, waiting: impl FnOnce()) -> Result<Self> {
        let action = format!("lock {} (set COALMINE_CACHE to use another place)", path.display());
        let readable = lock::open_for_all_users(path).doing(action)?;
        // NFS locks only a file that is open for writing, which another user's may not allow.
        let file = File::options().write(true).open(path).unwrap_or(readable);
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            waiting();
        }
        // Any other error means a file system without locks, such as some that clusters use.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            cancel.check()?;
            std::thread::sleep(ATTENTION);
        }
        Ok(Self { _file: file })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_holder_waits_for_the_first_and_can_be_cancelled() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let cancelled = Cancel::default();
        cancelled.cancel();
        let first = CacheLock::take(&path, &cancelled, || panic!("it was free")).unwrap();
        let mut has_waited = false;
        let second = CacheLock::take(&path, &cancelled, || has_waited = true);
        assert!(has_waited && matches!(second, Err(crate::Error::Cancelled)));
        drop(first);
        CacheLock::take(&path, &Cancel::default(), || {}).unwrap();
    }
}
