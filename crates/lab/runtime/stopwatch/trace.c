/* Follows every process and thread of the command with ptrace.
 *
 * A shell keeps quiet about the end of a pipeline's first command, and the kernel forgets the CPU time
 * of children that nobody waits for. A tracer hears of both. */
#include "stopwatch.h"
#include "registers.h"
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SHORTEST_SLICE = 20000, LONGEST_SLICE = MILLISECOND };

struct task {
    pid_t id;
    int last_signal;
    /* To steal time, it is interrupted and then spins from one CPU time until another. */
    enum { WORKING, INTERRUPTED, SPINNING } state;
    long long spins_since, spins_until, stolen_ns;
    unsigned long long jump;
    struct saved saved;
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

/* A benchmark may size its work by a short trial at its start, so a young thread is robbed in short slices. */
static long long slice_after(long long worked) {
    long long slice = worked / 32;
    return slice < SHORTEST_SLICE ? SHORTEST_SLICE : slice > LONGEST_SLICE ? LONGEST_SLICE : slice;
}

/* Has each thread spin for as long as it has worked. Work that is bounded by any clock then does less. */
long long steal_time(void) {
    long long next = LONGEST_SLICE;
    for (struct task *task = tasks; task < tasks + task_count; task++) {
        long long used = cpu_ns(task->id), slice = slice_after(used - task->stolen_ns);
        bool owes = task->state == WORKING && used - 2 * task->stolen_ns > slice / 2;
        bool has_paid = task->state == SPINNING && used >= task->spins_until;
        if (owes) task->state = INTERRUPTED;
        if (owes || has_paid) ptrace(PTRACE_INTERRUPT, task->id, 0, 0);
        if (slice < next && is_at_work(task->id)) next = slice;
    }
    return next;
}

/* An address in a thread's code that holds JUMP_BY_REGISTER, or 0. */
static unsigned long long find_jump(pid_t thread) {
    char line[PATH_MAX + 128], block[4096], rights[8];
    unsigned long long start, end, found = 0;
    int memory = open_proc(thread, "mem");
    FILE *maps = fdopen(open_proc(thread, "maps"), "r");
    while (!found && maps && fgets(line, sizeof line, maps)) {
        if (sscanf(line, "%llx-%llx %4s", &start, &end, rights) != 3 || strcmp(rights, "r-xp")) continue;
        for (; !found && start < end && pread(memory, block, sizeof block, start) > 0; start += sizeof block) {
            char *jump = memmem(block, sizeof block, JUMP_BY_REGISTER, strlen(JUMP_BY_REGISTER));
            if (jump) found = start + (jump - block);
        }
    }
    if (maps) fclose(maps);
    close(memory);
    return found;
}

static void start_spinning(struct task *task) {
    /* It may have become another program since the last time. */
    long code = ptrace(PTRACE_PEEKTEXT, task->id, task->jump, 0);
    if (memcmp(&code, JUMP_BY_REGISTER, strlen(JUMP_BY_REGISTER))) task->jump = find_jump(task->id);
    if (!task->jump || !send_spinning(task->id, task->jump, &task->saved)) return;
    task->state = SPINNING;
    task->spins_since = cpu_ns(task->id);
    task->spins_until = 2 * (task->spins_since - task->stolen_ns);
}

static void stop_spinning(struct task *task) {
    long long spun = cpu_ns(task->id) - task->spins_since;
    bring_back(task->id, &task->saved);
    task->stolen_ns += spun;
    stolen_ns += spun;
}

static bool has_crashed;

static bool is_fault(int signal) {
    return signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGTRAP;
}

/* A program may catch a fault and go on, and some do so all the time. So each kind is recorded once. */
static void note_signal(pid_t thread, int signal) {
    static bool was_seen[NSIG];
    if (!is_fault(signal) || was_seen[signal]) return;
    was_seen[signal] = true;
    record_signal(thread, signal);
    if (!has_crashed) record_crash(thread, signal);
}

static void note_exit(const struct task *task) {
    unsigned long status = 0;
    clockid_t clock;
    ptrace(PTRACE_GETEVENTMSG, task->id, 0, &status);
    /* Only the first thread of a process has the process's id. */
    if (clock_getcpuclockid(task->id, &clock) == 0) record_image(task->id);
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    /* Later crashes mostly follow from the first. */
    if (is_fault(signal) && signal == task->last_signal && !has_crashed) {
        has_crashed = true;
        record_crash(task->id, signal);
    }
}

void resume_traced(pid_t thread, int signal, int event) {
    struct task *task = find(thread);
    if (!task) task = add(thread);
    /* Any stop ends its spinning, so that a signal finds it where it was. */
    bool was_interrupted = task->state == INTERRUPTED;
    if (task->state == SPINNING) stop_spinning(task);
    task->state = WORKING;
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        /* Its whole process was told to stop, and stays so until SIGCONT. */
        ptrace(PTRACE_LISTEN, thread, 0, 0);
        return;
    }
    if (event == PTRACE_EVENT_EXIT) note_exit(task);
    else if (event == PTRACE_EVENT_STOP && was_interrupted) start_spinning(task);
    if (!event) note_signal(thread, task->last_signal = signal);
    ptrace(PTRACE_CONT, thread, 0, event ? 0L : (long)signal);
}
