//! Turns the bytes of a function into instructions.

use crate::elf::Function;
use iced_x86::{Decoder, DecoderOptions, Instruction};

pub fn at(bytes: &[u8], address: u64, bitness: u32) -> Vec<Instruction> {
    Decoder::with_ip(bitness, bytes, address, DecoderOptions::NONE).into_iter().collect()
}

/// Each instruction's address is its offset in the section.
pub fn function(function: &Function<'_>, bitness: u32) -> Vec<Instruction> {
    at(function.bytes, function.place.1, bitness)
}
