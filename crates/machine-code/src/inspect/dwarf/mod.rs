//! Reads from debug information where each function is defined, what is inlined into it, and its locals.

mod entries;
mod functions;
mod types;

pub use entries::name_in;
pub use functions::{Declared, Definition, Slot, Subprogram, subprograms};
