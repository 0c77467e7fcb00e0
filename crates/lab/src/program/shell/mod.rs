//! Runs a program's commands under `runtime/stopwatch/`, and captures what they print.

mod accounts;
mod guard;
mod running;
mod start;
mod still_clock;
mod stream;
pub mod words;

pub use accounts::{Accounts, Crash, Leftover, Process};
pub use running::{Ended, Running};
pub use start::{Oversight, STOPWATCH, Shell, ShellCommand, Tracing, build_stopwatch};
pub use still_clock::{STILL_CLOCK, StillClock};

/// What a variant gave, or how it failed.
pub type Tried<T> = Result<T, model::sweep::runs::Failure>;
