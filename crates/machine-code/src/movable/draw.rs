//! Draws the address of each function in one layout.
//!
//! A function's speed can depend on its place in a page and in a cache line. So the layouts of a pass
//! are a Latin hypercube: in them each function visits every part of both, in an order of its own.

use fastrand::Rng;
use model::seed::Seed;
use model::units::PAGE;
use std::collections::BTreeSet;

/// The gaps of a layout add up to at most this, so that even two functions meet at every distance in a page.
pub const GAP_BYTES: u64 = 8 << 10;
const LINE: u64 = 64;
const QUARTERS: u64 = 4;

/// A function, or all of an object that was not compiled function by function.
pub(super) struct Piece {
    pub address: u64,
    pub size: u64,
    pub alignment: u64,
    pub is_cold: bool,
}

/// One among the layouts that a build has in a pass.
#[derive(Clone, Copy)]
pub struct Slot {
    /// All layouts of the pass have the same seed.
    pub seed: Seed,
    pub index: usize,
    pub count: usize,
}

impl Slot {
    /// Where in a page each piece should begin.
    fn offsets(self, pieces: &[Piece], rng: &mut Rng) -> Vec<u64> {
        let shared = &mut Rng::with_seed(self.seed.0);
        let count = self.count as u64;
        let mut parts: Vec<_> = (0..count).collect();
        let mut offsets = Vec::new();
        for piece in pieces {
            shared.shuffle(&mut parts);
            let of_page = parts[self.index];
            shared.shuffle(&mut parts);
            let of_line = parts[self.index];
            let line = (of_page * PAGE.0 + rng.u64(..PAGE.0)) / count / LINE;
            let quarter = (of_line + shared.u64(..QUARTERS)) % QUARTERS;
            let offset = line * LINE + (quarter * LINE + rng.u64(..LINE)) / QUARTERS;
            offsets.push(offset / piece.alignment * piece.alignment);
        }
        offsets
    }

    /// An address for each piece from `start` on, and the end of the last.
    pub(super) fn addresses(self, pieces: &[Piece], start: u64, rng: &mut Rng) -> (Vec<u64>, u64) {
        let offsets = self.offsets(pieces, rng);
        let mut addresses = vec![0; pieces.len()];
        let (mut next, mut spare) = (start, GAP_BYTES);
        // A linker keeps cold code apart, where it does not thin out the rest.
        for is_cold in [false, true] {
            let group = (0..pieces.len()).filter(|&index| pieces[index].is_cold == is_cold);
            let mut waiting: BTreeSet<_> = group.map(|i| (offsets[i], rng.u32(..), i)).collect();
            // The piece whose offset comes soonest goes next, so gaps are short and the order is random.
            while let Some(&soonest) =
                waiting.range((next % PAGE.0, 0, 0)..).next().or(waiting.first())
            {
                waiting.remove(&soonest);
                let (offset, _, index) = soonest;
                let Piece { size, alignment, .. } = pieces[index];
                next = next.next_multiple_of(alignment);
                let gap = offset.wrapping_sub(next) % PAGE.0;
                // Once the gaps are spent, a piece still gets its place in a line, if that is cheap.
                let gap = [gap, gap % LINE].into_iter().find(|&gap| gap <= spare).unwrap_or(0);
                spare -= gap;
                addresses[index] = next + gap;
                next = addresses[index] + size;
            }
        }
        (addresses, next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The addresses in each layout of one pass.
    fn pass(functions: u64, count: usize) -> Vec<Vec<u64>> {
        let pieces: Vec<_> = (0..functions)
            .map(|n| Piece { address: 0, size: 40 + n * 37 % 900, alignment: 16, is_cold: false })
            .collect();
        let rng = &mut Rng::with_seed(1);
        let mut layouts = Vec::new();
        for index in 0..count {
            let slot = Slot { seed: Seed(7), index, count };
            let (addresses, end) = slot.addresses(&pieces, 4112, rng);
            let mut spans: Vec<_> = addresses.iter().zip(&pieces).collect();
            spans.sort_by_key(|(address, _)| **address);
            assert!(spans.windows(2).all(|two| two[0].0 + two[0].1.size <= *two[1].0));
            assert!(addresses.iter().all(|address| address % 16 == 0));
            let packed: u64 = pieces.iter().map(|piece| piece.size.next_multiple_of(16)).sum();
            assert!(end <= 4112 + packed + GAP_BYTES);
            layouts.push(addresses);
        }
        layouts
    }

    /// The share of the parts of a period that a function visits, on average.
    fn visited(pass: &[Vec<u64>], period: u64) -> f64 {
        let parts = pass.len() as u64;
        let mut sum = 0.0;
        for function in 0..pass[0].len() {
            let visited: BTreeSet<_> =
                pass.iter().map(|layout| layout[function] % period * parts / period).collect();
            sum += visited.len() as f64 / parts as f64;
        }
        sum / pass[0].len() as f64
    }

    fn neighbours(layout: &[u64]) -> BTreeSet<(usize, usize)> {
        let mut order: Vec<_> = (0..layout.len()).collect();
        order.sort_by_key(|&function| layout[function]);
        order.windows(2).map(|two| (two[0], two[1])).collect()
    }

    #[test]
    fn in_a_pass_each_function_visits_every_part_of_a_page_and_of_a_line() {
        // Independent layouts would visit 68% of four parts.
        for (functions, least) in [(2, 1.0), (100, 0.85), (1000, 0.85)] {
            for period in [PAGE.0, LINE] {
                let share = visited(&pass(functions, 4), period);
                assert!(share >= least, "{functions} functions, {period} bytes: {share}");
            }
        }
    }

    #[test]
    fn neighbours_change_from_one_layout_to_the_next() {
        let pass = pass(100, 2);
        assert!(neighbours(&pass[0]).intersection(&neighbours(&pass[1])).count() < 10);
    }
}
