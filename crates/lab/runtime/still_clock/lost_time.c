/* Finds the time that other work on the host took from a lone thread, so that its clocks can leave that out too. */
#include "still_clock.h"
#include "system_call.h"
#include <sys/resource.h>
#include <sys/syscall.h>

/* Asking the kernel takes under a microsecond, and is done at most once in this time. */
static const long long LOOK_NS = 500000;

/* What the process had used, and how often it had left the core of its own accord or by a stop. */
struct use { long long process, cpu_ns, sleeps; };

static struct account {
    long long read_at, looked_at, lost_ns;
    struct use use;
} accounts[CLOCK_TAI + 1];

static struct use look(long long stops) {
    struct rusage used;
    system_call(SYS_getrusage, RUSAGE_SELF, (long)&used, 0, 0, 0, 0);
    long long seconds = used.ru_utime.tv_sec + used.ru_stime.tv_sec;
    long long cpu_us = seconds * 1000000 + used.ru_utime.tv_usec + used.ru_stime.tv_usec;
    return (struct use){system_call(SYS_getpid, 0, 0, 0, 0, 0, 0), cpu_us * 1000, used.ru_nvcsw - stops};
}

/* Unless it slept, no more time passes between two readings than it was on the core. So a clock
 * never goes backwards, and never shows less than the work took. */
static void settle(struct account *account, long long now, long long stops) {
    if (now - account->looked_at > LOOK_NS) {
        struct use before = account->use, use = look(stops);
        long long lost_ns = now - account->read_at - (use.cpu_ns - before.cpu_ns);
        if (use.process == before.process && use.sleeps <= before.sleeps && lost_ns > 0) account->lost_ns += lost_ns;
        account->use = use;
        account->looked_at = now;
    }
    account->read_at = now;
}

void skip_lost_time(clockid_t clock, struct timespec *time, long long stops) {
    /* A signal's handler may read the clock too. */
    static volatile bool is_settling;
    if (clock > CLOCK_TAI) return;
    if (!is_settling) {
        is_settling = true;
        settle(&accounts[clock], time->tv_sec * 1000000000LL + time->tv_nsec, stops);
        is_settling = false;
    }
    shift(time, -accounts[clock].lost_ns);
}

long long most_lost_ns(void) {
    long long most = 0;
    for (int clock = 0; clock <= CLOCK_TAI; clock++)
        if (accounts[clock].lost_ns > most) most = accounts[clock].lost_ns;
    return most;
}
