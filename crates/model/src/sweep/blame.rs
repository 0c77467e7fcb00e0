//! What a failed run was shown to be. A failure's first line says so, in the words given here.

/// The first line goes on with the check that fired, and where.
pub const FOUND_A_BUG: &str = "a check stopped the program: ";
/// The first line goes on with how that run failed.
pub const FLAKY: &str = "the benchmark is flaky: a run failed, and passed when it was repeated; ";
