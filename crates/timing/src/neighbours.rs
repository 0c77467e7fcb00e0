//! Finds how many timings of generated functions can run side by side without changing each other.
//!
//! A program needs no such trial, as its rounds alone check the others all along.

use crate::ratio::Ratio;
use crate::tuning::SLIGHT_SHARE;
use analysis::stats::{Uncertainty, median};

/// The times of the same work, alone and beside neighbours. Each list has one time for each rival,
/// and starts with a baseline's.
pub struct Trial {
    pub alone: Vec<f64>,
    pub crowded: Vec<f64>,
}

/// Halves `jobs` until the trials that `try_out` makes with so many show no change.
pub fn harmless_jobs<E>(
    mut jobs: usize,
    margin_pct: f64,
    mut try_out: impl FnMut(usize) -> Result<Vec<Trial>, E>,
) -> Result<usize, E> {
    while jobs > 1 && shows_a_change(&try_out(jobs)?, margin_pct) {
        jobs /= 2;
    }
    Ok(jobs)
}

/// Whether neighbours clearly slow the baseline, or change what some rival costs.
fn shows_a_change(trials: &[Trial], margin_pct: f64) -> bool {
    let slowing = median(trials.iter().map(|trial| trial.crowded[0] / trial.alone[0]));
    let rivals = trials.first().map_or(0, |trial| trial.alone.len());
    slowing.is_some_and(|slowing| slowing > 1.0 + SLIGHT_SHARE)
        || (1..rivals).any(|rival| {
            let costs = trials.iter().map(|Trial { alone, crowded }| {
                (crowded[rival] / crowded[0], alone[rival] / alone[0])
            });
            let change: Ratio = costs.collect();
            let gap = change.value.ln();
            let is_clear = |error: Uncertainty| !error.around_one_of(gap, rivals).holds(0.0);
            gap.abs() > margin_pct / 100.0 && change.uncertainty().is_some_and(is_clear)
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::convert::Infallible;

    /// On 64 cores, where more than eight jobs multiply the baseline's and a rival's time by these factors.
    fn jobs_for(factors: [f64; 2], seed: u64) -> usize {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut noisy = move |ns: f64| ns * (0.99 + 0.02 * rng.f64());
        let Ok(jobs) = harmless_jobs::<Infallible>(64, 0.5, |jobs| {
            let [baseline, rival] = if jobs > 8 { factors } else { [1.0; 2] };
            let trials = (0..8).map(|_| Trial {
                alone: vec![noisy(10.0), noisy(11.0)],
                crowded: vec![noisy(10.0 * baseline), noisy(11.0 * rival)],
            });
            Ok(trials.collect())
        });
        jobs
    }

    #[test]
    fn all_cores_are_used_unless_they_change_a_time_or_a_cost() {
        for (factors, jobs) in [([1.0, 1.0], 64), ([1.3, 1.3], 8), ([1.0, 1.04], 8)] {
            let right = (0..100).filter(|&seed| jobs_for(factors, seed) == jobs).count();
            assert!(right >= 93, "{factors:?}: {right}");
        }
    }
}
