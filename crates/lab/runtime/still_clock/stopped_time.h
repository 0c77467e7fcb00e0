/* Reads a clock that stands still while a run is stopped. `program/shell/still_clock.rs` writes the word. */
#include <stdatomic.h>
#include <time.h>

/* Names the file that holds the word. */
#define CLOCK_VARIABLE "COALMINE_CLOCK"

/* Twice the nanoseconds for which the run has been stopped, plus one while it is. */
typedef _Atomic long long stopped_word;

static inline void shift(struct timespec *time, long long ns) {
    time->tv_sec += ns / 1000000000;
    time->tv_nsec += ns % 1000000000;
    if (time->tv_nsec < 0) time->tv_sec--, time->tv_nsec += 1000000000;
    else if (time->tv_nsec >= 1000000000) time->tv_sec++, time->tv_nsec -= 1000000000;
}

static inline int read_still(stopped_word *word, int (*read)(clockid_t, struct timespec *), clockid_t clock,
                             struct timespec *time) {
    for (;;) {
        long long before = atomic_load(word);
        if (before & 1) {
            /* Its stop signal is on the way. A time that it read now would be taken back. */
            nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
            continue;
        }
        if (read(clock, time) < 0) return -1;
        if (atomic_load(word) == before) return shift(time, -(before >> 1)), 0;
    }
}
