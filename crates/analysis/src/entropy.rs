//! Estimates how many random bits some addresses hold.

use crate::stats::mean;
use indexmap::IndexMap;
use model::jobs::entropy::{Distance, Randomness, Start};
use statrs::function::gamma::digamma;

/// A gap is the distance from a sorted value to the one this many places after it.
const REACH: usize = 3;

/// The shift and width of the parts of an address that a kernel randomises separately. They meet at
/// the size of a page and of a huge page.
const FIELDS: [(u32, u32); 3] = [(0, 12), (12, 9), (21, 64)];

/// The Shannon entropy of the source of these samples, to a tenth of a bit.
pub fn bits(samples: &[i128]) -> f64 {
    // The gaps of whole addresses miss fixed bits in the middle, and a sum over fields misses how
    // the fields depend on each other. Each can only be too high, so the lower one is taken.
    let mut by_fields = 0.0;
    for (shift, width) in FIELDS {
        let field: Vec<_> =
            samples.iter().map(|sample| (sample >> shift) & ((1 << width) - 1)).collect();
        by_fields += from_gaps(&field);
    }
    (from_gaps(samples).min(by_fields) * 10.0).round() / 10.0
}

/// Estimates entropy from the gaps between sorted values, which are wide where values are unlikely.
/// Each value first gets a random fraction of a step. That keeps the entropy, and avoids gaps of zero.
fn from_gaps(samples: &[i128]) -> f64 {
    let least = samples.iter().copied().min().unwrap_or(0);
    let step = samples.iter().fold(0, |step, sample| common_divisor(step, sample - least));
    if step == 0 || samples.len() <= REACH {
        return 0.0;
    }
    let mut rng = fastrand::Rng::with_seed(0);
    let mut spread: Vec<i128> = samples
        .iter()
        .map(|sample| (((sample - least) / step) << 32) + i128::from(rng.u32(..)))
        .collect();
    spread.sort_unstable();
    let gaps = spread
        .windows(REACH + 1)
        .map(|window| ((window[REACH] - window[0]).max(1) as f64).log2() - 32.0);

    let correction = digamma(spread.len() as f64 + 1.0) - digamma(REACH as f64);
    (mean(gaps) + correction / std::f64::consts::LN_2).max(0.0)
}

fn common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

fn bits_of(starts: &[Start], value: impl Fn(&Start) -> Option<i128>) -> f64 {
    let samples: Vec<_> = starts.iter().filter_map(value).collect();
    bits(&samples)
}

fn names(starts: &[Start]) -> Vec<&String> {
    starts.iter().take(1).flat_map(|start| start.map.keys()).collect()
}

fn address(start: &Start, region: &str) -> Option<i128> {
    start.map.get(region).map(|&address| address.into())
}

pub fn canary(starts: &[Start]) -> Randomness {
    Randomness { bits: bits_of(starts, |start| Some(start.canary.into())) }
}

pub fn regions(starts: &[Start]) -> IndexMap<String, Randomness> {
    let mut regions = IndexMap::new();
    for name in names(starts) {
        let bits = bits_of(starts, |start| address(start, name));
        regions.insert(name.clone(), Randomness { bits });
    }
    regions
}

pub fn distances(starts: &[Start]) -> Vec<Distance> {
    let names = names(starts);
    let mut distances = Vec::new();
    for (index, &from) in names.iter().enumerate() {
        for &to in &names[index + 1..] {
            let bits = bits_of(starts, |start| Some(address(start, to)? - address(start, from)?));
            distances.push(Distance { from: from.clone(), to: to.clone(), bits });
        }
    }
    distances
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    #[track_caller]
    fn assert_bits(expected: f64, draw: impl Fn(&mut Rng) -> i128) {
        for seed in 1..=5 {
            let mut rng = Rng::with_seed(seed);
            let samples: Vec<_> = (0..2000).map(|_| draw(&mut rng)).collect();
            let found = super::bits(&samples);
            assert!((found - expected).abs() <= 0.15, "{found} bits, not {expected}");
        }
    }

    #[test]
    fn even_ranges_of_any_size_have_their_logarithm() {
        for values in [1, 2, 3, 256, 1500, 8192, 3 << 20, 1 << 28, 5_000_000_000, 1 << 56] {
            assert_bits((values as f64).log2(), |rng| 0x7f12_3456_7ab0 - 16 * rng.i128(0..values));
        }
    }

    #[test]
    fn holes_and_fixed_middle_bits_add_nothing() {
        assert_bits(11.0, |rng| (rng.i128(0..2) << 46) + (rng.i128(0..1024) << 12));
        assert_bits(27.0, |rng| 0x5000 + (rng.i128(0..1 << 19) << 21) + (rng.i128(0..256) << 4));
    }

    #[test]
    fn the_distance_of_two_independent_addresses_has_a_fraction_of_a_bit_more() {
        assert_bits(28.72, |rng| (rng.i128(0..1 << 28) - rng.i128(0..1 << 28)) << 12);
    }
}
