/* Finds what the command has left running. */
#include "stopwatch.h"
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static FILE *children_of(pid_t process, pid_t thread) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", process, thread);
    return fopen(path, "re");
}

/* As /proc shows it. The field before it is a name in brackets, which may hold anything. */
static char state_of(pid_t thread) {
    char stat[64];
    const char *name_end = strrchr(read_proc(thread, "stat", stat, sizeof stat), ')');
    return name_end ? name_end[2] : 'X';
}

bool is_at_work(pid_t thread) { return strchr("RDt", state_of(thread)) != NULL; }

static bool has_socket(pid_t process) {
    char target[8];
    bool is_found = false;
    DIR *files = fdopendir(open_proc(process, "fd"));
    if (!files) return false;
    for (struct dirent *entry; !is_found && (entry = readdir(files));)
        is_found = readlinkat(dirfd(files), entry->d_name, target, sizeof target) == sizeof target &&
                   !memcmp(target, "socket:[", sizeof target);
    closedir(files);
    return is_found;
}

static long long cpu_ns(pid_t process) {
    clockid_t clock;
    struct timespec time = {0};
    if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* Counts the children that it has waited for. Each of their two times is rounded down to ticks. */
static void count_reaped(pid_t process, struct census *census) {
    char stat[512];
    long long faults = 0, user = 0, system = 0, tick_ns = SECOND / sysconf(_SC_CLK_TCK);
    const char *name_end = strrchr(read_proc(process, "stat", stat, sizeof stat), ')');
    if (name_end)
        sscanf(name_end + 2, "%*s %*s %*s %*s %*s %*s %*s %*s %lld %*s %*s %*s %*s %lld %lld", &faults, &user, &system);
    census->ended_cpu_ns += (user + system) * tick_ns;
    if (faults > 0) census->rounded_off_ns += 2 * tick_ns;
}

static void visit(pid_t process, const char *word, struct census *census) {
    char path[32], name[32];
    bool is_alive = false;
    snprintf(path, sizeof path, "/proc/%d/task", process);
    DIR *threads = opendir(path);
    if (!threads) return;
    for (struct dirent *entry; (entry = readdir(threads));) {
        pid_t thread = atoi(entry->d_name);
        if (!thread) continue;
        if (process != getpid()) {
            is_alive |= !strchr("XZ", state_of(thread));
            census->is_any_at_work |= is_at_work(thread);
        }
        FILE *children = children_of(process, thread);
        if (!children) continue;
        for (int child; fscanf(children, "%d", &child) == 1;) visit(child, word, census);
        fclose(children);
    }
    closedir(threads);
    census->processes += is_alive;
    if (process != getpid()) {
        *(is_alive ? &census->cpu_ns : &census->ended_cpu_ns) += cpu_ns(process);
        count_reaped(process, census);
    }
    if (is_alive && word)
        fprintf(accounts, "%s %d %s%c", word, has_socket(process), read_proc(process, "comm", name, sizeof name), 0);
}

struct census count_descendants(const char *word) {
    struct census census = {0};
    visit(getpid(), word, &census);
    return census;
}

bool kill_children(void) {
    FILE *children = children_of(getpid(), getpid());
    if (!children) return false;
    for (int child; fscanf(children, "%d", &child) == 1;) kill(child, SIGKILL);
    fclose(children);
    return true;
}
