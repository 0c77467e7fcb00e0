//! Decides how a program is timed, and turns its runs into samples. Nothing here does I/O.
//!
//! Runs are made through the [`Host`] trait, which real processes and a simulator both implement.
//! A sweep goes through the modules in this order:
//!
//! 1. [`eligibility`] finds whether a benchmark can take turns at all, and [`cores`] how many cores
//!    a run needs and how many passes fit side by side.
//! 2. [`schedule`] fits passes into the time that is given.
//! 3. [`pass`] plays the rounds of one pass, and [`turns`] orders the turns within a round.
//! 4. [`pilot`] revises the length of a turn and the share of rounds alone, and counts the passes again.
//! 5. [`variants`] weighs the two ways of timing into results, and [`doubts`] checks them.

mod checks;
mod comparison;
pub mod cores;
pub mod eligibility;
mod host;
pub mod neighbours;
pub mod pass;
pub mod pilot;
mod ratio;
mod recount;
mod runs;
pub mod schedule;
#[cfg(test)]
mod simulator;
mod tuning;
pub mod turns;
mod variants;

pub use checks::doubts;
pub use host::{Collision, Host, Layout, Runs};
pub use tuning::LONG_RUN_NS;
pub use variants::variants;
