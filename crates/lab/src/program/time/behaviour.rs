//! Looks at an untimed run many times, to learn whether it computes or waits, and what it shares.

use crate::os::cores::Cores;
use crate::os::process::Cancel;
use crate::program::procfs::{self, Thread};
use crate::program::shell::Running;
use crate::{Doing, Result};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

#[derive(Clone, Debug, Default)]
pub struct Behaviour {
    /// The time in which none of its threads could run. A wait for a busy core is not counted.
    pub waiting_ns: f64,
    /// Whether a process had left the group, which is all that can be stopped.
    pub leaves_group: bool,
    pub has_threads: bool,
    /// The most that all its processes held at once.
    pub resident_bytes: f64,
    /// The files that it had open for writing.
    pub written: BTreeSet<PathBuf>,
}

/// Returns when the command has ended or is late.
pub fn observe(running: &Running, cores: &Cores, cancel: &Cancel) -> Result<Behaviour> {
    std::thread::scope(|scope| {
        scope.spawn(|| watch(running, cores, cancel)).join().expect("it does not panic")
    })
}

fn interval(elapsed: Duration) -> Duration {
    (elapsed / 100).clamp(Duration::from_millis(1), Duration::from_millis(20))
}

fn watch(running: &Running, cores: &Cores, cancel: &Cancel) -> Result<Behaviour> {
    // The command cannot run while this thread has its core, so nothing changes during a look.
    cores.watch_timing_core().doing("pin a thread")?;
    let start = Instant::now();
    let mut behaviour = Behaviour::default();
    let mut last = start;
    let mut was_waiting = false;
    while !running.ends_within(interval(start.elapsed())) && !running.is_late() {
        cancel.check()?;
        let passed = last.elapsed().as_nanos() as f64;
        let is_waiting = behaviour.look(running.id().as_raw_pid());
        behaviour.waiting_ns +=
            passed * f64::from(u8::from(is_waiting) + u8::from(was_waiting)) / 2.0;
        was_waiting = is_waiting;
        last = Instant::now();
    }
    Ok(behaviour)
}

impl Behaviour {
    /// Looks at the stopwatch and all below it. Returns whether all of them are waiting.
    fn look(&mut self, stopwatch: i32) -> bool {
        let mut is_waiting = true;
        let mut pages = 0.0;
        for process in procfs::processes(stopwatch) {
            for (index, thread) in Thread::all_in(&process).iter().enumerate() {
                let Some(stat) = thread.stat() else { continue };
                is_waiting &= !stat.can_run;
                // A process that is exiting is in no group.
                self.leaves_group |= stat.group > 0 && stat.group != stopwatch;
                self.has_threads |= index > 0;
                pages += if index == 0 { stat.resident_pages } else { 0.0 };
            }
            for descriptor in procfs::entries(&process.join("fd")) {
                self.written.extend(written_file(&descriptor));
            }
        }
        self.resident_bytes = self.resident_bytes.max(pages * model::units::PAGE.0 as f64);
        is_waiting
    }
}

fn written_file(descriptor: &Path) -> Option<PathBuf> {
    let is_writable = descriptor.symlink_metadata().ok()?.permissions().mode() & 0o200 != 0;
    if !is_writable {
        return None;
    }
    // Pipes, sockets and deleted files have names that lead nowhere.
    fs::read_link(descriptor).ok().filter(|path| path.is_absolute() && path.is_file())
}
