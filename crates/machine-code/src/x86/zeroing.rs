//! Finds the instructions with which a profile clears locals that its baseline leaves alone.

use crate::elf::{ObjectFile, Unreadable};
use crate::x86::protection::Listing;
use crate::x86::signs::Reading;
use crate::x86::{decode, trace};
use iced_x86::FlowControl;

/// An instruction that fills a part of a frame.
#[derive(Clone, Debug)]
pub struct Fill {
    pub function: String,
    /// From the function's start.
    pub offset: u32,
    /// `None` if that is decided at run time.
    pub bytes: Option<u64>,
    /// Whether it is a `rep stos` or a call of `memset`, and no single store.
    is_bulk: bool,
}

pub fn fills(bytes: &[u8]) -> Result<Vec<Fill>, Unreadable> {
    let object = ObjectFile::parse(bytes)?;
    let mut fills = Vec::new();
    for function in object.subjects_functions() {
        let instructions = decode::function(function, object.bitness);
        let stack = trace::trace(&instructions, object.bitness);
        let callees = Listing::of(function, &instructions).symbols;
        let reading = Reading { instructions: &instructions, stack: &stack, callees };
        for (index, bytes) in reading.fills() {
            let one = &instructions[index];
            fills.push(Fill {
                function: function.name.to_owned(),
                offset: (one.ip() - function.place.1) as u32,
                bytes,
                is_bulk: one.has_rep_prefix() || one.flow_control() != FlowControl::Next,
            });
        }
    }
    Ok(fills)
}

/// Takes two object files. Where the baseline has fills of the same form, the profile's cannot be
/// told from the function's own, and are left out.
pub fn added(baseline: &[u8], protected: &[u8]) -> Result<Vec<Fill>, Unreadable> {
    let in_baseline = fills(baseline)?;
    let mut added = fills(protected)?;
    added.retain(|fill| {
        in_baseline
            .iter()
            .all(|other| other.function != fill.function || fill.is_bulk && !other.is_bulk)
    });
    Ok(added)
}
