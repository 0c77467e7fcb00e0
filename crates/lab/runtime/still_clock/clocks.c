/* Takes the time for which the run was stopped out of every way to read the wall clock. */
#include "still_clock.h"
#include "system_call.h"
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>
#include <unistd.h>

static int ask_kernel(clockid_t clock, struct timespec *time) {
    return system_call(SYS_clock_gettime, clock, (long)time, 0, 0, 0, 0);
}

/* An allocator may read the clock while it starts, and looking up a symbol may allocate. So the
 * kernel is asked until all libraries are loaded. */
static int (*read_real)(clockid_t, struct timespec *) = ask_kernel;

__attribute__((constructor)) static void find_clock(void) { read_real = NEXT(clock_gettime); }

/* A second word follows it. That counts the stops if lost time is to be left out too, and is zero if not. */
static stopped_word *word(void) {
    static stopped_word never_stopped[2], *_Atomic mapped;
    if (mapped) return mapped;
    const char *path = getenv(CLOCK_VARIABLE);
    int error = errno;
    long file = path ? system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0, 0, 0) : -1;
    long page = file < 0 ? -1 : system_call(SYS_mmap, 0, sizeof never_stopped, PROT_READ, MAP_SHARED, file, 0);
    if (file >= 0) system_call(SYS_close, file, 0, 0, 0, 0, 0);
    errno = error;
    /* A sanitizer's runtime can be here before there is an environment. */
    if (!environ) return never_stopped;
    return mapped = page == -1 ? never_stopped : (stopped_word *)page;
}

/* The program may later clear its environment, or give up the right to open the file. */
__attribute__((constructor)) static void map_word(void) { word(); }

long long stopped_ns(void) { return (*word() >> 1) + most_lost_ns(); }

bool is_wall_clock(clockid_t clock) {
    return clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}

int read_clock(clockid_t clock, struct timespec *time) {
    if (!is_wall_clock(clock)) return read_real(clock, time);
    /* A coarse clock lags by a tick, and would go backwards after a shorter stop. */
    if (clock == CLOCK_MONOTONIC_COARSE) clock = CLOCK_MONOTONIC;
    if (clock == CLOCK_REALTIME_COARSE) clock = CLOCK_REALTIME;
    stopped_word *words = word();
    if (read_still(words, read_real, clock, time) < 0) return -1;
    if (words[1]) skip_lost_time(clock, time, words[1]);
    return 0;
}

int clock_gettime(clockid_t clock, struct timespec *time) { return read_clock(clock, time); }

int timespec_get(struct timespec *time, int base) {
    return base == TIME_UTC ? (read_clock(CLOCK_REALTIME, time), base) : NEXT(timespec_get)(time, base);
}

/* Versions of libc differ in its second argument's type, so it is defined under another name. */
int time_of_day(struct timeval *time, struct timezone *zone) __asm__("gettimeofday");
int time_of_day(struct timeval *time, struct timezone *zone) {
    struct timespec now;
    read_clock(CLOCK_REALTIME, &now);
    if (time) *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    if (zone) *zone = (struct timezone){0};
    return 0;
}

time_t time(time_t *seconds) {
    struct timespec now;
    read_clock(CLOCK_REALTIME, &now);
    return seconds ? *seconds = now.tv_sec : now.tv_sec;
}

clock_t times(struct tms *used) {
    struct timespec now;
    if (NEXT(times)(used) == (clock_t)-1) return -1;
    read_clock(CLOCK_BOOTTIME, &now);
    long ticks = sysconf(_SC_CLK_TCK);
    return now.tv_sec * ticks + now.tv_nsec * ticks / 1000000000;
}
