//! Tests the clock that counts CPU time. In sandboxes such as gVisor it ticks only every 10 ms.

use std::sync::LazyLock;
use std::time::Duration;

/// A step also includes the thread's work between two readings, so the least of several is taken.
const STEPS: usize = 3;

/// The clock's resolution: the smallest step that it was seen to take.
pub static TICK: LazyLock<Duration> = LazyLock::new(|| least_step(read));

fn read() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn least_step(mut read: impl FnMut() -> Duration) -> Duration {
    let mut least = Duration::MAX;
    let mut last = read();
    let mut steps = 0;
    while steps < STEPS {
        let now = read();
        if now > last {
            least = least.min(now - last);
            steps += 1;
        }
        last = now;
    }
    least
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_ticks_rarely_shows_its_tick() {
        let mut readings = (0..).map(|reading| Duration::from_millis(reading / 1000 * 10));
        assert_eq!(least_step(|| readings.next().unwrap()), Duration::from_millis(10));
    }
}
