//! Builds and times real programs. A sweep's first chunk is its survey, and each later one a pass.

pub mod build;
pub mod count;
mod session;
mod shell;
pub mod time;
mod version;

pub use session::ProgramSweep;
pub use version::harness;
