//! A program as a sweep's subject.

mod chunks;
mod pilot;
mod planning;

pub use planning::Programs;
