//! One measurement at a time on a machine, across processes and users.

use crate::cores::{self, Pin};
use crate::process::{ATTENTION, Cancel};
use crate::{Doing, Result};
use std::fs::{File, Permissions, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// Held until dropped, or until the process dies. Its thread may build on all cores meanwhile.
pub struct MachineLock {
    _file: File,
    _cores: Pin,
}

/// Not under `TMPDIR`, which differs between users of one machine.
pub fn path() -> PathBuf {
    std::env::var_os("COALMINE_LOCK").map_or("/tmp/coalmine.lock".into(), PathBuf::from)
}

/// Lets this thread use the timing core too, for short work, unless a measurement is under way.
pub fn all_cores_if_idle() -> Option<Pin> {
    let is_taken = File::open(path()).is_ok_and(|file| file.try_lock_shared().is_err());
    if is_taken { None } else { Pin::to(&cores::all()).ok() }
}

impl MachineLock {
    /// Calls `waiting` once if another measurement holds the lock.
    pub fn take(cancel: &Cancel, waiting: impl FnOnce()) -> Result<Self> {
        let path = path();
        let action = format!("lock {} (set COALMINE_LOCK to use another file)", path.display());
        if let Ok(created) = File::create_new(&path) {
            created.set_permissions(Permissions::from_mode(0o644)).doing(&action)?;
        }
        // Reading is enough to lock a file, so every user can lock the first user's.
        let file = File::open(&path).doing(&action)?;
        let mut waiting = Some(waiting);
        loop {
            match file.try_lock() {
                Ok(()) => {
                    return Ok(Self {
                        _file: file,
                        _cores: Pin::to(&cores::all()).doing("use all cores")?,
                    });
                }
                Err(TryLockError::WouldBlock) => waiting.take().into_iter().for_each(|tell| tell()),
                Err(TryLockError::Error(error)) => return Err(error).doing(&action),
            }
            cancel.check()?;
            std::thread::sleep(ATTENTION);
        }
    }
}
