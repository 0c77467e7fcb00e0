//! A sweep from its spec to its results: plan, measure, conclude, read.

pub mod archive;
mod binaries;
mod cluster;
mod compare;
mod conclude;
mod draw;
pub(crate) mod measure;
pub mod plan;
pub mod preflight;
mod privacy;
pub mod read;
pub(crate) mod unchanged;
mod untracked;
