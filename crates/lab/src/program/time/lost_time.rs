//! Adds up the time that a run on several cores lost in its turns to other work on the host.

use crate::os::schedstat::ThreadTimes;
use crate::program::procfs::Thread;
use std::collections::HashMap;
use std::time::Instant;
use timing::cores::undisturbed_ns;

pub struct LostTime {
    cpus: usize,
    /// Each thread's times before the last turn.
    threads: HashMap<Thread, ThreadTimes>,
    turn_start: Option<Instant>,
    last_turn_ns: f64,
    total_ns: f64,
}

impl LostTime {
    pub fn new(cpus: usize) -> Self {
        Self { cpus, threads: HashMap::new(), turn_start: None, last_turn_ns: 0.0, total_ns: 0.0 }
    }

    /// Watches those of `threads` that are new, from the next turn on.
    pub fn watch(&mut self, threads: Vec<Thread>) {
        for thread in threads {
            if !self.threads.contains_key(&thread)
                && let Some(times) = ThreadTimes::read(&thread.folder)
            {
                self.threads.insert(thread, times);
            }
        }
    }

    /// A wait is known only once it is over, so a turn is judged when the next is about to begin.
    pub fn start_turn(&mut self) {
        let (mut laps, watched) = (Vec::new(), self.threads.len());
        self.threads.retain(|thread, before| {
            let Some(now) = ThreadTimes::read(&thread.folder) else { return false };
            let lap = now.since(std::mem::replace(before, now));
            laps.push([lap.running_ns as f64, lap.waiting_ns as f64]);
            true
        });
        // What a thread did in its last turn is not known.
        if laps.len() == watched {
            self.total_ns +=
                self.last_turn_ns - undisturbed_ns(self.last_turn_ns, &laps, self.cpus);
        }
        self.turn_start = Some(Instant::now());
    }

    pub fn end_turn(&mut self) {
        let length = self.turn_start.take().map(|start| start.elapsed());
        self.last_turn_ns = length.unwrap_or_default().as_nanos() as f64;
    }

    /// What remains of a run's time on the wall. Its cores could not have done its work in less.
    pub fn deducted(&self, wall_ns: f64, cpu_ns: f64) -> f64 {
        (wall_ns - self.total_ns).max(cpu_ns / self.cpus as f64).min(wall_ns)
    }
}
