//! Finds out what a compiler can really do with a profile.

mod memory;
mod questions;
mod recipe;
mod unsupported;

pub use recipe::{Prober, Target};
