//! A sweep from its spec to its results: plan, measure, conclude, read.

pub mod archive;
mod binaries;
mod cluster;
mod compare;
mod conclude;
mod draw;
pub(crate) mod measure;
pub mod plan;
mod privacy;
pub mod read;
pub mod rehearse;
pub(crate) mod unchanged;
mod untracked;
