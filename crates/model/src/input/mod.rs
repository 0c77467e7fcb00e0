//! Reads what users write, and says where it is wrong.

pub mod document;
mod error;
pub(crate) mod fields;

pub use error::{InputError, line_at, nearest, text, unknown};
