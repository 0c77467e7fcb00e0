//! Runs a program's benchmarks: untimed in the survey, and then pass after pass.

mod accept;
pub(super) mod behaviour;
mod cell;
mod clocks;
mod crash;
mod diagnosis;
mod ends;
mod figures;
mod forecast;
mod habits;
mod judge;
pub(super) mod lockstep;
mod obstacle;
mod outside;
mod pass;
pub mod rehearsal;
mod repeat;
pub(super) mod round;
pub(super) mod run;
mod set_time;
pub mod suite;
pub mod survey;
mod trial;
mod turn;
mod twins;
mod untimed;
mod watch;
