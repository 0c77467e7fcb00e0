//! Observes what protections buy. Nothing here is timed.

pub mod addresses;
pub mod audit;
pub mod bugs;
mod run;
pub mod thresholds;
