//! Builds and times real programs. A sweep's first chunk is its survey, and each later one a pass.

pub mod binaries;
pub mod build;
mod code;
mod count;
pub mod edited;
mod exempt;
pub mod losses;
mod procfs;
pub mod sample;
mod session;
mod shell;
pub mod time;
mod version;
pub mod why;

pub use session::ProgramSweep;
pub use shell::build_stopwatch;
pub use version::harness;
