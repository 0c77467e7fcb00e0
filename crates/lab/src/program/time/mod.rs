//! Runs a program's benchmarks: untimed in the survey, and then pass after pass.

mod accept;
mod behaviour;
mod figures;
mod lockstep;
mod obstacle;
pub mod pass;
mod round;
pub(super) mod run;
pub mod survey;
mod trial;
mod turn;
mod untimed;
mod watch;
