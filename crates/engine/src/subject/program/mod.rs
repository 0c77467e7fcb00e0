//! A program as a sweep's subject.

mod chunks;
mod planning;

pub use planning::Programs;
