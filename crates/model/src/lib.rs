//! The words of coalmine as types: specs, generators, profiles, plans, samples and results.
//! Nothing here does I/O.

pub mod archive;
pub mod attribution;
pub mod build;
mod command;
pub mod comparison;
pub mod document;
pub mod explanation;
pub mod finding;
pub mod generator;
pub mod grid;
pub mod host;
pub mod input;
pub mod job;
pub mod limits;
pub mod method;
pub mod param;
pub mod plan;
pub mod preset;
pub mod profile;
pub mod program;
pub mod protection;
pub mod request;
pub mod row;
pub mod seed;
pub mod setting;
pub mod slurm;
pub mod spec;
pub mod split;
pub mod study;
pub mod units;
pub mod variant;
