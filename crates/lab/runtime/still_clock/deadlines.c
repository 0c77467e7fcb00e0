/* Moves deadlines from the still clock to the kernel's. They would otherwise lie in the past, and
 * whatever waits for one would spin. */
#include "still_clock.h"
#include "system_call.h"
#include <linux/futex.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

typedef const struct timespec *deadline;

/* Some programs write "never" as the largest time that there is. */
static deadline moved(deadline time, struct timespec *place) {
    if (!time || time->tv_sec > 1LL << 40) return time;
    *place = *time;
    shift(place, stopped_ns());
    return place;
}

#define MOVED(time) moved(time, &(struct timespec){0})

#define WITH_DEADLINE(name)                                                                                            \
    int name(void *object, deadline time) { return NEXT(name)(object, MOVED(time)); }
#define WITH_CLOCK_AND_DEADLINE(name)                                                                                  \
    int name(void *object, clockid_t clock, deadline time) { return NEXT(name)(object, clock, MOVED(time)); }

WITH_DEADLINE(sem_timedwait)
WITH_DEADLINE(mtx_timedlock)
WITH_DEADLINE(pthread_mutex_timedlock)
WITH_DEADLINE(pthread_rwlock_timedrdlock)
WITH_DEADLINE(pthread_rwlock_timedwrlock)
WITH_CLOCK_AND_DEADLINE(sem_clockwait)
WITH_CLOCK_AND_DEADLINE(pthread_mutex_clocklock)
WITH_CLOCK_AND_DEADLINE(pthread_rwlock_clockrdlock)
WITH_CLOCK_AND_DEADLINE(pthread_rwlock_clockwrlock)

extern void *dlvsym(void *, const char *, const char *) __attribute__((weak));

int pthread_cond_timedwait(void *condition, void *mutex, deadline time) {
    /* Before glibc 2.36, dlsym gives the oldest version, whose condition is another structure. */
    static __typeof__(pthread_cond_timedwait) *next;
    if (!next && dlvsym) next = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    if (!next) next = NEXT(pthread_cond_timedwait);
    return next(condition, mutex, MOVED(time));
}

int pthread_cond_clockwait(void *condition, void *mutex, clockid_t clock, deadline time) {
    return NEXT(pthread_cond_clockwait)(condition, mutex, clock, MOVED(time));
}

int cnd_timedwait(void *condition, void *mutex, deadline time) {
    return NEXT(cnd_timedwait)(condition, mutex, MOVED(time));
}

int clock_nanosleep(clockid_t clock, int flags, deadline time, struct timespec *left) {
    bool is_deadline = flags & TIMER_ABSTIME && is_wall_clock(clock);
    return NEXT(clock_nanosleep)(clock, flags, is_deadline ? MOVED(time) : time, left);
}

int timerfd_settime(int timer, int flags, const struct itimerspec *wanted, struct itimerspec *before) {
    struct itimerspec real = *wanted;
    /* A time of zero turns the timer off. */
    if (flags & TFD_TIMER_ABSTIME && (real.it_value.tv_sec || real.it_value.tv_nsec))
        real.it_value = *MOVED(&wanted->it_value);
    return NEXT(timerfd_settime)(timer, flags, &real, before);
}

/* Rust's library waits, and some builds of libstdc++ read the clock, by plain system calls. */
long syscall(long number, ...) {
    long words[6];
    struct timespec place;
    va_list arguments;
    va_start(arguments, number);
    for (int index = 0; index < 6; index++) words[index] = va_arg(arguments, long);
    va_end(arguments);
    if (number == SYS_clock_gettime) return read_clock(words[0], (struct timespec *)words[1]);
    if (number == SYS_futex && ((int)words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET)
        words[3] = (long)moved((deadline)words[3], &place);
    return system_call(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
