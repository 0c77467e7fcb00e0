//! Finds how many timings of generated functions can run side by side without changing each other.
//!
//! A program needs no such trial, as its rounds alone check the others all along.

use crate::ratio::Ratio;
use crate::tuning::SLIGHT_SHARE;
use analysis::stats::{Uncertainty, median};

/// The times of the same work, alone and beside neighbours.
pub struct Trial {
    pub alone: Times,
    pub crowded: Times,
}

pub struct Times {
    /// The baseline's time at each point.
    pub points: Vec<f64>,
    /// Each rival's typical time, a baseline's first.
    pub rivals: Vec<f64>,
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

/// Whether neighbours clearly slow the baseline at some point, or change what some rival costs.
/// Without a trial that succeeded, nothing shows that they are harmless.
fn shows_a_change(trials: &[Trial], margin_pct: f64) -> bool {
    let Some(first) = trials.first() else { return true };
    let rivals = first.alone.rivals.len();
    (0..first.alone.points.len()).any(|point| {
        let slowings =
            trials.iter().map(|trial| trial.crowded.points[point] / trial.alone.points[point]);
        median(slowings).is_some_and(|slowing| slowing > 1.0 + SLIGHT_SHARE)
    }) || (1..rivals).any(|rival| {
        let costs = trials.iter().map(|Trial { alone, crowded }| {
            (crowded.rivals[rival] / crowded.rivals[0], alone.rivals[rival] / alone.rivals[0])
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

    /// On 64 cores, where more than eight jobs multiply one point's time and a rival's cost by these factors.
    fn jobs_for(factors: [f64; 2], seed: u64) -> usize {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut noisy = move |ns: f64| ns * (0.99 + 0.02 * rng.f64());
        let Ok(jobs) = harmless_jobs::<Infallible>(64, 0.5, |jobs| {
            let [baseline, rival] = if jobs > 8 { factors } else { [1.0; 2] };
            let trials = (0..8).map(|_| Trial {
                alone: Times {
                    points: vec![noisy(1.0), noisy(9.0)],
                    rivals: vec![noisy(10.0), noisy(11.0)],
                },
                crowded: Times {
                    points: vec![noisy(1.0), noisy(9.0 * baseline)],
                    rivals: vec![noisy(10.0), noisy(11.0 * rival)],
                },
            });
            Ok(trials.collect())
        });
        jobs
    }

    #[test]
    fn all_cores_are_used_unless_they_change_a_time_or_a_cost() {
        for (factors, jobs) in [([1.0, 1.0], 64), ([1.3, 1.0], 8), ([1.0, 1.04], 8)] {
            let right = (0..100).filter(|&seed| jobs_for(factors, seed) == jobs).count();
            assert!(right >= 93, "{factors:?}: {right}");
        }
        assert_eq!(harmless_jobs::<Infallible>(64, 0.5, |_| Ok(Vec::new())), Ok(1));
    }
}
