//! The stated limits. Input past one is refused before anything is built or stored.

use crate::units::Bytes;

pub const VARIANTS: u64 = 1_000_000;
pub const FRAME: Bytes = Bytes(64 << 20);
/// Applies to a generator file too.
pub const SPEC: Bytes = Bytes(1 << 20);
/// Jobs that wait in the daemon's queue.
pub const QUEUE: u32 = 100;
/// Streams of events or of rows that the daemon keeps open.
pub const STREAMS: usize = 64;
/// The stack of a measured process: room for the largest frame with a sanitizer's padding, and
/// for deep recursion.
pub const STACK: Bytes = Bytes(256 << 20);

/// Whether a frame is past the limit. A page is allowed on top for the return address, saved
/// registers and padding, so that an array of exactly the limit still fits.
pub fn frame_is_too_large(frame: Bytes) -> bool {
    frame.0 > FRAME.0 + crate::units::PAGE.0
}

/// A program's source, which is copied for each build.
pub const SOURCE: Bytes = Bytes(2 << 30);
pub const SOURCE_FILES: u64 = 200_000;
/// Figures that a program's benchmarks may report.
pub const FIGURES: usize = 1000;
/// The layouts that one pass may have.
pub const LAYOUTS_PER_PASS: usize = 1024;

/// The variants of each of two sweeps that are compared.
pub const COMPARED: u64 = 250_000;

/// One line of an archive, unpacked.
pub const ARCHIVE_LINE: Bytes = Bytes(64 << 20);
