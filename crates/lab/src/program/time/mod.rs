//! Runs a program's benchmarks: untimed in the survey, and then pass after pass.

mod accept;
mod behaviour;
mod cell;
mod clocks;
mod crash;
mod ends;
mod figures;
mod forecast;
mod habits;
mod host;
mod judge;
pub(super) mod lockstep;
mod outside;
mod pass;
pub mod preflight;
pub(super) mod prepared;
mod repeat;
pub(super) mod run;
mod set_time;
pub mod suite;
pub mod survey;
mod trial;
mod untimed;
mod watch;
