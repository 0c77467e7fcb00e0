/* opened LOG COMMAND…: runs a command, and logs every path that any of its processes uses.
 *
 * A seccomp filter stops a process only at the system calls below, and ptrace reads their arguments.
 * So it also sees static programs, which a preloaded library would miss. Each entry of the log is
 * a letter, a path and a zero byte. The last is a full stop, unless something may have been missed.
 * Where the kernel refuses to trace, the command runs all the same. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <search.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum letter { READ = 'r', WRITTEN = 'w', LISTED = 'l', COMPLETE = '.' };
enum { NONE = -1, GET_SYSCALL_INFO = 0x420e, PAGE = 4096 };

/* Each member after the numbers is the index of an argument. */
static const struct call {
    int number_64, number_32, folder, path, open_flags, at_flags;
} CALLS[] = {
    {SYS_open, 5, NONE, 0, 1, NONE},
    {SYS_openat, 295, 0, 1, 2, NONE},
    {437 /* openat2 */, 437, 0, 1, NONE, NONE},
    {SYS_execve, 11, NONE, 0, NONE, NONE},
    {322 /* execveat */, 358, 0, 1, NONE, NONE},
    {SYS_access, 33, NONE, 0, NONE, NONE},
    {SYS_faccessat, 307, 0, 1, NONE, NONE},
    {439 /* faccessat2 */, 439, 0, 1, NONE, NONE},
    {SYS_stat, 195, NONE, 0, NONE, NONE},
    {SYS_lstat, 196, NONE, 0, NONE, NONE},
    {SYS_newfstatat, 300, 0, 1, NONE, 3},
    {332 /* statx */, 383, 0, 1, NONE, NONE},
    {SYS_readlink, 85, NONE, 0, NONE, NONE},
    {SYS_readlinkat, 305, 0, 1, NONE, NONE},
    {SYS_chdir, 12, NONE, 0, NONE, NONE},
    {SYS_link, 9, NONE, 0, NONE, NONE},
    {SYS_linkat, 303, 0, 1, NONE, NONE},
    {SYS_getdents, 141, 0, NONE, NONE, NONE},
    {SYS_getdents64, 220, 0, NONE, NONE, NONE},
    /* What goes through such a ring cannot be seen. */
    {425 /* io_uring_setup */, 425, NONE, NONE, NONE, NONE},
};
enum { CALL_COUNT = sizeof CALLS / sizeof *CALLS };

/* The kernel's ptrace_syscall_info at a seccomp stop, which older headers lack. */
struct stop {
    uint32_t kind, arch;
    uint64_t instruction, stack, number, arguments[6];
    uint32_t index;
};

static FILE *log_file;
static void *logged;
static int stops, missed;

static void filter_calls(void) {
#define LOAD(field) (struct sock_filter) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, field)
#define SKIP_UNLESS(value, count) (struct sock_filter) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
    struct sock_filter code[2 * 7 * CALL_COUNT + 1], *next = code;
    for (int index = 0; index < 2 * CALL_COUNT; index++) {
        const struct call *call = &CALLS[index / 2];
        int is_32 = index % 2, extra = call->at_flags == NONE ? 0 : 2;
        *next++ = LOAD(offsetof(struct seccomp_data, arch));
        *next++ = SKIP_UNLESS(is_32 ? AUDIT_ARCH_I386 : AUDIT_ARCH_X86_64, 3 + extra);
        *next++ = LOAD(offsetof(struct seccomp_data, nr));
        *next++ = SKIP_UNLESS(is_32 ? call->number_32 : call->number_64, 1 + extra);
        /* This is how glibc's fstat asks about a file that is open already. */
        if (extra) {
            *next++ = LOAD(offsetof(struct seccomp_data, args) + 8 * call->at_flags);
            *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AT_EMPTY_PATH, 1, 0);
        }
        *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE | index / 2);
    }
    *next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {next - code, code};
    if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static int compare(const void *one, const void *other) { return strcmp(one, other); }

static void log_once(enum letter letter, const char *path) {
    char *entry;
    if (asprintf(&entry, "%c%s", letter, path) < 0) abort();
    if (*(char **)tsearch(entry, &logged, compare) == entry) fwrite(entry, strlen(entry) + 1, 1, log_file);
    else free(entry);
}

/* Reads a link in a process's folder of /proc. `number` completes a name that has %d in it. */
static int read_link(pid_t process, const char *name, int number, char path[PATH_MAX]) {
    char link[64];
    int start = snprintf(link, sizeof link, "/proc/%d/", process);
    snprintf(link + start, sizeof link - start, name, number);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length >= 0) path[length] = 0;
    /* A call that names no open descriptor fails, and a process that is gone reads nothing. */
    else if (errno != ENOENT) missed = 1;
    return length >= 0;
}

static int starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

/* Also logs where its links lead, as the command may remove those. */
static void log_path(enum letter letter, const char *path) {
    int is_device = starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/");
    if (*path != '/' || is_device || starts_with(path, "/proc/") || starts_with(path, "/sys/")) return;
    log_once(letter, path);
    char real[PATH_MAX];
    int file = open(path, O_PATH);
    if (file < 0) return;
    if (read_link(getpid(), "fd/%d", file, real) && *real == '/') log_once(letter, real);
    close(file);
}

static int read_text(pid_t process, uint64_t address, char text[PATH_MAX]) {
    /* It may end just before a page that is not mapped. */
    size_t first = PAGE - address % PAGE;
    struct iovec to = {text, PATH_MAX};
    struct iovec from[] = {{(void *)address, first}, {(void *)(address + first), PATH_MAX - first}};
    ssize_t length = process_vm_readv(process, &to, 1, from, 2, 0);
    if (length < 0 && errno != EFAULT && errno != ESRCH) missed = 1;
    return length > 0 && memchr(text, 0, length);
}

static int is_logged(enum letter letter, const char *path) {
    char entry[2 * PATH_MAX + 1] = {letter};
    strcpy(entry + 1, path);
    return tfind(entry, &logged, compare) != NULL;
}

static void log_call(pid_t process) {
    struct stop stop = {0};
    stops++;
    if (syscall(SYS_ptrace, GET_SYSCALL_INFO, process, sizeof stop, &stop) < 0) {
        missed |= errno != ESRCH;
        return;
    }
    const struct call *call = stop.index < CALL_COUNT ? &CALLS[stop.index] : NULL;
    if (!call || (call->folder == NONE && call->path == NONE)) {
        missed = 1;
        return;
    }
    char name[PATH_MAX] = "", path[2 * PATH_MAX] = "";
    if (call->path != NONE && (!read_text(process, stop.arguments[call->path], name) || !*name)) return;
    int folder = call->folder == NONE ? AT_FDCWD : (int)stop.arguments[call->folder];
    if (*name != '/') {
        if (!read_link(process, folder == AT_FDCWD ? "cwd" : "fd/%d", folder, path)) return;
        if (*name) strcat(path, "/");
    }
    strcat(path, name);
    /* realpath asks about each folder of every path, so most of these are known already. */
    if (call->number_64 == SYS_readlink && is_logged(READ, path)) return;
    int flags = call->open_flags == NONE ? O_RDONLY : (int)stop.arguments[call->open_flags];
    if ((flags & O_ACCMODE) != O_RDONLY) log_path(WRITTEN, path);
    if ((flags & O_ACCMODE) != O_WRONLY) log_path(call->path == NONE ? LISTED : READ, path);
}

/* Gives the command's status. */
static int follow(pid_t command) {
    for (;;) {
        int status;
        pid_t process = waitpid(-1, &status, __WALL);
        if (process < 0) perror("waitpid"), exit(1);
        if (!WIFSTOPPED(status)) {
            if (process == command) return status;
            continue;
        }
        int event = status >> 16;
        long signal = WSTOPSIG(status);
        char path[PATH_MAX];
        if (event == PTRACE_EVENT_SECCOMP) log_call(process);
        /* The kernel opens a script's interpreter by itself. */
        if (event == PTRACE_EVENT_EXEC && read_link(process, "exe", 0, path)) log_path(READ, path);
        int is_stopped_by_a_signal = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
        ptrace(is_stopped_by_a_signal ? PTRACE_LISTEN : PTRACE_CONT, process, 0L, event ? 0L : signal);
    }
}

int main(int count, char **arguments) {
    int go[2];
    if (count < 3) return 2;
    if (!(log_file = fopen(arguments[1], "we")) || pipe2(go, O_CLOEXEC)) return perror(arguments[1]), 1;
    pid_t command = fork();
    if (command < 0) return perror("fork"), 1;
    char is_traced = 0;
    if (command == 0) {
        close(go[1]);
        if (read(go[0], &is_traced, 1) == 1 && is_traced) filter_calls();
        execvp(arguments[2], arguments + 2);
        perror(arguments[2]);
        _exit(127);
    }
    /* Without its tracer a process could open nothing, so what the command leaves running ends with it. */
    long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                   PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    is_traced = !ptrace(PTRACE_SEIZE, command, 0L, options);
    if (write(go[1], &is_traced, 1) != 1) return perror("write"), 1;
    int status = follow(command);
    if (stops && !missed && !ferror(log_file)) log_once(COMPLETE, "");
    fclose(log_file);
    if (WIFSIGNALED(status)) raise(WTERMSIG(status));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
