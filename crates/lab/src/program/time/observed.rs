//! What the untimed runs of one benchmark under one build have shown.

use crate::program::build::verify::Verified;
use crate::program::time::behaviour::Behaviour;
use crate::program::time::judge::Ran;
use model::subject::program::Benchmark;
use std::collections::BTreeSet;
use timing::cores::LEAST_SEEN_NS;

#[derive(Clone)]
pub struct Observed {
    pub ran: Ran,
    pub behaviour: Behaviour,
    /// With its preparation and its server.
    pub seconds: f64,
    /// Whether it has a server that had loaded nothing of the build, so that no profile changes it.
    pub has_foreign_server: bool,
}

impl Observed {
    /// The share of its time in which it slept, or waited for I/O.
    pub fn waiting_share(&self) -> f64 {
        let usage = self.ran.usage;
        let working_ns = usage.cpu_ns / self.cores_needed() as f64;
        let waiting = self.behaviour.waiting_ns().min(usage.wall_ns - working_ns);
        if waiting < LEAST_SEEN_NS { 0.0 } else { waiting / (waiting + working_ns) }
    }

    pub fn cores_needed(&self) -> usize {
        timing::cores::needed(&self.behaviour.busy_ns, self.ran.usage)
    }

    /// Its time on the wall, less any wait for a busy core.
    pub fn own_ns(&self) -> f64 {
        self.ran.usage.wall_ns.min(self.ran.usage.cpu_ns + self.behaviour.waiting_ns())
    }
}

/// A tracer holds processes up, so the first run counts only if it is the only one.
pub fn cores_needed(runs: &[Observed]) -> usize {
    runs[1..].iter().map(Observed::cores_needed).min().unwrap_or(runs[0].cores_needed())
}

#[derive(Clone)]
pub struct Untimed {
    /// The first was traced, if it could be. The files in `written` are only those outside its own folders.
    pub runs: Vec<Observed>,
    pub verified: Verified,
    /// Beside a revision, a hash of the other files of its copy that it opens, if those are known.
    pub inputs: Option<String>,
    pub is_movable: bool,
    /// What linking takes, in the way that its layouts will need.
    pub link_seconds: f64,
    /// The cores that it should get.
    pub cpus: usize,
    /// Whether its client works for a set time, so that a slower server is asked to do less.
    pub has_set_time: bool,
    /// For a long run: what a reader must know of its time outside the rebuilt code.
    pub outside: Option<String>,
}

impl Untimed {
    pub fn last(&self) -> &Observed {
        self.runs.last().expect("it ran")
    }

    /// Whether it is so long that it ran only once.
    pub fn is_long(&self) -> bool {
        self.runs.len() == 1
    }

    /// How its processes ended, where that was not well.
    pub fn ends(&self) -> BTreeSet<String> {
        self.runs.iter().flat_map(|run| run.ran.unusual_ends.clone()).collect()
    }

    /// Whether every later run must print what these did.
    pub fn is_checked(&self, benchmark: &Benchmark) -> bool {
        benchmark.check_output && !(benchmark.output_may_vary && varies(&self.runs))
    }

    /// Noise and cold caches only ever add, so the least of the runs tells most.
    pub fn least(&self, part: impl Fn(&Observed) -> f64) -> f64 {
        self.runs.iter().map(part).fold(f64::INFINITY, f64::min)
    }
}

pub fn varies(runs: &[Observed]) -> bool {
    runs.iter().any(|run| run.ran.prints_times || run.ran.output != runs[0].ran.output)
}
