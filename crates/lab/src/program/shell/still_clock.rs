//! A clock that stands still while a run is stopped for the turns of its rivals.
//!
//! It is two words in a shared file. The stopwatch and the library in `runtime/still_clock/` read it.

use crate::runtime::{self, Piece, piece};
use crate::toolchain::helper::Helper;
use crate::{Doing, Result};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use std::ffi::c_void;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::time::Instant;
use tempfile::NamedTempFile;

pub const VARIABLE: &str = "COALMINE_CLOCK";
pub const HEADER: Piece = piece!("still_clock/", "stopped_time.h");

pub const STILL_CLOCK: Helper = Helper {
    name: "still-clock.so",
    sources: &[
        HEADER,
        piece!("still_clock/", "still_clock.h"),
        piece!("still_clock/", "clocks.c"),
        piece!("still_clock/", "lost_time.c"),
        piece!("still_clock/", "deadlines.c"),
        piece!("still_clock/", "children.c"),
        runtime::x86::SYSTEM_CALL,
    ],
    flags: &["-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-Wl,-z,now,--no-as-needed", "-ldl"],
};

const BYTES: usize = size_of::<Words>();

#[repr(C)]
struct Words {
    /// Twice the nanoseconds for which it has stood still, plus one while it does.
    stopped: AtomicU64,
    /// How often it has stood still, if it also leaves out the time lost to other work. Else zero.
    stops: AtomicU64,
}

pub struct StillClock {
    file: NamedTempFile,
    mapping: AtomicPtr<c_void>,
    stopped_at: Mutex<Option<Instant>>,
    skips_lost_time: bool,
    /// What to preload, for a benchmark that reads the clock itself.
    pub(super) library: Option<PathBuf>,
}

impl StillClock {
    pub fn new(folder: &Path, is_read_by_benchmark: bool) -> Result<Self> {
        let library = is_read_by_benchmark.then(|| STILL_CLOCK.path()).transpose()?;
        // `LD_PRELOAD` cannot name such a path. The benchmark's clock then runs on, which is noticed.
        let library = library.filter(|path| !path.to_string_lossy().contains([' ', ':', '$']));
        Self::map(folder, library).doing("make a clock in the temporary folder")
    }

    fn map(folder: &Path, library: Option<PathBuf>) -> io::Result<Self> {
        let mut file = NamedTempFile::new_in(folder)?;
        // Writing it claims its block, so that a full disk is an error here and no fault later.
        io::Write::write_all(&mut file, &[0; BYTES])?;
        let rights = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so no other memory is affected.
        let mapping =
            unsafe { mmap(std::ptr::null_mut(), BYTES, rights, MapFlags::SHARED, &file, 0) }?;
        Ok(Self {
            file,
            mapping: mapping.into(),
            stopped_at: Mutex::default(),
            skips_lost_time: false,
            library,
        })
    }

    /// Only for a benchmark that has one thread at work at a time.
    pub fn skip_lost_time(&mut self) {
        self.skips_lost_time = true;
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }

    fn words(&self) -> &Words {
        // SAFETY: the mapping starts a page, lasts as long as `self`, and is only used atomically.
        unsafe { &*self.mapping.load(Ordering::Relaxed).cast() }
    }

    pub fn stop(&self) {
        // No reading after this flag is given out, so the clock cannot go backwards when it goes on.
        self.words().stopped.fetch_or(1, Ordering::SeqCst);
        self.words().stops.fetch_add(self.skips_lost_time.into(), Ordering::SeqCst);
        self.stopped_at
            .lock()
            .expect("nothing panics with the lock")
            .get_or_insert_with(Instant::now);
    }

    pub fn go_on(&self) {
        if let Some(since) = self.stopped_at.lock().expect("nothing panics with the lock").take() {
            self.words()
                .stopped
                .fetch_add(2 * since.elapsed().as_nanos() as u64 + 1, Ordering::SeqCst);
        }
    }
}

impl Drop for StillClock {
    fn drop(&mut self) {
        // What still runs must not wait for it for ever.
        self.go_on();
        // SAFETY: this is the mapping that `map` made, and nothing borrows from it any more.
        let _ = unsafe { munmap(*self.mapping.get_mut(), BYTES) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::process::{self, Limits};

    #[test]
    fn it_leaves_out_what_others_took_from_the_core_but_not_a_sleep() {
        let folder = tempfile::tempdir().unwrap();
        let run = |words: &[&str]| process::command(words, folder.path(), Limits::TOOL);
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/turns/robbed.c");
        assert!(run(&["cc", source, "-o", "robbed"]).status().unwrap().success());
        let mut clock = StillClock::new(folder.path(), true).unwrap();
        clock.skip_lost_time();
        clock.stop();
        clock.go_on();
        let mut robbed = run(&["./robbed"]);
        robbed.env(VARIABLE, clock.path()).env("LD_PRELOAD", clock.library.as_ref().unwrap());
        let printed = String::from_utf8(robbed.output().unwrap().stdout).unwrap();
        let times: Vec<f64> = printed.split(' ').map(|ms| ms.parse().unwrap()).collect();
        assert!((49.9..60.0).contains(&times[0]) && times[1] >= 50.0, "{times:?}");
    }
}
