//! Finds out what a compiler can really do with a profile.

mod custom_flags;
mod member;
mod memory;
mod questions;
mod recipe;
mod unsupported;

pub use member::Target;
pub use recipe::Prober;
