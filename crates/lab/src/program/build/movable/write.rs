//! Draws a layout, and writes the binary in it.

use crate::program::build::movable::{Movable, ROOM, number};
use crate::x86;
use fastrand::Rng;

/// The gaps of a layout add up to this, so that even two functions meet at every distance in a page.
const GAP_BYTES: u64 = ROOM / 4;

impl Movable {
    pub fn shuffled(&self, rng: &mut Rng) -> Vec<u8> {
        // Only a great many functions with wide alignments could fail to fit, and not every time.
        let addresses = std::iter::repeat_with(|| self.draw(rng)).take(100).flatten().next();
        addresses.map_or_else(|| self.bytes.clone(), |addresses| self.at(&addresses))
    }

    /// An address for each piece, or `None` if they do not fit in this order.
    fn draw(&self, rng: &mut Rng) -> Option<Vec<u64>> {
        let mut order = Vec::from_iter(0..self.pieces.len());
        rng.shuffle(&mut order);
        // A linker keeps cold code apart, where it does not thin out the rest.
        order.sort_by_key(|&index| self.pieces[index].is_cold);
        let mut gaps_so_far = Vec::from_iter(order.iter().map(|_| rng.u64(..GAP_BYTES)));
        gaps_so_far.sort_unstable();
        let mut addresses = vec![0; order.len()];
        let mut next = self.region.start;
        let mut given = 0;
        for (index, due) in order.into_iter().zip(gaps_so_far) {
            let piece = &self.pieces[index];
            let gap = (due - given) / piece.alignment * piece.alignment;
            given += gap;
            addresses[index] = next.next_multiple_of(piece.alignment) + gap;
            next = addresses[index] + piece.size;
        }
        (next <= self.region.end).then_some(addresses)
    }

    fn at(&self, addresses: &[u64]) -> Vec<u8> {
        let in_file = |address: u64| self.region_offset + (address - self.region.start) as usize;
        let mut bytes = self.bytes.clone();
        bytes[self.region_offset..in_file(self.region.end)].fill(x86::TRAP);
        for (piece, &address) in self.pieces.iter().zip(addresses) {
            let code = &self.bytes[in_file(piece.address)..in_file(piece.address + piece.size)];
            bytes[in_file(address)..][..code.len()].copy_from_slice(code);
        }
        let shift = |piece: Option<usize>| {
            piece.map_or(0, |index| addresses[index] as i64 - self.pieces[index].address as i64)
        };
        for field in &self.fields {
            let old = number(&self.bytes, field.offset, field.width).expect("it was read before");
            let own_shift = shift(field.holder);
            let new = old + shift(field.target) - if field.is_relative { own_shift } else { 0 };
            let offset = (field.offset as i64 + own_shift) as usize;
            bytes[offset..][..field.width].copy_from_slice(&new.to_le_bytes()[..field.width]);
        }
        let (entries, _) = bytes[self.frame_table.clone()].as_chunks_mut::<8>();
        entries.sort_by_cached_key(|entry| number(entry, 0, 4));
        bytes
    }
}
