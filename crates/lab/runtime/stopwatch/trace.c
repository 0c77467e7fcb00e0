/* Follows every process and thread of the command with ptrace.
 *
 * A shell keeps quiet about the end of a pipeline's first command, and the kernel forgets the CPU time
 * of children that nobody waits for. A tracer hears of both. */
#include "stopwatch.h"
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

/* While a thread is held, its CPU time is read after so many stops. */
enum { STOPS_BETWEEN_READINGS = 16 };

struct task {
    pid_t id;
    int last_signal;
    /* It is to be held until its CPU time is `held_until`. That was `held_since` at its first stop. */
    long long held_since, held_until, stolen_ns;
    int stops;
};

static struct task *tasks;
static size_t task_count;
long long stolen_ns;

static struct task *find(pid_t id) {
    for (size_t index = 0; index < task_count; index++)
        if (tasks[index].id == id) return &tasks[index];
    return NULL;
}

static struct task *add(pid_t id) {
    if (!(tasks = realloc(tasks, (task_count + 1) * sizeof *tasks))) abort();
    tasks[task_count] = (struct task){.id = id};
    return &tasks[task_count++];
}

bool forget_traced(pid_t thread) {
    struct task *task = find(thread);
    if (task) *task = tasks[--task_count];
    return task != NULL;
}

bool trace(pid_t child) {
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT |
                   PTRACE_O_EXITKILL;
    return ptrace(PTRACE_SEIZE, child, 0, options) == 0 && add(child);
}

static long long cpu_ns(pid_t thread) {
    char text[64];
    return atoll(read_proc(thread, "schedstat", text, sizeof text));
}

/* Holds each thread for as long as it has worked. Work that is bounded by any clock then does less. */
void steal_time(void) {
    for (struct task *task = tasks; task < tasks + task_count; task++) {
        if (task->held_until) continue;
        long long used = cpu_ns(task->id), owed = used - 2 * task->stolen_ns;
        if (owed < MILLISECOND / 4) continue;
        task->held_until = used + owed;
        task->stops = 0;
        ptrace(PTRACE_INTERRUPT, task->id, 0, 0);
    }
}

/* A thread that is interrupted while it is stopped stops again before its next instruction, and
 * is charged for the kernel's work in between. */
static void keep_holding(struct task *task) {
    if (task->stops++ % STOPS_BETWEEN_READINGS == 0) {
        long long used = cpu_ns(task->id);
        if (task->stops == 1) {
            task->held_since = used;
            task->held_until = 2 * (used - task->stolen_ns);
        }
        if (used >= task->held_until) {
            task->stolen_ns += used - task->held_since;
            stolen_ns += used - task->held_since;
            task->held_until = 0;
            return;
        }
    }
    ptrace(PTRACE_INTERRUPT, task->id, 0, 0);
}

static void note_exit(const struct task *task) {
    unsigned long status = 0;
    clockid_t clock;
    ptrace(PTRACE_GETEVENTMSG, task->id, 0, &status);
    /* Only the first thread of a process has the process's id. */
    if (clock_getcpuclockid(task->id, &clock) == 0) record_image(task->id);
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    bool is_fault = signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                    signal == SIGFPE || signal == SIGTRAP;
    if (is_fault && signal == task->last_signal) record_crash(task->id);
}

void resume_traced(pid_t thread, int signal, int event) {
    struct task *task = find(thread);
    if (!task) task = add(thread);
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        /* Its whole process was told to stop, and stays so until SIGCONT. */
        ptrace(PTRACE_LISTEN, thread, 0, 0);
        return;
    }
    if (event == PTRACE_EVENT_EXIT) note_exit(task);
    else if (task->held_until) keep_holding(task);
    if (!event) task->last_signal = signal;
    ptrace(PTRACE_CONT, thread, 0, event ? 0L : (long)signal);
}
