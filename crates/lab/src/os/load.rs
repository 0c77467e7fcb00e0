//! Notices other work on the host while a chunk is timed.

use crate::os::cores::{self, Cores};
use crate::os::schedstat::{Schedstat, ThreadTimes};
use crate::os::{clock, stat};
use model::sweep::variant::Conditions;
use std::hint::black_box;
use std::time::Instant;

const TICKS_A_SECOND: f64 = 100.0;

/// The seconds that a process, and the children that it has waited for, have spent on a core.
pub fn family_seconds(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    cpu_seconds(process) + childrens_seconds(&stat)
}

fn childrens_seconds(stat: &str) -> f64 {
    seconds_in(stat, 16..18)
}

/// The same as [`family_seconds`] for all threads of this process, to a hundredth of a second.
fn own_family_seconds() -> f64 {
    seconds_in(&std::fs::read_to_string("/proc/self/stat").unwrap_or_default(), 14..18)
}

/// The sum of some fields of `/proc/PID/stat`.
fn seconds_in(line: &str, fields: std::ops::Range<usize>) -> f64 {
    let wanted = stat::fields_from(line, fields.start).take(fields.len());
    wanted.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_A_SECOND
}

/// How long this thread has waited for a core that another was using.
pub struct Delay(Option<Schedstat>);

impl Delay {
    pub fn start() -> Self {
        let mut delay = Self(Schedstat::open("/proc/thread-self"));
        delay.since_last();
        delay
    }

    /// In seconds. Zero where the kernel does not tell.
    pub fn since_last(&mut self) -> f64 {
        self.0.as_mut().and_then(Schedstat::lap).unwrap_or_default().waiting_ns as f64 / 1e9
    }
}

/// The seconds that a process or thread has spent on a core.
fn cpu_seconds(process: impl std::fmt::Display) -> f64 {
    let times = ThreadTimes::read(format!("/proc/{process}"));
    times.map_or(f64::NAN, |times| times.running_ns as f64 / 1e9)
}

/// The state of the host's counters when a stretch of timing began.
pub struct Watch {
    timing_core: usize,
    start: Instant,
    /// The CPU time of this thread.
    thread: f64,
    /// The CPU time of all coalmine's threads, and of its children.
    family: f64,
    ticks: Ticks,
}

/// Sums over the stretches of timing in a chunk, in seconds.
#[derive(Default)]
pub struct Load {
    wall: f64,
    /// What other processes took of the timing core.
    taken: f64,
    /// What they took of the other cores.
    elsewhere: f64,
    pub reference_ns: Vec<f32>,
}

#[derive(Default)]
struct Ticks {
    idle_here: f64,
    busy_here: f64,
    busy_elsewhere: f64,
}

impl Watch {
    pub fn start(cores: &Cores) -> Self {
        let timing_core = cores.timing_core();
        let thread = cpu_seconds("thread-self");
        let family = own_family_seconds();
        Self { timing_core, ticks: ticks(timing_core), thread, family, start: clock::now() }
    }

    /// For work that waits, or uses several cores, so that its time does not show what others took.
    pub fn stop_for_all_cores(self, load: &mut Load) {
        let now = ticks(self.timing_core);
        let here = now.busy_here - self.ticks.busy_here;
        let elsewhere = now.busy_elsewhere - self.ticks.busy_elsewhere;
        let others = (here + elsewhere - (own_family_seconds() - self.family)).max(0.0);
        // Which core others ran on is not known, so they are taken to have spread evenly.
        let on_one_core = others / cores::count() as f64;
        load.wall += clock::seconds_since(self.start);
        load.taken += on_one_core;
        load.elsewhere += others - on_one_core;
    }

    /// For work on so many timing cores.
    pub fn stop_for_jobs(self, jobs: usize, runners: f64, load: &mut Load) {
        if jobs > 1 { self.stop_for_all_cores(load) } else { self.stop(runners, load) }
    }

    /// `runners` is the time that the measured processes spent on the core.
    pub fn stop(self, runners: f64, load: &mut Load) {
        let wall = clock::seconds_since(self.start);
        let now = ticks(self.timing_core);
        let ours = runners + cpu_seconds("thread-self") - self.thread;
        let taken = wall - ours - (now.idle_here - self.ticks.idle_here);
        load.wall += wall;
        // Without scheduler statistics nothing is known, and nothing is claimed.
        load.taken += if taken.is_finite() { taken } else { 0.0 };
        load.elsewhere += now.busy_elsewhere - self.ticks.busy_elsewhere;
    }
}

impl Load {
    /// Some seconds as a fraction of the time spent timing.
    fn share(&self, seconds: f64) -> f64 {
        if self.wall > 0.0 { (seconds / self.wall).max(0.0) } else { 0.0 }
    }
}

impl From<Load> for Conditions {
    fn from(load: Load) -> Self {
        Self {
            timing_seconds: load.wall,
            linking_seconds: 0.0,
            contended: load.share(load.taken),
            other_load: load.share(load.elsewhere),
            reference_ns: load.reference_ns,
        }
    }
}

fn ticks(timing_core: usize) -> Ticks {
    let mut ticks = Ticks::default();
    for line in std::fs::read_to_string("/proc/stat").unwrap_or_default().lines() {
        let mut words = line.split_whitespace();
        let Some(Ok(core)) =
            words.next().and_then(|name| name.strip_prefix("cpu")).map(str::parse::<usize>)
        else {
            continue;
        };
        let seconds: Vec<f64> =
            words.filter_map(|word| word.parse::<f64>().ok()).map(|t| t / TICKS_A_SECOND).collect();
        let [user, nice, system, idle, waiting, ..] = seconds[..] else { continue };
        if core == timing_core {
            ticks.idle_here = idle + waiting;
            ticks.busy_here = user + nice + system;
        } else {
            ticks.busy_elsewhere += user + nice + system;
        }
    }
    ticks
}

/// Times a fixed chain of dependent divisions, which follows the core's clock and little else.
pub fn reference_ns() -> f64 {
    let mut value = black_box(1.0_f64);
    let divisor = black_box(1.000_001_f64);
    let start = Instant::now();
    for _ in 0..1000 {
        value /= divisor;
    }
    black_box(value);
    start.elapsed().as_nanos() as f64
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_time_of_forked_children_is_the_subjects_own() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194304 90 800 0 0 11 12 100 50 20 0 1 0 4242";
        assert_eq!(super::childrens_seconds(stat), 1.5);
    }
}
