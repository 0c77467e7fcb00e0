//! Identifies the way that programs are timed, so that a sweep never mixes two.

use crate::program::shell;
use model::sweep::Harness;

/// Raise this with any change to building, placing or timing that could move a result.
pub const METHOD_VERSION: u32 = 8;

pub fn harness() -> Harness {
    crate::harness::unit::harness_of(
        METHOD_VERSION,
        &[shell::STOPWATCH.sources, shell::STILL_CLOCK.sources].concat(),
    )
}
