//! Runs a program's benchmarks: untimed in the survey, and then pass after pass.

mod accept;
mod behaviour;
mod figures;
mod forecast;
mod lockstep;
mod obstacle;
mod outside;
pub mod pass;
pub mod rehearsal;
mod round;
pub(super) mod run;
pub mod survey;
mod trial;
mod turn;
mod untimed;
mod watch;
