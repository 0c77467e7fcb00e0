//! Gives turns on the timing core to commands that were started held, until all have ended.

use crate::os::clock;
use crate::os::cores::Cores;
use crate::os::load::Delay;
use crate::os::process::Cancel;
use crate::program::time::run::Started;
use crate::{Doing, Result};
use std::time::{Duration, Instant};
use timing::turns::TurnScheduler;

/// Before Linux 6.12 a rival may finish its slice before its turn can be ended. No slice is longer.
const LONGEST_OVERRUN_NS: f64 = 10e6;
/// A process needs the core in order to stop, so we leave it for so long.
const TIME_TO_STOP: Duration = Duration::from_micros(10);
/// A run's threads are listed after each of its first so many turns, and then once in so many.
const LISTED_TURNS: usize = 8;

/// `watch` lets the command that was just resumed run for a turn, and gives whether it has ended.
/// A command that has worked for `timeout` seconds is left stopped. Gives the seconds of all turns.
pub fn give_turns(
    commands: &[Option<&Started<'_>>],
    scheduler: &mut TurnScheduler,
    timeout: f64,
    cores: &Cores,
    cancel: &Cancel,
    mut watch: impl FnMut(usize, Duration) -> bool + Send,
) -> Result<f64> {
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            // On another core this thread would often wake late, as a host lets an idle core wait.
            cores.watch_timing_core().doing("move to the timing core")?;
            let mut worked_ns = vec![0.0; commands.len()];
            let mut turns = vec![0_usize; commands.len()];
            let start = clock::now();
            let mut since = Instant::now();
            let mut delay = Delay::start();
            let skipped = clock::skipped();
            while let Some(turn) = scheduler.next_turn() {
                cancel.check()?;
                let length = Duration::from_nanos(turn.ns as u64);
                let mut has_ended = true;
                if let Some(command) = commands[turn.rival] {
                    command.resume();
                    has_ended = watch(turn.rival, length);
                    if has_ended {
                        command.pause_server();
                    } else {
                        command.pause();
                        let count = &mut turns[turn.rival];
                        *count += 1;
                        // Most threads start early.
                        if *count < LISTED_TURNS || count.is_multiple_of(LISTED_TURNS) {
                            command.list_threads();
                        }
                        std::thread::sleep(TIME_TO_STOP);
                    }
                }
                let elapsed_ns =
                    std::mem::replace(&mut since, Instant::now()).elapsed().as_nanos() as f64;
                let delay_ns = delay.since_last() * 1e9;
                let overrun_ns = delay_ns.min(LONGEST_OVERRUN_NS);
                worked_ns[turn.rival] += elapsed_ns.min(turn.ns + LONGEST_OVERRUN_NS);
                has_ended |= worked_ns[turn.rival] > timeout * 1e9;
                // If coalmine was suspended, one rival ran on alone, which spoils a round of any length.
                let was_suspended = clock::skipped() > skipped;
                let stall_ns =
                    if was_suspended { f64::INFINITY } else { elapsed_ns - turn.ns - delay_ns };
                scheduler.record(turn, overrun_ns, stall_ns, has_ended);
                scheduler
                    .set_stages(commands.iter().map(|command| command.map_or(0, Started::stage)));
            }
            Ok(clock::seconds_since(start))
        });
        thread.join().expect("it does not panic")
    })
}
