//! What a sweep measures: a generator with its parameters, or a program with its benchmarks.

pub mod generator;
pub mod grid;
pub mod label;
pub mod param;
pub mod program;
pub(crate) mod read_program;
pub mod reader;
pub mod suite;
pub mod url;
