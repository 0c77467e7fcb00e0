//! Checks the formulas by guessing small random numbers until they are found.

use super::{Law, Secrets};
use fastrand::Rng;
use model::jobs::odds::{Guessing, SimulatedCase, Simulation};
use statrs::statistics::Statistics;

/// More than a byte, so that guessing by bytes differs from guessing the word.
const SECRETS: Secrets = Secrets { canary_bits: 9, address_bits: 2 };
const TRIALS: u32 = 1000;

fn guesses(parts: &[u32], is_renewed: bool, rng: &mut Rng) -> u32 {
    let mut draw = |bits: u32| rng.u32(..1 << bits);
    if is_renewed {
        // What a guess taught is void by the next, so any guess is as good as another.
        return (1..).find(|_| parts.iter().all(|&bits| draw(bits) == 0)).expect("it ends");
    }
    let tries = |secret: u32| 1 + (0..).take_while(|&guess| guess != secret).count() as u32;
    parts.iter().map(|&bits| tries(draw(bits))).sum()
}

pub fn simulate(seed: u64) -> Simulation {
    let mut rng = Rng::with_seed(seed);
    let check = |(guessing, renewed): (Guessing, bool)| {
        let parts = SECRETS.parts(guessing);
        let counts: Vec<f64> =
            (0..TRIALS).map(|_| guesses(&parts, renewed, &mut rng).into()).collect();
        let exact_mean = Law::of(&parts, renewed).mean(1.0);
        let simulated_mean = (&counts).mean();
        let standard_error = counts.std_dev() / f64::from(TRIALS).sqrt();
        let agrees = (simulated_mean - exact_mean).abs() <= 4.0 * standard_error;
        SimulatedCase { guessing, renewed, exact_mean, simulated_mean, standard_error, agrees }
    };
    let checks = Guessing::all()
        .flat_map(|guessing| [(guessing, false), (guessing, true)])
        .map(check)
        .collect();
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
            let within = Law::of(parts, is_renewed).chance_within();
            for limit in (0..12).chain((12..300).step_by(9)) {
                let share =
                    counts.iter().filter(|&&count| count <= limit).count() as f64 / 20_000.0;
                assert!((share - within(limit.into())).abs() < 0.015, "{parts:?} within {limit}");
            }
        }
    }
}
