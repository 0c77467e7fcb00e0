//! The code and the processes around a measured function.

pub mod launch;
pub mod layout;
pub mod runner;
pub mod unit;
