//! Decides how a program is timed, and turns its runs into samples. Nothing here does I/O.
//!
//! Runs are made through the [`Host`] trait, which real processes and a simulator both implement.
//! A sweep goes through the modules in this order:
//!
//! 1. [`eligibility`] finds whether a benchmark can take turns at all.
//! 2. [`schedule`] fits passes into the time that is given.
//! 3. [`pass`] plays the rounds of one pass, and [`turns`] orders the turns within a round.
//! 4. [`pilot`] sets the length of a turn, each row's way of timing and the number of passes.
//! 5. [`variants`] and [`doubts`] give the results.

mod checks;
pub mod eligibility;
mod host;
pub mod pass;
pub mod pilot;
mod runs;
pub mod schedule;
#[cfg(test)]
mod simulator;
mod tuning;
pub mod turns;
mod variants;

pub use checks::doubts;
pub use host::{Collision, Host, Layout, Rival, Runs};
pub use variants::variants;
