/* Linked into a program, this makes it spend 2% more CPU time, evenly over its run. */
#include <errno.h>
#include <signal.h>
#include <time.h>

static _Atomic long long spent;

static long long used(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void pay(int signal) {
    int error = errno;
    long long start = used(CLOCK_THREAD_CPUTIME_ID), now = start;
    long long owed = (used(CLOCK_PROCESS_CPUTIME_ID) - spent) / 50 - spent;
    spent += owed;
    while (now < start + owed) {
        /* Many system calls would leave the predictors cold, and so cost more than their own time. */
        for (int spin = 0; spin < 100000; spin++) __asm__ volatile("");
        now = used(CLOCK_THREAD_CPUTIME_ID);
    }
    spent += now - start - owed;
    errno = error;
}

__attribute__((constructor)) static void plant(void) {
    timer_t timer;
    sigaction(SIGRTMAX - 1, &(struct sigaction){.sa_handler = pay, .sa_flags = SA_RESTART}, 0);
    timer_create(CLOCK_PROCESS_CPUTIME_ID, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMAX - 1}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 10000000}, {0, 10000000}}, 0);
}
