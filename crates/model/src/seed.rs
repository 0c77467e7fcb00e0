//! Seeds, and the independent seeds derived from them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seed(pub u64);

impl Seed {
    /// A spec's seed is below this, so that it survives any JSON reader.
    pub const LIMIT: u64 = 1 << 53;

    /// An independent seed for the `index`th part of the work.
    ///
    /// Stored sweeps are dealt to chunks by this function, so it must never change. That is why it
    /// is written here (SplitMix64's mixer) and not taken from a crate.
    pub fn derive(self, index: u64) -> Seed {
        Seed(mix(mix(self.0) ^ index))
    }
}

fn mix(state: u64) -> u64 {
    let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}
