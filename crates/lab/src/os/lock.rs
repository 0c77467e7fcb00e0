//! Keeps a machine to one measurement at a time, across processes and users, and keeps other work
//! off that measurement's core.
//!
//! There are two lock files. A measurement holds the first alone, and other work shares it for as
//! long as it borrows the timing core. A measurement also shares the second from the moment that it
//! wants the machine, which tells borrowers to stay away so that it gets its turn.

use crate::os::cores::{self, Cores, Pin, WorkQueue};
use crate::os::process::{ATTENTION, Cancel};
use crate::{Doing, Result};
use std::fs::{File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A borrower gives the core back within moments, so a wait for one is mentioned only after this.
const LONG_WAIT: Duration = Duration::from_secs(5);

/// Held until dropped, or until the process dies. Chunks hold it through their leases.
pub struct MachineLock {
    _files: LockFiles,
}

struct LockFiles {
    machine: File,
    wanted: File,
}

/// It is not under `TMPDIR`, which differs between users of one machine.
fn path() -> PathBuf {
    std::env::var_os("COALMINE_LOCK").map_or("/tmp/coalmine.lock".into(), PathBuf::from)
}

pub(super) fn open_for_all_users(path: &Path) -> io::Result<File> {
    if let Ok(created) = File::create_new(path) {
        created.set_permissions(Permissions::from_mode(0o644))?;
    }
    // Reading is enough to lock a file, so every user can lock the first user's.
    File::open(path)
}

impl LockFiles {
    fn open(path: &Path) -> io::Result<Self> {
        let mut wanted = path.as_os_str().to_owned();
        wanted.push("-wanted");
        Ok(Self {
            machine: open_for_all_users(path)?,
            wanted: open_for_all_users(wanted.as_ref())?,
        })
    }

    /// Whether it is a measurement that holds the machine, and not just a borrower.
    fn is_measuring(&self) -> bool {
        self.machine.try_lock_shared().map(|()| self.machine.unlock()).is_err()
    }
}

impl MachineLock {
    /// Calls `waiting` once if another measurement holds the lock.
    pub fn take(cancel: &Cancel, waiting: impl FnOnce()) -> Result<Self> {
        Self::take_at(&path(), cancel, waiting)
    }

    pub(super) fn take_at(path: &Path, cancel: &Cancel, waiting: impl FnOnce()) -> Result<Self> {
        let action = format!("lock {} (set COALMINE_LOCK to use another file)", path.display());
        let files = LockFiles::open(path).doing(&action)?;
        let start = Instant::now();
        let mut waiting = Some(waiting);
        loop {
            match files.wanted.try_lock_shared().and_then(|()| files.machine.try_lock()) {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error).doing(&action),
            }
            if let Some(notify) =
                waiting.take_if(|_| files.is_measuring() || start.elapsed() > LONG_WAIT)
            {
                notify();
            }
            cancel.check()?;
            std::thread::sleep(ATTENTION);
        }
        Ok(Self { _files: files })
    }
}

/// Holds this thread on the timing core, and makes measurements wait, until it is dropped.
struct BorrowedCore {
    // Fields are dropped in order, so the thread leaves the core before a measurement can start.
    _core: Pin,
    _machine: File,
}

impl BorrowedCore {
    /// `None` while a measurement holds the machine or waits for it.
    fn take(path: &Path) -> Option<Self> {
        let LockFiles { machine, wanted } = LockFiles::open(path).ok()?;
        wanted.try_lock().ok()?;
        wanted.unlock().ok()?;
        machine.try_lock_shared().ok()?;
        Some(Self { _core: Cores::of_machine().pin_for_timing().ok()?, _machine: machine })
    }
}

/// Maps items on all cores, keeping their order, for work that is no measurement. The timing core
/// takes an item only while no measurement wants it, so each item should be short.
pub fn map_beside_measurements<'a, T: Sync, R: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    map_at(&path(), items, work)
}

fn map_at<'a, T: Sync, R: Send>(
    path: &Path,
    items: &'a [T],
    work: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let queue = WorkQueue::new(items);
    // A machine with one core has nowhere else to do the work.
    let other_cores = (cores::count() - 1).max(1);
    std::thread::scope(|scope| {
        for _ in 0..other_cores.min(items.len()) {
            scope.spawn(|| {
                Cores::of_machine().leave_timing_core();
                while queue.step(&work) {}
            });
        }
        while cores::count() > 1 && items.len() > other_cores && queue.has_more() {
            match BorrowedCore::take(path) {
                Some(_core) => _ = queue.step(&work),
                None => std::thread::sleep(ATTENTION / 10),
            }
        }
    });
    queue.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicUsize};

    fn until(holds: impl Fn() -> bool) {
        let start = Instant::now();
        while !holds() {
            assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn wait_for_more(count: &AtomicUsize) {
        let before = count.load(SeqCst);
        until(|| count.load(SeqCst) > before + 20);
    }

    #[test]
    fn work_gives_the_timing_core_to_a_measurement_that_starts_later_and_takes_it_back() {
        if cores::count() == 1 {
            return;
        }
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let is_measuring = AtomicBool::new(false);
        let is_over = AtomicBool::new(false);
        let [borrowed, elsewhere, intruded] = [0; 3].map(AtomicUsize::new);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                map_at(&path, &[(); 200_000], |()| {
                    if is_over.load(SeqCst) {
                        return;
                    }
                    std::thread::sleep(Duration::from_millis(2));
                    let affinity = rustix::thread::sched_getaffinity(None).unwrap();
                    match (
                        affinity.is_set(Cores::of_machine().timing_core()),
                        is_measuring.load(SeqCst),
                    ) {
                        (true, true) => intruded.fetch_add(1, SeqCst),
                        (true, false) => borrowed.fetch_add(1, SeqCst),
                        (false, _) => elsewhere.fetch_add(1, SeqCst),
                    };
                })
            });
            wait_for_more(&borrowed);
            let lock = MachineLock::take_at(&path, &Cancel::default(), || {}).unwrap();
            is_measuring.store(true, SeqCst);
            wait_for_more(&elsewhere);
            is_measuring.store(false, SeqCst);
            drop(lock);
            wait_for_more(&borrowed);
            is_over.store(true, SeqCst);
        });
        assert_eq!(intruded.load(SeqCst), 0);
    }
}
