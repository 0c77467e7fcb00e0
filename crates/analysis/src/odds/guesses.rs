//! Calculates the distribution of the number of guesses.

use model::jobs::odds::{Case, Guesses, Guessing, Quantile};

const CHANCES_PCT: [f64; 15] =
    [1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0, 90.0, 95.0, 98.0, 99.0];

#[derive(Clone, Copy, Debug)]
pub struct Secrets {
    pub canary_bits: u32,
    pub address_bits: u32,
}

impl Secrets {
    /// The bits of each part that can be guessed separately, in the order in which they are guessed.
    pub(super) fn parts(self, guessing: Guessing) -> Vec<u32> {
        let bytes = (0..self.canary_bits).step_by(8).map(|known| (self.canary_bits - known).min(8));
        let mut parts: Vec<u32> = match guessing {
            Guessing::Byte => bytes.collect(),
            Guessing::Word => vec![self.canary_bits],
            Guessing::ByteThenAddress => bytes.chain([self.address_bits]).collect(),
            Guessing::WordThenAddress => vec![self.canary_bits, self.address_bits],
            Guessing::Address => vec![self.address_bits],
        };
        parts.retain(|&bits| bits > 0);
        parts
    }
}

/// The distribution of the number of guesses.
pub(super) enum Distribution {
    /// The parts have these numbers of values. They are found one by one, and no value is tried twice.
    Inherited(Vec<f64>),
    /// Every guess has one chance in this many, because all parts must be right at once.
    Renewed(f64),
}

impl Distribution {
    pub fn of(parts: &[u32], is_renewed: bool) -> Self {
        let values = parts.iter().map(|&bits| f64::from(bits).exp2());
        if is_renewed && !parts.is_empty() {
            Self::Renewed(values.product())
        } else {
            Self::Inherited(values.collect())
        }
    }

    /// The successful guess at each inherited part counts as `last` guesses.
    pub fn mean(&self, last: f64) -> f64 {
        match self {
            Self::Inherited(parts) => {
                parts.iter().fold(0.0, |sum, values| sum + (values - 1.0) / 2.0 + last)
            }
            Self::Renewed(values) => *values,
        }
    }

    /// A function that gives the chance that a number of guesses is enough.
    pub fn chance_within(&self) -> Box<dyn Fn(f64) -> f64> {
        let mut parts = match *self {
            Self::Renewed(values) => {
                return Box::new(move |guesses| -(guesses * (-1.0 / values).ln_1p()).exp_m1());
            }
            Self::Inherited(ref parts) => parts.clone(),
        };
        // Only the two largest parts can be too large to go through value by value.
        parts.sort_by(f64::total_cmp);
        let count = parts.len() as f64;
        let large = parts.pop().unwrap_or(1.0);
        let second = parts.pop().unwrap_or(1.0);
        let chances = chances_of_misses(&parts);
        Box::new(move |guesses| {
            let mut sum = 0.0;
            for (misses, chance) in chances.iter().enumerate() {
                let pairs = pairs_within(guesses - count - misses as f64, second, large);
                sum += chance * (pairs / (second * large));
            }
            sum
        })
    }

    fn quantiles(&self) -> Vec<Quantile> {
        let within = self.chance_within();
        let mut quantiles = Vec::new();
        for chance_pct in CHANCES_PCT {
            let mut too_few = -1.0_f64;
            let mut enough = (10.0 * self.mean(1.0)).ceil();
            for _ in 0..64 {
                let middle = ((too_few + enough) / 2.0).ceil();
                if within(middle) >= chance_pct / 100.0 - 1e-12 {
                    enough = middle;
                } else {
                    too_few = middle;
                }
            }
            // `ceil` can give -0.
            quantiles.push(Quantile { chance_pct, guesses: enough.abs() });
        }
        quantiles
    }

    /// `rate` is the guesses a second of one host.
    fn guesses(&self, rate: f64, hosts: u32) -> Guesses {
        let mean = self.mean(0.5);
        Guesses {
            mean,
            exact_mean: self.mean(1.0),
            seconds: mean / rate,
            population_seconds: mean / rate * f64::from(hosts).log2(),
            quantiles: self.quantiles(),
        }
    }
}

/// The chance of each total number of wrong guesses, for parts with these numbers of values.
fn chances_of_misses(parts: &[f64]) -> Vec<f64> {
    let mut chances = vec![1.0];
    for &values in parts {
        let mut next = vec![0.0; chances.len() + values as usize - 1];
        for (misses, chance) in chances.iter().enumerate() {
            for sum in &mut next[misses..][..values as usize] {
                *sum += chance / values;
            }
        }
        chances = next;
    }
    chances
}

/// 1 + 2 + … + `side`, or 0 if `side` is negative.
fn triangle(side: f64) -> f64 {
    side.max(0.0) * (side + 1.0) / 2.0
}

/// How many pairs of whole numbers, one below `small` and one below `large`, add up to at most `sum`.
fn pairs_within(sum: f64, small: f64, large: f64) -> f64 {
    match sum + 1.0 {
        diagonals if diagonals <= small => triangle(diagonals),
        diagonals if diagonals <= large => triangle(small) + small * (diagonals - small),
        diagonals => small * large - triangle(small + large - 1.0 - diagonals),
    }
}

pub fn cases(secrets: Secrets, rate: f64, hosts: u32) -> Vec<Case> {
    let mut cases = Vec::new();
    for guessing in Guessing::all() {
        let parts = secrets.parts(guessing);
        let inherited = Distribution::of(&parts, false).guesses(rate, hosts);
        let renewed = Distribution::of(&parts, true).guesses(rate, hosts);
        let factor = (inherited.mean > 0.0).then(|| renewed.mean / inherited.mean);
        cases.push(Case { guessing, inherited, renewed, factor });
    }
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_tables_are_reproduced() {
        let found = cases(Secrets { canary_bits: 24, address_bits: 8 }, 1.0, 2);
        let means = found
            .iter()
            .map(|case| (case.inherited.mean, case.renewed.mean, case.factor.unwrap().round()));
        let two = f64::exp2;
        let published = [
            (3.0 * two(7.0), two(24.0), 43_691.0),
            (two(23.0), two(24.0), 2.0),
            (two(9.0), two(32.0), 8_388_608.0),
            (two(23.0) + two(7.0), two(32.0), 512.0),
        ];
        assert_eq!(means.take(4).collect::<Vec<_>>(), published);
        for (address_bits, seconds, hours) in [(16, 216.0, 1.0..1.2), (20, 3456.0, 18.0..18.5)] {
            let address = cases(Secrets { canary_bits: 0, address_bits }, 151.7, 500_000)
                .pop()
                .unwrap()
                .inherited;
            assert_eq!(address.seconds.round(), seconds);
            assert!(hours.contains(&(address.population_seconds / 3600.0)));
        }
    }

    fn median_over_mean(guesses: &Guesses) -> f64 {
        guesses.at(50.0).unwrap() / guesses.exact_mean
    }

    #[test]
    fn quantiles_hold_from_no_secret_to_the_largest() {
        for case in cases(Secrets { canary_bits: 0, address_bits: 0 }, 1.0, 2) {
            assert_eq!(
                (case.inherited.at(99.0), case.renewed.mean, case.factor),
                (Some(0.0), 0.0, None)
            );
        }
        for case in cases(Secrets { canary_bits: 64, address_bits: 64 }, 1.0, 2) {
            assert!((median_over_mean(&case.inherited) - 1.0).abs() < 1e-3, "{case:?}");
            assert!(
                (median_over_mean(&case.renewed) - std::f64::consts::LN_2).abs() < 1e-6,
                "{case:?}"
            );
        }
    }
}
