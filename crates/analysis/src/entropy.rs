//! Estimates how many random bits some addresses hold.

use indexmap::IndexMap;
use model::jobs::entropy::{Distance, Randomness, Start};
use statrs::function::gamma::digamma;

/// Each gap reaches this many neighbours on.
const REACH: usize = 3;

/// Where a kernel's separate random choices meet: at a page and at a huge page.
const FIELDS: [(u32, u32); 3] = [(0, 12), (12, 9), (21, 64)];

/// The Shannon entropy of whatever gave these samples, to a tenth of a bit.
pub fn bits(samples: &[i128]) -> f64 {
    // Gaps overlook fixed bits in the middle of an address, and a sum over fields overlooks how
    // they depend on each other. Both can only err upwards.
    let field = |(shift, width): (u32, u32)| {
        from_gaps(samples.iter().map(|sample| (sample >> shift) & ((1 << width) - 1)).collect())
    };
    let least = from_gaps(samples.to_vec()).min(FIELDS.into_iter().map(field).sum());
    (least * 10.0).round() / 10.0
}

/// From the gaps between neighbours, which are wide where values are unlikely. Spreading each
/// value evenly over its own step gives a density with the same entropy, and no gap of zero.
fn from_gaps(samples: Vec<i128>) -> f64 {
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
    let mean = gaps.sum::<f64>() / (spread.len() - REACH) as f64;
    let correction = digamma(spread.len() as f64 + 1.0) - digamma(REACH as f64);
    (mean + correction / std::f64::consts::LN_2).max(0.0)
}

fn common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

fn of(starts: &[Start], value: impl Fn(&Start) -> Option<i128>) -> f64 {
    bits(&starts.iter().filter_map(value).collect::<Vec<_>>())
}

fn names(starts: &[Start]) -> Vec<&String> {
    starts.iter().take(1).flat_map(|start| start.map.keys()).collect()
}

fn address(start: &Start, region: &str) -> Option<i128> {
    start.map.get(region).map(|&address| address.into())
}

pub fn canary(starts: &[Start]) -> Randomness {
    Randomness { bits: of(starts, |start| Some(start.canary.into())) }
}

pub fn regions(starts: &[Start]) -> IndexMap<String, Randomness> {
    let region = |name: &String| {
        (name.clone(), Randomness { bits: of(starts, |start| address(start, name)) })
    };
    names(starts).into_iter().map(region).collect()
}

pub fn distances(starts: &[Start]) -> Vec<Distance> {
    let names = names(starts);
    let pairs = names
        .iter()
        .enumerate()
        .flat_map(|(index, &from)| names[index + 1..].iter().map(move |&to| (from, to)));
    let distance = |(from, to): (&String, &String)| Distance {
        from: from.clone(),
        to: to.clone(),
        bits: of(starts, |start| Some(address(start, to)? - address(start, from)?)),
    };
    pairs.map(distance).collect()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    #[track_caller]
    fn assert_bits(expected: f64, draw: impl Fn(&mut Rng) -> i128) {
        for seed in 1..=5 {
            let mut rng = Rng::with_seed(seed);
            let found = super::bits(&(0..2000).map(|_| draw(&mut rng)).collect::<Vec<_>>());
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
