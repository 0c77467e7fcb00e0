//! Turns the bytes of a function into instructions.

use crate::elf::Function;
use iced_x86::{Decoder, DecoderOptions, Instruction};

pub fn at(bytes: &[u8], address: u64, bitness: u32) -> Vec<Instruction> {
    let mut decoder = Decoder::with_ip(bitness, bytes, address, DecoderOptions::NONE);
    // Instructions average about four bytes. Each is decoded in its place, which spares a copy.
    let mut instructions = Vec::with_capacity(bytes.len() / 3);
    while decoder.can_decode() {
        instructions.push(Instruction::default());
        decoder.decode_out(instructions.last_mut().expect("just pushed"));
    }
    instructions
}

/// Each instruction's address is its offset in the section.
pub fn function(function: &Function<'_>, bitness: u32) -> Vec<Instruction> {
    at(function.bytes, function.place.1, bitness)
}
