/* stopwatch [OPTION…] REPORT ACCOUNTS COMMAND…: runs a command, times it, and leaves nothing running.
 *
 * REPORT is the descriptor that gets the figures, and ACCOUNTS the one that gets a record of each process.
 *   -h           Holds the command until SIGCONT.
 *   -p LIBRARY   Preloads it into the command, after any others.
 *   -w IDLE      Waits for what the command leaves running, but for so many processes that only sleep.
 *   -t           Traces every process, so that those which others wait for are recorded too.
 *   -s           With -t, steals half of the CPU time that the command is charged for.
 *   -c, -r, -l, -k FOLDER   Keeps the command from changing a folder; see confine.c.
 *
 * It is a program of its own because a process inherits its parent's peak memory, and this
 * parent has next to none.
 *
 * For a server there are two signals. On SIGUSR1 it waits until the command is at rest, or until a second
 * SIGUSR1, notes its CPU time, and stops until SIGCONT. On SIGTERM it notes that time again, and ends the command. */
#include "stopwatch.h"
#include "stopped_time.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BAD_USAGE = 2, NOT_CONFINED = 3, MOST_FOLDERS = 8 };

/* A process that sleeps for so long after the command has ended is taken to be a daemon. */
static const long long PATIENCE = SECOND;

static bool is_held, is_traced, steals;
static int idle_allowed = -1;
static sigset_t awaited;

static pid_t command;
static int command_status;
static bool has_command_ended, was_stopped;
/* From then on processes end because the stopwatch ends them. */
static bool is_clearing_up;
static long long last_work, traced_cpu_ns, peak_kib;
static int marks_asked;
static long long cpu_ns_at_mark;
static stopped_word never_stopped, *stopped = &never_stopped;

static long long read_clock(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static long long now(void) {
    struct timespec time;
    read_still(stopped, clock_gettime, CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static bool open_still_clock(void) {
    const char *path = getenv(CLOCK_VARIABLE);
    if (path) stopped = mmap(NULL, sizeof *stopped, PROT_READ, MAP_SHARED, open(path, O_RDONLY | O_CLOEXEC), 0);
    return stopped != MAP_FAILED;
}

static void preload(const char *library) {
    const char *others = getenv("LD_PRELOAD");
    char *all;
    if (asprintf(&all, "%s%s%s", others ? others : "", others ? ":" : "", library) > 0) setenv("LD_PRELOAD", all, 1);
}

/* A process's clock and name can be read only until it is reaped. */
static void reap(pid_t task) {
    clockid_t clock;
    char name[32];
    int status;
    struct rusage used = {0};
    if (!is_clearing_up) last_work = now();
    bool is_process = clock_getcpuclockid(task, &clock) == 0;
    /* An orphan comes twice: to us as its tracer, and then as its parent. */
    bool is_new = !is_traced || forget_traced(task);
    if (is_traced && is_process && is_new) traced_cpu_ns += read_clock(clock);
    read_proc(task, "comm", name, sizeof name);
    wait4(task, &status, __WALL, &used);
    if (used.ru_maxrss > peak_kib) peak_kib = used.ru_maxrss;
    if (is_process && is_new && !is_clearing_up) record_end(task, status, name);
    if (task == command && !has_command_ended) {
        has_command_ended = true;
        command_status = status;
    }
}

/* Deals with the children that have stopped or ended. Gives whether any are left. */
static bool attend(void) {
    /* Stops may never let up, and the caller has signals to look at. */
    for (int event = 0; event < 64; event++) {
        siginfo_t info = {0};
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0) return false;
        if (!info.si_pid) return true;
        if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) reap(info.si_pid);
        /* Asking only for the stop leaves a task that was killed meanwhile to be reaped. */
        else if (waitid(P_PID, info.si_pid, &info, WSTOPPED | WNOHANG | __WALL) == 0 && info.si_pid)
            resume_traced(info.si_pid, info.si_status & 0xff, info.si_status >> 8);
    }
    raise(SIGCHLD);
    return true;
}

/* Sleeps until a child has news, for at most so long. */
static void doze(long long time) {
    if (steals && !is_clearing_up) {
        long long next = steal_time();
        if (time > next) time = next;
    }
    struct timespec pause = {time / SECOND, time % SECOND};
    int signal = sigtimedwait(&awaited, NULL, &pause);
    was_stopped |= signal == SIGTERM;
    marks_asked += signal == SIGUSR1;
}

static void await_background(long long start) {
    long long next_look = 0;
    while (attend() && !was_stopped) {
        /* A look takes the core from the work, so looks grow rarer as the run goes on. */
        long long gap = MILLISECOND + (now() - start) / 20;
        if (gap > 50 * MILLISECOND) gap = 50 * MILLISECOND;
        if (now() >= next_look) {
            struct census left = count_descendants(NULL);
            if (left.is_any_at_work) last_work = now();
            else if (left.processes > 0 && left.processes <= idle_allowed) break;
            else if (now() - last_work > PATIENCE) break;
            next_look = now() + gap;
        }
        doze(gap);
    }
    if (attend()) count_descendants("left");
}

static void clear_up(void) {
    is_clearing_up = true;
    if (was_stopped) {
        count_descendants("stopped");
        kill(0, SIGTERM);
        for (long long end = now() + SECOND; attend() && !has_command_ended && now() < end;) doze(MILLISECOND);
    }
    /* Orphans become our children, also those that left the process group. */
    while (attend() && kill_children()) doze(MILLISECOND / 5);
}

/* The command shares this core, and a thread with short slices takes it as soon as it wakes. */
static void wake_punctually(void) {
    struct {
        unsigned size, policy;
        unsigned long long flags;
        int nice;
        unsigned priority;
        unsigned long long slice, deadline, period;
    } attributes = {.size = sizeof attributes, .nice = getpriority(PRIO_PROCESS, 0), .slice = MILLISECOND / 10};
    syscall(SYS_sched_setattr, 0, &attributes, 0);
    prctl(PR_SET_TIMERSLACK, 1);
}

static int instruction_counter(void) {
    struct perf_event_attr event = {
        .type = PERF_TYPE_HARDWARE, .size = sizeof event, .config = PERF_COUNT_HW_INSTRUCTIONS,
        .disabled = 1, .inherit = 1, .enable_on_exec = 1, .exclude_kernel = 1, .exclude_hv = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    return syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* A counter that was shared, or absent on a core, saw only a part of the run. That is no count. */
static long long instructions(int counter) {
    struct { long long count, enabled, running; } counted;
    bool is_whole = read(counter, &counted, sizeof counted) == sizeof counted && counted.running == counted.enabled;
    return is_whole ? counted.count : 0;
}

/* The count of a process takes in its reaped children, and that of its thread does not. */
static long long bytes_read_by_children(void) {
    char own_file[32], own_text[256], all_text[256];
    long long own = 0, all = 0;
    snprintf(own_file, sizeof own_file, "task/%d/io", getpid());
    sscanf(read_proc(getpid(), own_file, own_text, sizeof own_text), "rchar: %lld", &own);
    sscanf(read_proc(getpid(), "io", all_text, sizeof all_text), "rchar: %lld", &all);
    return all - own - (long long)strlen(own_text);
}

static long long nanoseconds(struct timeval time) {
    return time.tv_sec * SECOND + time.tv_usec * 1000LL;
}

/* Of all the command's processes, alive or not. It lies between these two. */
struct cpu_range { long long least_ns, most_ns; };

static struct cpu_range cpu_so_far(void) {
    struct rusage reaped;
    attend();
    getrusage(RUSAGE_CHILDREN, &reaped);
    struct census census = count_descendants(NULL);
    long long waited_ns = census.ended_cpu_ns + nanoseconds(reaped.ru_utime) + nanoseconds(reaped.ru_stime);
    long long least_ns = census.cpu_ns + (is_traced ? traced_cpu_ns : waited_ns);
    return (struct cpu_range){least_ns, least_ns + (is_traced ? 0 : census.rounded_off_ns)};
}

/* A server may listen while it still loads its data, or starts its workers. */
static void mark_when_at_rest(void) {
    for (int idle_looks = 0; idle_looks < 2 && marks_asked < 2 && attend() && !has_command_ended && !was_stopped;) {
        doze(MILLISECOND / 2);
        idle_looks = count_descendants(NULL).is_any_at_work ? 0 : idle_looks + 1;
    }
    cpu_ns_at_mark = cpu_so_far().least_ns;
    raise(SIGSTOP);
}

static void await_command(void) {
    bool is_marked = false;
    while (attend() && !has_command_ended && !was_stopped) {
        if (marks_asked && !is_marked) mark_when_at_rest(), is_marked = true;
        else doze(3600 * SECOND);
    }
}

/* The child starts the clock, so that making it is not timed. */
static bool start_command(char **words, const sigset_t *mask, long long *start) {
    /* The child goes on when this pipe closes, by which time it is traced. */
    int gate[2];
    char nothing;
    if (pipe2(gate, O_CLOEXEC) < 0 || (command = fork()) < 0) return false;
    bool must_wait = is_traced;
    if (command != 0) is_traced = is_traced && trace(command);
    close(gate[1]);
    if (command != 0) return true;
    while (must_wait && read(gate[0], &nothing, 1) < 0 && errno == EINTR) {}
    sigprocmask(SIG_SETMASK, mask, NULL);
    *start = now();
    execvp(words[0], words);
    int as_a_shell_would = errno == ENOENT ? 127 : 126;
    perror(words[0]);
    _exit(as_a_shell_would);
}

int main(int count, char **arguments) {
    struct folder folders[MOST_FOLDERS];
    int folder_count = 0;
    for (int option; (option = getopt(count, arguments, "+hp:w:tsc:r:l:k:")) != -1;) {
        if (option == 'h') is_held = true;
        else if (option == 'p') preload(optarg);
        else if (option == 'w') idle_allowed = atoi(optarg);
        else if (option == 't') is_traced = true;
        else if (option == 's') steals = true;
        else if (option == '?' || folder_count == MOST_FOLDERS) return BAD_USAGE;
        else folders[folder_count++] = (struct folder){option, optarg};
    }
    if (count - optind < 3) return BAD_USAGE;
    if (!open_still_clock()) return perror(CLOCK_VARIABLE), 1;
    if (!confine(folders, folder_count)) return perror("confining the command"), NOT_CONFINED;

    sigset_t before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    /* In lockstep the command stops and goes on every few milliseconds, which is news only to a tracer. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = is_traced ? 0 : SA_NOCLDSTOP}, NULL);
    int report = atoi(arguments[optind]), counter = instruction_counter();
    accounts = fdopen(atoi(arguments[optind + 1]), "w");
    long long *start = mmap(NULL, sizeof *start, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!accounts || start == MAP_FAILED) return perror("stopwatch"), 1;
    fcntl(report, F_SETFD, FD_CLOEXEC);
    fcntl(fileno(accounts), F_SETFD, FD_CLOEXEC);
    if (is_held) raise(SIGSTOP);

    if (!start_command(arguments + optind + 2, &before, start)) return perror("fork"), 1;
    if (steals) wake_punctually();
    long long own_cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    await_command();
    struct cpu_range at_end = marks_asked ? cpu_so_far() : (struct cpu_range){0};
    if (has_command_ended && idle_allowed >= 0) await_background(*start);
    long long wall = (was_stopped ? now() : last_work) - *start;
    own_cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID) - own_cpu_ns;
    clear_up();

    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    /* The final count is exact, but includes the server's shutting down. */
    long long final_ns = nanoseconds(used.ru_utime) + nanoseconds(used.ru_stime);
    if (final_ns > at_end.most_ns) final_ns = at_end.most_ns;
    long long since_mark_ns = (final_ns > at_end.least_ns ? final_ns : at_end.least_ns) - cpu_ns_at_mark;
    fflush(accounts);
    return dprintf(report, "%d %d %d %lld %lld %lld %lld %lld %lld %lld %lld %lld %lld\n", was_stopped, is_traced,
                   command_status, wall, nanoseconds(used.ru_utime), nanoseconds(used.ru_stime), traced_cpu_ns,
                   own_cpu_ns, stolen_ns, peak_kib * 1024, instructions(counter),
                   bytes_read_by_children(), since_mark_ns) < 0;
}
