//! Finds compilers, and builds, inspects and times variants. It has no SQL, no HTTP and no async.
//!
//! Each folder may use those before it: `os`, `runtime`, `toolchain`, `harness`, `probe`, and then
//! `generator`, `program` and `protection`, which do not use each other.

mod error;
pub mod generator;
pub mod harness;
pub mod os;
pub mod probe;
pub mod program;
mod progress;
pub mod protection;
mod runtime;
pub mod toolchain;

pub use error::{BuildLog, Built, Doing, Error, Result};
pub use progress::Progress;
