/* Linked into a program, this makes it use 1% more CPU time. */
#include <time.h>

static double used(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

__attribute__((destructor)) static void linger(void) {
    for (double end = 1.01 * used(); used() < end;) {}
}
