//! Turns samples into estimates, verdicts, findings, answers and warnings. Nothing here does I/O.

pub mod answer;
pub mod attribution;
pub mod axis;
pub mod cause;
pub mod compare;
pub mod curve;
pub mod entropy;
pub mod estimate;
pub mod explain;
pub mod findings;
pub mod gate;
pub mod growth;
mod mean_overhead;
pub mod odds;
pub mod program;
mod shape;
pub mod split;
pub mod stats;
pub mod study;
pub mod tradeoff;
pub mod trim;
pub mod verdict;
pub mod warnings;
pub mod why;

/// Raise this with any change to what analysis concludes. Stored sweeps are then analysed again
/// from their samples.
pub const VERSION: u32 = 7;
