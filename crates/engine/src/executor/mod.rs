//! Where a sweep's chunks are measured: on this machine, on a Slurm cluster, or by a script in tests.

#[cfg(feature = "testing")]
pub mod fake;
mod interface;
mod local;
pub mod slurm;

pub use interface::{Arrival, ChunkRequest, Ending, Executor};
pub use local::Local;
