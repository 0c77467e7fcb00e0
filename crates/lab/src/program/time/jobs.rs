//! Finds how many passes of a benchmark can run side by side.

use crate::os::disk;
use crate::program::build::copy::BuiltCopy;
use crate::program::session::Session;
use model::subject::program::Benchmark;
use model::sweep::habits::Habits;
use model::sweep::schedule::Schedule;
use timing::eligibility::{Machine, Observation};

/// Each job needs a copy of every build. So many bytes are copied in a tenth of a second.
const BYTES_FOR_EACH_SECOND: f64 = 50e6;

/// There is an observation and a copy for each build that is timed.
pub fn fitting(
    session: &Session<'_>,
    benchmark: &Benchmark,
    habits: &Habits,
    machine: Machine,
    rivals: &[Observation],
    copies: &[&BuiltCopy],
) -> usize {
    let shares_something = rivals.iter().any(|rival| !rival.written.is_empty())
        || benchmark.server.as_ref().is_some_and(|server| server.port.is_some())
        || session.program.is_versus() && benchmark.prepare.is_some();
    if shares_something {
        return 1;
    }
    let spec = &session.task.sweep.spec;
    let cpus = habits.cpus.unwrap_or(1);
    let memory = rivals.iter().map(|rival| rival.peak_bytes).sum();
    let built = copies.iter().filter(|copy| !copy.is_user_folder());
    let bytes = built.map(|copy| copy.bytes()).sum::<u64>() as f64;
    let room = disk::free_in_cache().map_or(f64::INFINITY, |free| free as f64 / 2.0);
    let in_time = BYTES_FOR_EACH_SECOND * Schedule::budget(spec, copies.len());
    let copied = if spec.jobs.is_some() { room } else { room.min(in_time) };
    let jobs = timing::schedule::most_jobs(spec)
        .min(timing::cores::affordable(machine, cpus, memory))
        .min((1.0 + copied / bytes) as usize);
    session.shell.lease.cores.divide(jobs, cpus).len()
}
