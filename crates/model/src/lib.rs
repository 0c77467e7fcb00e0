//! The words of coalmine as types. Nothing here does I/O.
//!
//! Each folder may use those before it: `input`, `profile`, `subject`, `sweep`, `jobs`.

pub mod digest;
pub mod host;
pub mod ids;
pub mod input;
pub mod jobs;
pub mod limits;
pub mod profile;
pub mod seed;
pub mod subject;
pub mod sweep;
pub mod units;
