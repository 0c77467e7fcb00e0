//! Reads frames and protections out of what a compiler made.

mod code;
pub mod dwarf;
pub mod evidence;
pub mod fortify;
pub mod functions;
pub mod headers;
pub mod image;
pub mod names;

pub use code::Code;
