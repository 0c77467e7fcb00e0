//! Finds how many cores one run needs, and how many passes fit side by side.

use crate::eligibility::Machine;
use crate::tuning::{MEMORY_SHARE, SLIGHT_SHARE};
use model::sweep::runs::Usage;

/// Looks at a run are a millisecond apart, so one unlucky look proves nothing.
pub const LEAST_SEEN_NS: f64 = 1.5e6;

/// The fewest cores that would slow a run only slightly. The `n`th of `busy_ns` is the time in which
/// `n` of its threads could run, which does not depend on what else the host is doing.
pub fn needed(busy_ns: &[f64], usage: Usage) -> usize {
    let tolerated_ns = (SLIGHT_SHARE * busy_ns.iter().sum::<f64>()).max(LEAST_SEEN_NS);
    let by_looks = (1..).find(|&cores| lost_ns(busy_ns, cores) <= tolerated_ns).unwrap_or(1);
    // A run may be too short to look at.
    let by_clocks = usage.cpu_ns / usage.wall_ns.max(1.0) * (1.0 - 2.0 * SLIGHT_SHARE);
    by_looks.max(by_clocks.ceil() as usize)
}

/// How much longer a run takes on so many cores than on any number.
fn lost_ns(busy_ns: &[f64], cores: usize) -> f64 {
    let crowded = busy_ns.iter().enumerate().skip(cores);
    crowded.map(|(threads, ns)| ns * (threads as f64 / cores as f64 - 1.0)).sum()
}

/// Whether a run leaves so many cores only slightly idle. `busy_ns` is as for [`needed`].
pub fn fills(busy_ns: &[f64], cores: usize) -> bool {
    let shares = busy_ns.iter().enumerate().take(cores);
    let idle_ns: f64 = shares.map(|(threads, ns)| ns * (1.0 - threads as f64 / cores as f64)).sum();
    idle_ns < 2.0 * SLIGHT_SHARE * busy_ns.iter().sum::<f64>()
}

/// What a turn's work would have taken, had no other work been on its cores. That is its CPU time,
/// divided by the cores that its threads asked for. `threads` has how long each ran, and waited for a core.
///
/// Where threads often wake each other, waits say little of what they ask for. So this is only for
/// runs that [fill](fills) their cores.
pub fn undisturbed_ns(turn_ns: f64, threads: &[[f64; 2]], cores: usize) -> f64 {
    let cpu_ns: f64 = threads.iter().map(|[running_ns, _]| running_ns).sum();
    let asked: f64 =
        threads.iter().map(|[running, waiting]| ((running + waiting) / turn_ns).min(1.0)).sum();
    if asked > 1.0 { turn_ns.min(cpu_ns / asked.min(cores as f64)) } else { turn_ns }
}

/// How many passes the quota and the memory allow at once, if each takes `cpus` cores and `bytes`.
pub fn affordable(machine: Machine, cpus: usize, bytes: f64) -> usize {
    let by_quota = machine.quota_cores.map_or(f64::INFINITY, |cores| cores / cpus as f64);
    let by_memory =
        machine.free_memory.map_or(f64::INFINITY, |free| MEMORY_SHARE * free.0 as f64 / bytes);
    (by_quota.min(by_memory) as usize).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::units::Bytes;

    fn needs(busy_ms: &[f64]) -> usize {
        needed(&busy_ms.iter().map(|ms| ms * 1e6).collect::<Vec<_>>(), Usage::default())
    }

    #[test]
    fn a_run_gets_the_cores_that_it_keeps_busy_and_none_for_a_moment() {
        assert_eq!(needs(&[0.0, 10.0, 90.0]), 2);
        assert_eq!(needs(&[0.0, 98.0, 2.0]), 1);
        assert_eq!(needs(&[0.0, 1.0, 1.0]), 1);
        // Half of it is serial, and the rest has eight threads.
        assert_eq!(needs(&[0.0, 50.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 50.0]), 8);
    }

    #[test]
    fn a_run_that_is_too_short_to_look_at_is_judged_by_its_clocks() {
        let cores = [0.99e6, 1.7e6]
            .map(|cpu_ns| needed(&[], Usage { cpu_ns, wall_ns: 1e6, ..Usage::default() }));
        assert_eq!(cores, [1, 2]);
    }

    #[test]
    fn a_run_with_a_long_serial_part_does_not_fill_its_cores() {
        assert!(fills(&[0.0, 10.0, 60.0, 30.0], 2));
        assert!(!fills(&[0.0, 30.0, 70.0], 2) && !fills(&[0.0, 10.0, 90.0], 3) && !fills(&[], 2));
    }

    #[test]
    fn a_turn_counts_in_full_but_for_what_others_took_from_it() {
        let counted = |threads: &[[f64; 2]]| undisturbed_ns(4.0, threads, 2);
        // It is serial, has a slower and a faster thread, or has more threads than cores.
        for undisturbed in [&[[4.0, 0.0], [0.0; 2]][..], &[[4.0, 0.0], [1.0, 0.0]], &[[2.0; 2]; 4]]
        {
            assert_eq!(counted(undisturbed), 4.0);
        }
        // One core was taken for all of the turn, or for half of it.
        assert_eq!(counted(&[[4.0, 0.0], [0.0, 7.0]]), 2.0);
        assert_eq!(counted(&[[4.0, 0.0], [2.0, 2.0]]), 3.0);
    }

    #[test]
    fn passes_stay_within_the_quota_and_half_of_the_memory() {
        let quota = Machine { quota_cores: Some(6.5), ..Machine::default() };
        assert_eq!([1, 2, 8].map(|cpus| affordable(quota, cpus, 1e9)), [6, 3, 1]);
        let memory = Machine { free_memory: Some(Bytes(10_000_000_000)), ..quota };
        assert_eq!([1e6, 2e9, 2e10].map(|bytes| affordable(memory, 1, bytes)), [6, 2, 1]);
    }
}
