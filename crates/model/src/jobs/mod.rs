//! Jobs. Each kind has a file with its request and its result.

pub mod attribution;
pub mod audit;
pub mod detect;
pub mod entropy;
pub mod explain;
mod job;
mod json;
pub mod odds;
pub mod signs;
pub mod split;
pub mod study;
pub mod sweep;
pub mod trim;
pub mod why;

pub use job::{Answered, FORMAT_VERSION, Job, JobEvent, Kind, Labelled, SWEEP, State};
pub use json::JobResult;
