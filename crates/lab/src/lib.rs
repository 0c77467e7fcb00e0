//! Finds compilers, and builds, inspects and times variants. It has no SQL, no HTTP and no async.
//!
//! Each folder may use those before it: `elf`, `x86`, `os`, `inspect`, `toolchain`, `harness`,
//! `probe`, and then `generator`, `program` and `protection`, which do not use each other.

mod elf;
mod error;
pub mod generator;
pub mod harness;
mod inspect;
pub mod os;
pub mod probe;
pub mod program;
mod progress;
pub mod protection;
mod runtime;
pub mod toolchain;
pub mod x86;

pub use error::{BuildLog, Built, Doing, Error, Result};
pub use progress::Progress;
