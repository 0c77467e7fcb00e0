//! Finds slopes, steps and periods in a curve's overhead, and reports nothing for noise.
//!
//! A shape must pass two tests. It must stand out from the scatter of the points around it,
//! corrected for all the places that were searched. It must also stand out from the spread between
//! passes, which catches errors that neighbouring points share.

mod bins;
mod fit;
mod period;
mod slope;
mod steps;

pub use bins::{Bin, bins, width};
pub use period::{Period, period};
pub use slope::{FEWEST_FOR_A_SLOPE, Slope, slope};
pub use steps::{Step, steps};
