//! The tuned constants of timing, each with its reason.

/// Shorter turns cancel no more noise, and the switches between them take more of the run.
pub const SHORTEST_TURN_NS: f64 = 0.5e6;
/// About what a switch costs a small program. The first turn is the geometric mean of this and the
/// run, which balances the time lost to switches against the noise that long turns let through.
pub const SWITCH_NS: f64 = 10e3;
/// With fewer turns in a run, rivals would no longer meet the same noise.
pub const FEWEST_TURNS: f64 = 4.0;
/// Turns grow until they lengthen a run by no more than this share. The allowance for them is then
/// smaller than the usual noise of a cost of 2%.
pub const MOST_LENGTHENING: f64 = 0.15;

/// A stall of the host that is this share of a run would outweigh all other noise of its round.
pub const STALL_SHARE: f64 = 0.5;
/// A longer stall spoils any round: coalmine was suspended, and one rival ran on alone.
pub const LONGEST_STALL_NS: f64 = 250e6;

/// One round in so many is repeated alone, while some row may be estimated from such rounds.
pub const ROUNDS_PER_ALONE: usize = 4;
/// The same where the repeats only give absolute times and a check, which need less precision.
pub const ROUNDS_PER_CHECK: usize = 10;
/// The first so many passes all have a round alone, as an interval needs that many.
pub const FEWEST_CHECKS: u32 = 3;

/// Half of each comparison's variance is the baseline's. With at least so many rivals, running the
/// baseline several times in a round gains more than the same time would as further rounds.
pub const MANY_RIVALS: usize = 10;
/// How often it then runs. The best number is the square root of the rivals, but each needs a copy.
pub const BASELINE_REPLICAS: usize = 3;

/// The rounds of a usual pass. They are enough to even out the layouts, and leave many passes.
pub const ROUNDS_PER_PASS: usize = 20;
/// Sequential runs repeat in a layout up to so often, so that a median can drop two disturbed ones.
pub const MOST_REPEATS: usize = 5;
/// Passes grow until linking takes only this share of them, if there is time for that.
pub const LINKING_SHARE: f64 = 0.1;

/// CPU time does not measure a benchmark that waits for more than this share of its time.
pub const MOST_WAITING: f64 = 0.05;
/// Rivals in lockstep may take this share of the free memory, which leaves the rest for file caches.
pub const MEMORY_SHARE: f64 = 0.5;
/// Even two rivals halve what a run gets done by the wall clock. This lies between a half and one.
pub const CUT_SHORT: f64 = 0.7;
