//! A sweep, from its spec through its builds and samples to its rows and findings.

pub mod answer;
pub mod archive;
pub mod blame;
pub mod build;
mod command;
pub mod comparison;
pub mod diagnostic;
pub mod filter;
pub mod finding;
pub mod habits;
mod interval;
mod json;
pub mod method;
pub mod plan;
pub mod precision;
pub mod preset;
pub mod redact;
pub mod revision;
pub mod row;
pub mod runs;
pub mod schedule;
pub mod slurm;
pub mod source;
pub mod spec;
mod stored;
mod subject;
mod suite;
pub mod timing;
pub mod variant;

pub use stored::{Harness, Sweep};
pub use subject::{GeneratorSubject, ProgramSubject, Subject};
