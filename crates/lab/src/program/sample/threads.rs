//! Stops a running benchmark at random moments, and finds where each thread that ran since stood.

use crate::os::cores::Cores;
use crate::os::schedstat::Schedstat;
use crate::program::procfs::{Position, PositionReader, TIME_TO_STOP, Thread};
use crate::program::sample::pair::Pair;
use crate::program::sample::places::{Files, Places, Process};
use crate::program::sample::stack::Walk;
use crate::program::shell::Running;

use crate::program::time::run::Started;
use model::jobs::attribution::Times;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The mean time between two stops. Each interval is random, so that no loop of the program keeps step with them.
const INTERVAL_NS: u64 = 160_000;
/// A thread that waits still runs for some microseconds, to be stopped and resumed.
const BUSY_NS: u64 = INTERVAL_NS / 4;
/// New threads are looked for after this many stops, and whenever the known ones were idle.
const STOPS_BETWEEN_SEARCHES: u32 = 32;

/// Watches one run.
pub struct Watcher<'a> {
    /// The server if there is one, and then the command.
    groups: Vec<&'a Running>,
    pair: &'a Pair,
    side: usize,
    places: Places<'a>,
    threads: HashMap<Thread, Probe>,
    /// By their folders in `/proc`.
    processes: HashMap<PathBuf, Process>,
    stops_until_search: u32,
}

/// The open files through which one thread is sampled.
struct Probe {
    clock: Schedstat,
    position: PositionReader,
}

impl<'a> Watcher<'a> {
    pub fn new(run: &'a Started<'_>, pair: &'a Pair, side: usize, places: Places<'a>) -> Self {
        let groups = run.groups().collect();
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
        watcher.find_threads();
        for probe in watcher.threads.values_mut() {
            probe.clock.lap();
        }
        watcher
    }

    /// Lets the run go on for about a turn. Returns whether it has ended.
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
            let interval = Duration::from_nanos(INTERVAL_NS / 2 + fastrand::u64(..INTERVAL_NS));
            if self.groups[self.groups.len() - 1].ends_within(interval) {
                return true;
            }
            for group in &self.groups {
                group.pause();
            }
            std::thread::sleep(TIME_TO_STOP);
            self.sample_threads(files, times);
            for group in &self.groups {
                group.resume();
            }
        }
        false
    }

    fn sample_threads(&mut self, files: &mut Files, times: &mut Times) {
        if self.stops_until_search == 0 {
            self.find_threads();
        }
        let before = times.samples;
        for (thread, probe) in &mut self.threads {
            let Some((ns, position)) = probe.sample() else { continue };
            let process = self
                .processes
                .entry(thread.process.clone())
                .or_insert_with(|| Process::new(&thread.process));
            let walk = Walk::new(&self.places, files, process, &position);
            *times.ns.entry(self.pair.place(self.side, walk)).or_default() += ns as f64;
            times.samples += 1;
        }
        self.stops_until_search =
            if times.samples == before { 0 } else { self.stops_until_search - 1 };
    }

    fn find_threads(&mut self) {
        let mut known = std::mem::take(&mut self.threads);
        for group in &self.groups {
            for thread in Thread::all_below(group.id().as_raw_pid()) {
                if let Some(probe) = known.remove(&thread).or_else(|| Probe::open(&thread)) {
                    self.threads.insert(thread, probe);
                }
            }
        }
        self.processes
            .retain(|folder, _| self.threads.keys().any(|thread| thread.process == *folder));
        self.stops_until_search = STOPS_BETWEEN_SEARCHES;
    }
}

impl Probe {
    fn open(thread: &Thread) -> Option<Self> {
        Some(Self { clock: Schedstat::open(&thread.folder)?, position: thread.open_position()? })
    }

    /// The nanoseconds that the thread ran since its last sample, and where it stopped. `None` if it
    /// was idle, or has ended.
    fn sample(&mut self) -> Option<(u64, Position)> {
        let ns = self.clock.lap().filter(|lap| lap.running_ns >= BUSY_NS)?.running_ns;
        let position = self.position.when_stopped()?;
        // It may have gone on running until its system call ended.
        Some((ns + self.clock.lap()?.running_ns, position))
    }
}
