/* stopwatch REPORT SECONDS COMMAND…: runs a command, times it, and leaves nothing running.
 *
 * It is a program of its own because a process inherits its parent's peak memory, and this
 * parent has next to none. On SIGTERM it stops the command, as a server is stopped. */
#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum ending { EXITED, LATE, STOPPED };

static const long long SECOND = 1000000000;
static sigset_t awaited;

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static enum ending await(pid_t child, long long deadline, int *status) {
    for (;;) {
        if (waitpid(child, status, WNOHANG) == child) return EXITED;
        long long left = deadline - now();
        if (left <= 0) return LATE;
        struct timespec pause = {left / SECOND, left % SECOND};
        if (sigtimedwait(&awaited, NULL, &pause) == SIGTERM) return STOPPED;
    }
}

/* Orphans become our children, also those that left the process group. */
static void end_descendants(void) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
    while (waitpid(-1, NULL, WNOHANG) >= 0) {
        FILE *children = fopen(path, "r");
        if (!children) return;
        for (int child; fscanf(children, "%d", &child) == 1;) kill(child, SIGKILL);
        fclose(children);
        usleep(200);
    }
}

static int instruction_counter(void) {
    struct perf_event_attr event = {
        .type = PERF_TYPE_HARDWARE, .size = sizeof event, .config = PERF_COUNT_HW_INSTRUCTIONS,
        .disabled = 1, .inherit = 1, .enable_on_exec = 1, .exclude_kernel = 1, .exclude_hv = 1,
    };
    return syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static long long nanoseconds(struct timeval time) {
    return time.tv_sec * SECOND + time.tv_usec * 1000LL;
}

int main(int count, char **arguments) {
    if (count < 4) return 2;
    sigset_t before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int counter = instruction_counter(), status = 0;

    long long start = now(), instructions = 0;
    pid_t child = fork();
    if (child < 0) return perror("fork"), 1;
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        execv(arguments[3], arguments + 3);
        _exit(127);
    }
    enum ending ending = await(child, start + (long long)(atof(arguments[2]) * SECOND), &status);
    long long wall = now() - start;
    if (ending == STOPPED) {
        kill(0, SIGTERM);
        for (long long grace = now() + SECOND; await(child, grace, &status) == STOPPED;) {}
    }
    end_descendants();

    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    if (read(counter, &instructions, sizeof instructions) != sizeof instructions) instructions = 0;
    FILE *report = fopen(arguments[1], "w");
    if (!report) return perror(arguments[1]), 1;
    fprintf(report, "%d %d %lld %lld %lld %lld\n", ending, status, wall,
            nanoseconds(used.ru_utime) + nanoseconds(used.ru_stime), used.ru_maxrss * 1024LL,
            instructions);
    return fclose(report) ? perror(arguments[1]), 1 : 0;
}
