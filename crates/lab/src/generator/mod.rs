//! Measures the functions that a generator makes.

pub mod chunk;
pub mod compile;
pub mod explain;
mod jobs;
mod link;
mod rivals;
mod survival;
mod timing;
pub mod work;
