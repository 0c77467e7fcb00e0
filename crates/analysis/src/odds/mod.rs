//! How many guesses an attacker needs to find a canary and an address.

mod guesses;
mod simulation;

pub use guesses::{Secrets, cases};
pub use simulation::simulate;
