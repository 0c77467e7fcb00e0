/* permute COMMAND…: runs a command with its stack, heap and mappings at independent addresses.
 *
 * This process becomes the command, so its id, streams, signals and exit status are the command's
 * own. A detached tracer follows it and all its descendants. The tracer moves each new image, and
 * gives a random hint to each mmap that names no address. */
#include "permute.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

/* Remembers the rooms of the threads that mapped something lately. */
static struct known {
    pid_t thread;
    struct range rooms[2];
} known[256];

static struct known *slot(pid_t thread) { return &known[thread % 256]; }

static void hint(pid_t thread) {
    struct user_regs_struct registers;
    struct known *own = slot(thread);
    uintptr_t stat[STAT_FIELDS] = {0};
    if (own->thread != thread) {
        read_stat(thread, stat);
        *own = (struct known){thread, {stack_room(thread, stat[START_STACK]), heap_room(stat[START_BRK])}};
    }
    if (ptrace(PTRACE_GETREGS, thread, 0, &registers) || registers.orig_rax != SYS_mmap || registers.rdi) return;
    if (registers.r10 & (MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_32BIT)) return;
    ptrace(PTRACE_POKEUSER, thread, offsetof(struct user_regs_struct, rdi), random_place(registers.rsi, own->rooms, 2));
}

/* A process that cannot be permuted must not run as if it were. */
static void refuse(pid_t process, const char *why) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/2", process);
    int errors = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
    dprintf(errors, "permute: %s\n", why);
    close(errors);
    kill(process, SIGKILL);
}

static void trace(void) {
    int status;
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        if (thread < 0) continue;
        int event = status >> 16, signal = WSTOPSIG(status);
        if (!WIFSTOPPED(status) || event == PTRACE_EVENT_EXEC) slot(thread)->thread = 0;
        if (!WIFSTOPPED(status)) continue;
        if (event == PTRACE_EVENT_SECCOMP) hint(thread);
        const char *why = event == PTRACE_EVENT_EXEC ? permute_image(thread) : NULL;
        if (why) refuse(thread, why);
        bool is_job_control = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
        ptrace(is_job_control ? PTRACE_LISTEN : PTRACE_CONT, thread, 0, event ? 0 : signal);
    }
}

static _Noreturn void be_tracer(pid_t command, int line) {
    const long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                         PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    int answer = getpid();
    setsid();
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    if (write(line, &answer, sizeof answer) < 0 || read(line, &answer, sizeof answer) <= 0 || chdir("/")) _exit(1);
    answer = ptrace(PTRACE_SEIZE, command, 0, options) ? errno : 0;
    if (write(line, &answer, sizeof answer) < 0) _exit(1);
    /* Or a reader of the command's output would wait for the tracer too. */
    if (syscall(SYS_close_range, 0, ~0u, 0))
        for (int file = 0; file < 1024; file++) close(file);
    trace();
    _exit(0);
}

static _Noreturn void fail(const char *what) {
    fprintf(stderr, "permute: %s: %s\n", what, strerror(errno));
    exit(125);
}

static void start_tracer(void) {
    int line[2], answer;
    pid_t command = getpid(), between;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) || (between = fork()) < 0) fail("cannot start the tracer");
    if (between == 0) {
        /* As a grandchild it stays out of the command's waits. */
        close(line[0]);
        if (fork() == 0) be_tracer(command, line[1]);
        _exit(0);
    }
    close(line[1]);
    waitpid(between, NULL, 0);
    if (read(line[0], &answer, sizeof answer) <= 0) fail("cannot start the tracer");
    prctl(PR_SET_PTRACER, answer);
    if (write(line[0], &answer, sizeof answer) < 0 || read(line[0], &answer, sizeof answer) <= 0 || (errno = answer))
        fail("this host forbids ptrace, or the process is traced already");
    close(line[0]);
}

static void report_mappings(void) {
#define UNLESS(field, value, skip) \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (field)), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (value), 0, (skip))
    struct sock_filter filter[] = {
        UNLESS(offsetof(struct seccomp_data, arch), AUDIT_ARCH_X86_64, 7),
        UNLESS(offsetof(struct seccomp_data, nr), SYS_mmap, 5),
        UNLESS(offsetof(struct seccomp_data, args), 0, 3),
        UNLESS(offsetof(struct seccomp_data, args) + 4, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    /* Without the flag, older kernels also turn on a speculation defence, whose cost is not ours. */
    for (int tries = 0; syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program); tries++)
        if (tries || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) fail("this host forbids seccomp");
}

int main(int count, char **arguments) {
    if (count < 2) return 125;
    start_tracer();
    report_mappings();
    execvp(arguments[1], arguments + 1);
    int error = errno;
    fprintf(stderr, "error: cannot run %s: %s\n", arguments[1], strerror(error));
    return error == ENOENT ? 127 : 126;
}
