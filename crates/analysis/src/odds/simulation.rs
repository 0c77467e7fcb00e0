//! Checks the formulas by guessing small random numbers until they are found.

use super::guesses::{Distribution, Secrets};
use crate::stats::{mean, variance};
use fastrand::Rng;
use model::jobs::odds::{Guessing, SimulatedCase, Simulation};

/// More than a byte, so that guessing by bytes differs from guessing the word.
const SECRETS: Secrets = Secrets { canary_bits: 9, address_bits: 2 };
const TRIALS: u32 = 1000;

fn guesses(parts: &[u32], is_renewed: bool, rng: &mut Rng) -> u32 {
    if is_renewed {
        // The secret is new for every guess, so always guessing 0 is as good as anything else.
        let mut guesses = 1;
        while !parts.iter().all(|&bits| rng.u32(..1 << bits) == 0) {
            guesses += 1;
        }
        return guesses;
    }
    // Guessing upwards from 0 finds the value N with guess N + 1.
    parts.iter().map(|&bits| rng.u32(..1 << bits) + 1).sum()
}

fn check(guessing: Guessing, renewed: bool, rng: &mut Rng) -> SimulatedCase {
    let parts = SECRETS.parts(guessing);
    let counts: Vec<f64> = (0..TRIALS).map(|_| guesses(&parts, renewed, rng).into()).collect();
    let exact_mean = Distribution::of(&parts, renewed).mean(1.0);
    let simulated_mean = mean(counts.iter().copied());
    let standard_error = (variance(&counts) / f64::from(TRIALS)).sqrt();
    let agrees = (simulated_mean - exact_mean).abs() <= 4.0 * standard_error;
    SimulatedCase { guessing, renewed, exact_mean, simulated_mean, standard_error, agrees }
}

pub fn simulate(seed: u64) -> Simulation {
    let mut rng = Rng::with_seed(seed);
    let mut checks = Vec::new();
    for guessing in Guessing::all() {
        checks.push(check(guessing, false, &mut rng));
        checks.push(check(guessing, true, &mut rng));
    }
    Simulation {
        seed,
        canary_bits: SECRETS.canary_bits,
        address_bits: SECRETS.address_bits,
        trials: TRIALS,
        checks,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn means_and_whole_distributions_agree_with_guessing() {
        assert!(simulate(1).checks.iter().all(|check| check.agrees));
        let mut rng = Rng::with_seed(2);
        for (parts, is_renewed) in
            [(&[3][..], false), (&[8, 1, 2], false), (&[2, 2, 3, 5], false), (&[3, 2], true)]
        {
            let counts: Vec<u32> =
                (0..20_000).map(|_| guesses(parts, is_renewed, &mut rng)).collect();
            let within = Distribution::of(parts, is_renewed).chance_within();
            for limit in (0..12).chain((12..300).step_by(9)) {
                let share =
                    counts.iter().filter(|&&count| count <= limit).count() as f64 / 20_000.0;
                assert!((share - within(limit.into())).abs() < 0.015, "{parts:?} within {limit}");
            }
        }
    }
}
