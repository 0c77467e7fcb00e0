//! Finds compilers, spells their flags, and compiles and links with them.

pub mod additions;
pub mod compiler;
pub mod distribution;
pub mod exemptions;
pub mod flags;
pub mod helper;
mod kept;
pub mod pieces;
pub mod recognise;
pub(crate) mod requests;
pub mod tool;
