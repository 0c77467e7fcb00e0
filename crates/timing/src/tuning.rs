//! The tuned constants of timing, each with its reason. `TurnCorrection` in `analysis` has one more,
//! and `cores` and `lab::program::time::lockstep` have those that describe the kernel.

/// Shorter turns cancel no more noise, and the switches between them take more of the run.
pub const SHORTEST_TURN_NS: f64 = 0.5e6;
/// A disturbance of the host seldom lasts longer, so longer turns would cancel little of it.
pub const LONGEST_TURN_NS: f64 = 32e6;
/// About what a switch costs a small program. The first turn is the geometric mean of this and the
/// run, which balances the time lost to switches against the noise that long turns let through.
pub const SWITCH_NS: f64 = 10e3;
/// With fewer turns in a run, rivals would no longer meet the same noise.
pub const FEWEST_TURNS: f64 = 4.0;
/// Turns grow, and then fewer passes run side by side, until runs are lengthened by no more than this
/// share. The allowance is then smaller than the usual noise of a cost of 2%.
pub const MOST_LENGTHENING: f64 = 0.15;
/// About what a process takes to start. Turns and neighbours both hid an eighth of a cost in runs of
/// 2 ms, even where they hardly lengthened them, so the allowance includes this share of a run.
pub const START_NS: f64 = 0.5e6;

/// A stall of the host that is this share of a run would outweigh all other noise of its round.
pub const STALL_SHARE: f64 = 0.5;

/// A few rounds alone can agree by chance. So they count as if one more had shown this many times
/// the variance of lockstep, which is usual for long runs on a shared host.
pub const USUAL_VARIANCE_ALONE: f64 = 9.0;

/// The rounds of a usual pass. They are enough to even out the layouts, and leave many passes.
pub const ROUNDS_PER_PASS: usize = 20;
/// Where only the linker can make layouts, so many rounds share one, as a link takes longer than most runs.
pub const ROUNDS_PER_LINK: usize = 4;
/// Passes grow until linking takes only this share of them, if there is time for that.
pub const LINKING_SHARE: f64 = 0.1;
/// The pilot takes at most this share of the time, so that enough passes follow for its choices to pay.
pub const PILOT_SHARE: f64 = 2.0 / 3.0;
/// A pilot that is to say what precision can be reached should do so while the user is watching.
pub const PILOT_SECONDS: f64 = 10.0;

/// Fewer passes give no interval that is of any use.
pub const FEWEST_PASSES: usize = 4;
/// Warming up gains a longer run nothing, and each further untimed run is one timed run less.
pub const LONG_RUN_NS: f64 = 250e6;

/// A run may lose this share of its time to waiting, to a lack of cores or to its neighbours, and
/// still be the same work. It then hides no more than that share of a cost.
pub const SLIGHT_SHARE: f64 = 0.05;
/// Rivals in lockstep may take this share of the free memory, which leaves the rest for file caches.
pub const MEMORY_SHARE: f64 = 0.5;
/// Even two rivals halve what a run gets done by a clock that runs on. This lies between a half and one.
pub const CUT_SHORT: f64 = 0.7;
/// A shorter run is mostly the start of a process, which varies by as much as that.
pub const SHORTEST_SET_TIME_NS: f64 = 10e6;
