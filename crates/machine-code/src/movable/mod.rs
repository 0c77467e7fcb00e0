//! Moves the functions of a linked binary about, hundreds of times faster than a linker can.
//!
//! The binary is linked once, with each function in a section of its own and with its relocations
//! kept. Those name every field that depends on where a function lies. A layout is then a copy of
//! the file in which the functions have other places and those fields are corrected.

mod draw;
mod read;
mod write;

pub use draw::{GAP_BYTES, Slot};

use draw::Piece;
use std::ops::Range;

/// The spare bytes among the functions, for gaps and for what another order wastes on alignment.
pub const ROOM: u64 = 4 * GAP_BYTES;

pub struct Movable {
    /// The part of the file that is loaded.
    bytes: Vec<u8>,
    /// The addresses that the pieces may take, and the offset in the file of the first.
    region: Range<u64>,
    region_offset: usize,
    /// In the order of their addresses.
    pieces: Vec<Piece>,
    fields: Vec<Field>,
    /// The table by which exceptions find a function's frame, which must stay sorted.
    frame_table: Range<usize>,
}

/// A number in the file that changes when pieces move. Pieces are named by their index.
#[derive(Clone, Copy)]
struct Field {
    offset: usize,
    width: usize,
    /// The piece that it lies in, and the piece that it points to.
    holder: Option<usize>,
    target: Option<usize>,
    /// Whether its value is relative to its own address.
    is_relative: bool,
}

/// Reads a signed little-endian number.
fn number(bytes: &[u8], offset: usize, width: usize) -> Option<i64> {
    let field = bytes.get(offset..offset.checked_add(width)?)?;
    match width {
        4 => Some(i32::from_le_bytes(field.try_into().ok()?).into()),
        _ => Some(i64::from_le_bytes(field.try_into().ok()?)),
    }
}
