//! Reads the parts of an ELF file that are the same on every architecture.

mod error;
mod object;
mod sections;

pub use error::Unreadable;
pub use object::{Function, ObjectFile, Place};
pub use sections::{COLD, code_at};
