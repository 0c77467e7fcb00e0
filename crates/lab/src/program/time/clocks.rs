//! Checks that the host's clocks can give the figure that a benchmark asks for.

use crate::os::{cpu_clock, quota};
use crate::program::time::observed::{Observed, Untimed};
use model::subject::program::{Benchmark, Metric};
use model::sweep::habits::Habits;
use model::sweep::runs::{Failure, Figure};
use model::sweep::timing::Choice;
use model::sweep::variant::Status;

/// A run of fewer ticks is rounded by over a percent.
const FEWEST_TICKS: f64 = 100.0;

/// Why a figure that the kernel counts for each process cannot be had, if it cannot.
pub fn refusal(benchmark: &Benchmark, rivals: &[&Untimed], habits: &Habits) -> Option<Failure> {
    let metric = benchmark.metric;
    if benchmark.read.is_some() || !matches!(metric, Metric::Cpu | Metric::Memory) {
        return None;
    }
    let why = if loses_processes(rivals, habits) {
        format!("nobody waits for some of its processes, so their {metric} cannot be counted")
    } else if metric == Metric::Cpu && !are_long_enough(rivals) {
        format!("this system's CPU clock ticks only every {:?}", *cpu_clock::TICK)
    } else {
        return None;
    };
    Some(Failure::new(Status::Unsupported, format!("{why}; use metric = \"time\"")))
}

/// Whether timed runs would miss the CPU time of some processes.
pub fn loses_processes(rivals: &[&Untimed], habits: &Habits) -> bool {
    !habits.is_traced && rivals.iter().any(|rival| rival.runs[0].ran.has_unwaited_work())
}

fn are_long_enough(rivals: &[&Untimed]) -> bool {
    let shortest_ns = FEWEST_TICKS * cpu_clock::TICK.as_nanos() as f64;
    rivals.iter().all(|rival| rival.least(|run| run.ran.usage.cpu_ns) >= shortest_ns)
}

/// A quota's pauses are in a run's time on the wall. So work that only computes is compared by its
/// CPU time. Returns a note for the reader.
pub fn allow_for_quota(
    benchmark: &Benchmark,
    rivals: &[&Untimed],
    choice: &Choice,
    figures: &mut [Figure],
) -> Option<String> {
    let cpus = choice.habits.cpus.unwrap_or(1);
    let cores = quota::cores().filter(|&cores| cores <= cpus as f64)?;
    if benchmark.metric != Metric::Time {
        return None;
    }
    let only_computes = benchmark.read.is_none()
        && !choice.habits.is_timed_by_wall
        && rivals.iter().all(|rival| rival.least(Observed::waiting_share) == 0.0)
        && !loses_processes(rivals, &choice.habits)
        && are_long_enough(rivals);
    let effect = if only_computes {
        figures[0].quantity = Metric::Cpu.into();
        "so its CPU time was compared"
    } else {
        "and its figures include those pauses; raise the quota"
    };
    Some(format!("A CPU quota of {cores} cores stops `{}` now and then, {effect}.", benchmark.name))
}
