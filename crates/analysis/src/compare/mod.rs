//! Compares two sweeps.

mod answers;
mod caveats;
mod matching;
mod rows;

pub use caveats::differences;
pub use matching::Matching;
pub use rows::compare;
