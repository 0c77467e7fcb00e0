//! A clock for deadlines, which stands still while coalmine is suspended, as by Ctrl-Z.
//!
//! Code that waits for a deadline reads this clock many times a second. A longer gap between two
//! readings therefore means that coalmine was not running, or that nothing was waiting.

use std::sync::Mutex;
use std::time::{Duration, Instant};

const LONGEST_GAP: Duration = Duration::from_millis(400);

/// The last reading, and all the time that was not counted.
static SEEN: Mutex<(Option<Instant>, Duration)> = Mutex::new((None, Duration::ZERO));

fn read() -> (Instant, Duration) {
    let (last, skipped) = &mut *SEEN.lock().expect("nothing panics with the lock");
    let now = Instant::now();
    *skipped += (now - last.replace(now).unwrap_or(now)).saturating_sub(LONGEST_GAP);
    (now, *skipped)
}

pub fn now() -> Instant {
    let (now, skipped) = read();
    now - skipped
}

/// All the time that was not counted so far. If it grows during a wait, coalmine was suspended.
pub fn skipped() -> Duration {
    read().1
}

pub fn seconds_since(start: Instant) -> f64 {
    (now() - start).as_secs_f64()
}
