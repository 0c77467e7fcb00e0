//! A simulated host with known true costs, and tests of the real policy, schedule and estimator on it.

mod cores;
mod coverage;
mod fit;
mod host;
mod policy;
mod sweep;
