//! Gathers the evidence on why one variant is slower or faster.

mod counts;
mod gather;
mod side;
mod trials;

pub use gather::{Gathered, gather, look};
pub use side::Case;

pub use trials::Repeats;
