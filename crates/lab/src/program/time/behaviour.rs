//! Looks at an untimed run many times, to learn whether it computes or waits, and what it shares.

use crate::os::cores::Cores;
use crate::os::process::Cancel;
use crate::os::stat;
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
    let watch = || {
        // The command cannot go on while it is looked at from its own core, so each look is whole.
        cores.watch_timing_core().doing("pin a thread")?;
        let start = Instant::now();
        let mut behaviour = Behaviour::default();
        let mut last = start;
        let mut was_waiting = false;
        let pause =
            || (start.elapsed() / 100).clamp(Duration::from_millis(1), Duration::from_millis(20));
        while !running.ends_within(pause()) && !running.is_late() {
            cancel.check()?;
            let passed = last.elapsed().as_nanos() as f64;
            let is_waiting = behaviour.look(running.id().as_raw_pid());
            behaviour.waiting_ns +=
                passed * f64::from(u8::from(is_waiting) + u8::from(was_waiting)) / 2.0;
            was_waiting = is_waiting;
            last = Instant::now();
        }
        Ok(behaviour)
    };
    std::thread::scope(|scope| scope.spawn(watch).join().expect("it does not panic"))
}

fn paths_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn threads(process: &Path) -> Vec<PathBuf> {
    paths_in(process.join("task")).collect()
}

/// The folders in `/proc` of a process and then of all below it.
pub fn processes(first: i32) -> Vec<PathBuf> {
    let mut all = vec![Path::new("/proc").join(first.to_string())];
    let mut next = 0;
    while let Some(process) = all.get(next) {
        for thread in threads(process) {
            let children = fs::read_to_string(thread.join("children")).unwrap_or_default();
            all.extend(children.split_whitespace().map(|id| Path::new("/proc").join(id)));
        }
        next += 1;
    }
    all
}

/// A line of `/proc/PID/maps`.
pub struct Mapping<'a> {
    pub addresses: std::ops::Range<u64>,
    pub is_code: bool,
    /// Of the first address, in the file.
    pub offset: u64,
    pub file: &'a Path,
}

impl<'a> Mapping<'a> {
    pub fn read(line: &'a str) -> Option<Self> {
        let number = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        Some(Self {
            addresses: number(start)?..number(end)?,
            is_code: fields.next()?.contains('x'),
            offset: number(fields.next()?)?,
            file: Path::new(fields.nth(2).unwrap_or_default().trim_start()),
        })
    }
}

/// The fields of `/proc/PID/stat` that matter here.
pub struct Stat {
    pub can_run: bool,
    group: i32,
    resident_pages: f64,
}

impl Stat {
    pub fn of(thread: &Path) -> Option<Self> {
        let bytes = fs::read(thread.join("stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let fields: Vec<_> = stat::fields_from(&text, 3).collect();
        Some(Self {
            can_run: *fields.first()? == "R",
            group: fields.get(2)?.parse().ok()?,
            resident_pages: fields.get(21)?.parse().ok()?,
        })
    }
}

impl Behaviour {
    /// Looks at the stopwatch and all below it. Gives whether all of them are waiting.
    fn look(&mut self, stopwatch: i32) -> bool {
        let mut is_waiting = true;
        let mut pages = 0.0;
        for process in processes(stopwatch) {
            for (index, thread) in threads(&process).into_iter().enumerate() {
                let Some(stat) = Stat::of(&thread) else { continue };
                is_waiting &= !stat.can_run;
                // A process that is being taken apart is in no group.
                self.leaves_group |= stat.group > 0 && stat.group != stopwatch;
                self.has_threads |= index > 0;
                pages += if index == 0 { stat.resident_pages } else { 0.0 };
            }
            self.written
                .extend(paths_in(process.join("fd")).filter_map(|link| written_file(&link)));
        }
        self.resident_bytes = self.resident_bytes.max(pages * model::units::PAGE.0 as f64);
        is_waiting
    }
}

fn written_file(descriptor: &Path) -> Option<PathBuf> {
    let is_writable = descriptor.symlink_metadata().ok()?.permissions().mode() & 0o200 != 0;
    // Pipes, sockets and deleted files have names that lead nowhere.
    is_writable.then(|| {
        fs::read_link(descriptor).ok().filter(|path| path.is_absolute() && path.is_file())
    })?
}
