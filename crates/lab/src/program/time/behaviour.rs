//! Looks at an untimed run many times, to learn whether it computes or waits, and what it shares.

use crate::os::process::Cancel;
use crate::program::procfs::{self, Thread};
use crate::program::time::run::Started;
use crate::{Doing, Result};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

#[derive(Clone, Debug, Default)]
pub struct Behaviour {
    /// The `n`th is the time in which `n` of its threads could run, whether or not they had a core.
    pub busy_ns: Vec<f64>,
    /// The same for its server alone if it has one, and for its command alone.
    pub busy_ns_of_each: Vec<Vec<f64>>,
    /// Whether a process had left the group, which is all that can be stopped.
    pub leaves_group: bool,
    pub has_threads: bool,
    /// The most that all its processes held at once.
    pub resident_bytes: f64,
    /// The files that it had open for writing.
    pub written: BTreeSet<PathBuf>,
}

/// Returns when the command has ended or is late.
pub fn observe(run: &Started<'_>, cancel: &Cancel) -> Result<Behaviour> {
    std::thread::scope(|scope| {
        scope.spawn(|| watch(run, cancel)).join().expect("it does not panic")
    })
}

fn interval(elapsed: Duration) -> Duration {
    (elapsed / 100).clamp(Duration::from_millis(1), Duration::from_millis(20))
}

fn watch(run: &Started<'_>, cancel: &Cancel) -> Result<Behaviour> {
    run.cores().watch_timing_core().doing("pin a thread")?;
    let start = Instant::now();
    let busy_ns_of_each = run.groups().map(|_| Vec::new()).collect();
    let mut behaviour = Behaviour { busy_ns_of_each, ..Behaviour::default() };
    let mut last = start;
    let mut busy_before = 1;
    while !run.running.ends_within(interval(start.elapsed())) && !run.running.is_late() {
        cancel.check()?;
        let passed = last.elapsed().as_nanos() as f64;
        // Threads on other cores go on during a look, and may hand their work to each other unseen.
        let mut looks = (0..3).map(|_| behaviour.look(run));
        let (busy, each) = looks.find(|(busy, _)| *busy > 0).unwrap_or_default();
        for threads in [busy, std::mem::replace(&mut busy_before, busy)] {
            add(&mut behaviour.busy_ns, threads, passed / 2.0);
        }
        for (busy_ns, threads) in behaviour.busy_ns_of_each.iter_mut().zip(each) {
            add(busy_ns, threads, passed);
        }
        last = Instant::now();
    }
    Ok(behaviour)
}

fn add(busy_ns: &mut Vec<f64>, threads: usize, ns: f64) {
    busy_ns.resize(busy_ns.len().max(threads + 1), 0.0);
    busy_ns[threads] += ns;
}

impl Behaviour {
    /// The time in which none of its threads could run. A wait for a busy core is not counted.
    pub fn waiting_ns(&self) -> f64 {
        self.busy_ns.first().copied().unwrap_or(0.0)
    }

    /// Looks at each stopwatch and all below it. Returns how many threads can run, in all and below each.
    fn look(&mut self, run: &Started<'_>) -> (usize, Vec<usize>) {
        let (mut each, mut is_stopwatch_busy, mut pages) = (Vec::new(), false, 0.0);
        for stopwatch in run.groups().map(|group| group.id().as_raw_pid()) {
            let mut busy = 0;
            for (place, process) in procfs::processes(stopwatch).iter().enumerate() {
                for (index, thread) in Thread::all_in(process).iter().enumerate() {
                    let Some(stat) = thread.stat() else { continue };
                    busy += usize::from(stat.can_run && place > 0);
                    is_stopwatch_busy |= stat.can_run && place == 0;
                    // A process that is exiting is in no group.
                    self.leaves_group |= stat.group > 0 && stat.group != stopwatch;
                    self.has_threads |= index > 0;
                    pages += if index == 0 { stat.resident_pages } else { 0.0 };
                }
                for descriptor in procfs::entries(&process.join("fd")) {
                    self.written.extend(written_file(&descriptor));
                }
            }
            each.push(busy);
        }
        self.resident_bytes = self.resident_bytes.max(pages * model::units::PAGE.0 as f64);
        (each.iter().sum::<usize>().max(is_stopwatch_busy.into()), each)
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
