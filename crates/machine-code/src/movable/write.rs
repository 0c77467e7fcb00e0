//! Writes the binary in a layout.

use crate::movable::{Movable, Slot, number};
use crate::x86;
use fastrand::Rng;
use std::ops::Range;

impl Movable {
    /// Returns the new file, and each piece's old address range with its new start, sorted by the range.
    pub fn shuffled(&self, slot: Slot, rng: &mut Rng) -> (Vec<u8>, Vec<(Range<u64>, u64)>) {
        let drawn = std::iter::repeat_with(|| slot.addresses(&self.pieces, self.region.start, rng));
        // Only a great many functions with wide alignments could fail to fit, and not every time.
        let fitting = drawn.take(100).find(|(_, end)| *end <= self.region.end);
        let Some((addresses, _)) = fitting else { return (self.bytes.clone(), Vec::new()) };
        let bytes = self.with_pieces_at(&addresses);
        let ranges = self.pieces.iter().map(|piece| piece.address..piece.address + piece.size);
        (bytes, ranges.zip(addresses).collect())
    }

    fn file_offset(&self, address: u64) -> usize {
        self.region_offset + (address - self.region.start) as usize
    }

    /// How far a piece moves when the pieces get these addresses. What lies in no piece stays.
    fn shift(&self, piece: Option<usize>, addresses: &[u64]) -> i64 {
        piece.map_or(0, |index| addresses[index] as i64 - self.pieces[index].address as i64)
    }

    fn with_pieces_at(&self, addresses: &[u64]) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        bytes[self.region_offset..self.file_offset(self.region.end)].fill(x86::TRAP);
        for (piece, &address) in self.pieces.iter().zip(addresses) {
            let code = &self.bytes[self.file_offset(piece.address)..][..piece.size as usize];
            bytes[self.file_offset(address)..][..code.len()].copy_from_slice(code);
        }
        for field in &self.fields {
            let holder_shift = self.shift(field.holder, addresses);
            let mut value =
                number(&self.bytes, field.offset, field.width).expect("it was read before");
            value += self.shift(field.target, addresses);
            if field.is_relative {
                value -= holder_shift;
            }
            let offset = (field.offset as i64 + holder_shift) as usize;
            bytes[offset..][..field.width].copy_from_slice(&value.to_le_bytes()[..field.width]);
        }
        let (entries, _) = bytes[self.frame_table.clone()].as_chunks_mut::<8>();
        entries.sort_by_cached_key(|entry| number(entry, 0, 4));
        bytes
    }
}
