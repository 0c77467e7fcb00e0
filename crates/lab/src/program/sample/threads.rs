//! Stops a running benchmark at random moments, and finds where each thread that ran since stood.

use crate::os::cores::Cores;
use crate::program::sample::Pair;
use crate::program::sample::places::{Files, Places, Process};
use crate::program::sample::stack::Walk;
use crate::program::shell::Running;
use crate::program::time::behaviour::{processes, threads};
use crate::program::time::run::Started;
use model::jobs::attribution::Times;
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The mean time between two stops. Each is drawn, so that no loop of the program keeps step with them.
const INTERVAL_NS: u64 = 160_000;
/// A thread that waits still runs for some microseconds, to be stopped and resumed.
const BUSY_NS: u64 = INTERVAL_NS / 4;
/// A thread is given so long to stop.
const TIME_TO_STOP: Duration = Duration::from_micros(8);
/// A system call is waited for so long, as it cannot be stopped.
const PATIENCE: Duration = Duration::from_millis(200);
/// New threads are looked for after so many stops, and whenever the known ones were idle.
const STOPS_BETWEEN_SEARCHES: u32 = 32;

/// Watches one run.
pub struct Watcher<'a> {
    /// The command, and its server if it has one.
    groups: Vec<&'a Running>,
    pair: &'a Pair,
    side: usize,
    places: Places<'a>,
    /// Both by their folders in `/proc`.
    threads: HashMap<PathBuf, Thread>,
    processes: HashMap<PathBuf, Process>,
    stops_until_search: u32,
}

struct Thread {
    process: PathBuf,
    /// Its time on a core so far comes first in this.
    schedstat: File,
    /// Its system call or -1, and last of all its stack pointer and its instruction's address.
    syscall: File,
    seen_ns: u64,
}

struct Sample {
    ns: u64,
    stack_pointer: u64,
    address: u64,
}

impl<'a> Watcher<'a> {
    pub fn new(run: &'a Started<'_>, pair: &'a Pair, side: usize, places: Places<'a>) -> Self {
        let groups = std::iter::once(&run.running).chain(&run.server).collect();
        let mut watcher = Self {
            groups,
            pair,
            side,
            places,
            threads: HashMap::new(),
            processes: HashMap::new(),
            stops_until_search: 0,
        };
        // What a server did to start is not part of the run.
        watcher.search();
        watcher.threads.values_mut().for_each(|thread| _ = thread.ran_ns());
        watcher
    }

    /// Lets the run go on for about a turn. Gives whether it has ended.
    pub fn watch(
        &mut self,
        turn: Duration,
        cores: &Cores,
        files: &mut Files,
        times: &mut Times,
    ) -> bool {
        // On the rival's own core, a thread that wakes this often is made to wait for milliseconds.
        cores.leave_timing_core();
        // By default a sleep may last 50 µs longer than was asked.
        let _ = rustix::thread::set_current_timer_slack(std::num::NonZero::new(1));
        let start = Instant::now();
        while start.elapsed() < turn {
            if self.groups[0]
                .ends_within(Duration::from_nanos(INTERVAL_NS / 2 + fastrand::u64(..INTERVAL_NS)))
            {
                return true;
            }
            self.groups.iter().for_each(|group| group.pause());
            std::thread::sleep(TIME_TO_STOP);
            self.look(files, times);
            self.groups.iter().for_each(|group| group.resume());
        }
        false
    }

    fn look(&mut self, files: &mut Files, times: &mut Times) {
        if self.stops_until_search == 0 {
            self.search();
        }
        let before = times.samples;
        for thread in self.threads.values_mut() {
            let Some(Sample { ns, stack_pointer, address }) = thread.sample() else { continue };
            let process = self
                .processes
                .entry(thread.process.clone())
                .or_insert_with(|| Process::new(&thread.process));
            let walk = Walk::new(&self.places, files, process, address, stack_pointer);
            *times.ns.entry(self.pair.place(self.side, walk)).or_default() += ns as f64;
            times.samples += 1;
        }
        self.stops_until_search =
            if times.samples == before { 0 } else { self.stops_until_search - 1 };
    }

    fn search(&mut self) {
        let mut known = std::mem::take(&mut self.threads);
        // The first process of a group is its stopwatch.
        let all: Vec<_> = self
            .groups
            .iter()
            .flat_map(|group| processes(group.id().as_raw_pid()).into_iter().skip(1))
            .collect();
        for process in &all {
            for folder in threads(process) {
                let thread = known.remove(&folder).or_else(|| Thread::open(process, &folder));
                self.threads.extend(thread.map(|thread| (folder, thread)));
            }
        }
        self.processes.retain(|process, _| all.contains(process));
        self.stops_until_search = STOPS_BETWEEN_SEARCHES;
    }
}

fn line(file: &File) -> Option<String> {
    let mut bytes = [0; 256];
    let length = file.read_at(&mut bytes, 0).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

impl Thread {
    fn open(process: &Path, folder: &Path) -> Option<Self> {
        let open = |name| File::open(folder.join(name)).ok();
        Some(Self {
            process: process.to_owned(),
            schedstat: open("schedstat")?,
            syscall: open("syscall")?,
            seen_ns: 0,
        })
    }

    /// Its time on a core since this was last asked.
    fn ran_ns(&mut self) -> Option<u64> {
        let all = line(&self.schedstat)?.split(' ').next()?.parse().ok()?;
        Some(u64::saturating_sub(all, std::mem::replace(&mut self.seen_ns, all)))
    }

    /// `None` if it was idle, or has ended.
    fn sample(&mut self) -> Option<Sample> {
        let mut ns = self.ran_ns().filter(|ns| *ns >= BUSY_NS)?;
        let start = Instant::now();
        let mut state = line(&self.syscall)?;
        while state.starts_with("running") && start.elapsed() < PATIENCE {
            std::thread::sleep(TIME_TO_STOP + start.elapsed() / 4);
            state = line(&self.syscall)?;
            ns += self.ran_ns()?;
        }
        let mut last = state
            .split_whitespace()
            .rev()
            .map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        Some(Sample {
            ns,
            address: last.next()?.filter(|address| *address > 0)?,
            stack_pointer: last.next()??,
        })
    }
}
