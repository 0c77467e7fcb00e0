//! Runs a program's benchmarks: once untimed, and then pass after pass.

mod figures;
pub mod pass;
pub(super) mod run;
pub mod survey;
mod watch;
