//! What a function does with its stack: its frame size, its probes and the places that it uses.

use crate::x86::accesses::{Access, BulkWrite, Use};
use model::units::Bytes;

pub struct Stack {
    /// The part of the frame that the code alone decides.
    pub bytes: Bytes,
    pub probes: u32,
    /// The index of each instruction that probes.
    pub probe_instructions: Vec<usize>,
    pub probe_loops: Vec<ProbeLoop>,
    pub accesses: Vec<Access>,
    pub bulk_writes: Vec<BulkWrite>,
    /// The instructions to watch while the function runs, to learn the rest of the frame. It is
    /// `None` when watching would not tell.
    pub sites: Option<Vec<Site>>,
}

/// A loop of known length that lowers the stack a page at a time, and probes each.
#[derive(Clone, Debug)]
pub struct ProbeLoop {
    /// The indices of its instructions, with those that work out where it ends.
    pub instructions: Vec<usize>,
    /// The one that lowers the stack, if the loop tests at its foot.
    pub step: Option<usize>,
    /// How far it lowers the stack in all.
    pub bytes: u64,
}

/// An instruction that lowers or probes the stack by an amount known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// From the function's start.
    pub offset: u32,
    pub is_probe: bool,
    /// `__chkstk` has just probed what this takes.
    pub is_probed: bool,
    /// The bytes of the frame that lie above the frame pointer.
    pub above_frame_pointer: u64,
}

impl Stack {
    /// The probes, and the other instructions of their loops.
    pub fn probing(&self) -> Vec<usize> {
        let loops = self.probe_loops.iter().flat_map(|found| &found.instructions);
        loops.chain(&self.probe_instructions).copied().collect()
    }

    /// Whether the code alone decides the frame's size.
    pub fn is_fixed(&self) -> bool {
        self.sites.as_ref().is_some_and(Vec::is_empty)
    }

    /// Whether the function keeps anything in its frame besides saved registers.
    pub fn has_locals(&self, bitness: u32) -> bool {
        self.accesses
            .iter()
            .any(|access| access.how != Use::Saved && access.at < -i64::from(bitness / 8))
    }
}
