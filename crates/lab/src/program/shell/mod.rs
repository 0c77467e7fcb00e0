//! Runs a program's commands under `runtime/stopwatch.c`, and takes in what they print.

mod running;
mod start;
mod stream;
pub mod words;

pub use running::Running;
pub use start::{STOPWATCH, Shell, ShellCommand};

/// What a variant gave, or how it failed.
pub type Tried<T> = Result<T, model::sweep::runs::Failure>;
