//! Tries how many timings of generated functions can run side by side, and shares work out among them.

use crate::os::cores::{self, Cores, WorkQueue};
use crate::{Doing, Result};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use timing::neighbours::{Times, Trial, harmless_jobs};

/// So many times, the same work is timed alone and beside neighbours.
pub const TRIALS: usize = 6;

/// The cores of at most `most` jobs, or of fewer if so many would change each other's times.
/// `time` measures on some cores, and gives `None` if a run failed.
pub fn harmless(
    machine: &Cores,
    most: usize,
    margin_pct: f64,
    time: impl Fn(&Cores) -> Result<Option<Times>> + Sync,
) -> Result<Vec<Cores>> {
    let most = machine.divide(most.min(machine.usable()), 1).len();
    let jobs = harmless_jobs(most, margin_pct, |jobs| {
        let shares = machine.divide(jobs, 1);
        let mut trials = Vec::new();
        for _ in 0..TRIALS {
            let alone = pinned(&shares[0], || time(&shares[0]))?;
            let Some((alone, crowded)) = alone.zip(beside_neighbours(&shares, &time)?) else {
                return Ok(Vec::new());
            };
            trials.push(Trial { alone, crowded });
        }
        Result::Ok(trials)
    })?;
    Ok(machine.divide(jobs, 1))
}

fn pinned<R>(cores: &Cores, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let _pin = cores.pin_for_timing().doing("pin the timing thread")?;
    work()
}

/// What the first job measures while all the others do the same, again and again.
fn beside_neighbours<R: Send>(
    shares: &[Cores],
    time: &(impl Fn(&Cores) -> Result<Option<R>> + Sync),
) -> Result<Option<R>> {
    let (begun, is_over) = (AtomicUsize::new(1), AtomicBool::new(false));
    let all = cores::side_by_side(
        shares,
        |cores| {
            while begun.load(Ordering::Relaxed) < shares.len() {
                std::thread::yield_now();
            }
            let times = pinned(cores, || time(cores));
            is_over.store(true, Ordering::Relaxed);
            times
        },
        |cores| {
            begun.fetch_add(1, Ordering::Relaxed);
            while !is_over.load(Ordering::Relaxed) {
                pinned(cores, || time(cores))?;
            }
            Ok(None)
        },
    );
    Ok(all.into_iter().collect::<Result<Vec<_>>>()?.swap_remove(0))
}

/// Does each item on the timing core of whichever job is free, and keeps their order.
pub fn map<'a, T: Sync, R: Send>(
    jobs: &[Cores],
    items: &'a [T],
    work: impl Fn(&Cores, &'a T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let queue = WorkQueue::new(items);
    cores::side_by_side(
        jobs.iter().take(items.len()),
        |cores| work_off(&queue, cores, &work),
        |cores| work_off(&queue, cores, &work),
    );
    queue.finish().into_iter().collect()
}

fn work_off<'a, T, R>(
    queue: &WorkQueue<'a, T, Result<R>>,
    cores: &Cores,
    work: &impl Fn(&Cores, &'a T) -> Result<R>,
) {
    while queue.step(|item| pinned(cores, || work(cores, item))) {}
}
