//! Finds the functions of a program in which a profile is expensive, from samples of its runs.

mod conclusion;
mod shares;

pub use conclusion::{conclusion, too_seldom_called};
pub(crate) use shares::run_ns;
pub use shares::{FunctionShare, Shares, classes, function_cost, sampling, shares};
