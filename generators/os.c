/*---
about = "One operation of the operating system, under `stack` KiB of live frames"
[params.operation]
default = "fork"
one_of = [
    "null-call", "read", "write", "stat", "open-close", "select", "signal-install",
    "signal-catch", "fork", "fork-exec", "shell", "file-create-delete", "mmap", "page-fault",
    "context-switch", "protection-fault", "file-reread", "pipe-latency", "pipe-bandwidth",
    "unix-latency", "unix-bandwidth", "tcp-latency", "tcp-bandwidth", "udp-latency",
    "udp-bandwidth",
]
[params.stack]
default = 0
min = 0
max = 4096
---*/
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* An operation that fails must not be timed as if it had worked. */
#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), abort()))
/* Every point and layout uses these two descriptors, so that each set-up can undo the last. */
#define IN 200
#define OUT 201
#define BLOCK 32768

//% set pipes = operation in ["pipe-latency", "pipe-bandwidth"]
//% set unix = operation in ["unix-latency", "unix-bandwidth"]
//% set tcp = operation in ["tcp-latency", "tcp-bandwidth"]
//% set udp = operation in ["udp-latency", "udp-bandwidth"]
//% set talks = pipes or unix or tcp or udp or operation == "context-switch"
//% set answer = 8 if operation == "context-switch" else 1
//% set question = 65536 if "bandwidth" in operation else answer
static char ${subject}_bytes[BLOCK] = {1};

//% if talks
/* Moves so many bytes through a descriptor, in blocks that fit a datagram. */
static void ${subject}_move(int file, long size, int out) {
    for (long done; size > 0; size -= done) {
        size_t part = size < BLOCK ? (size_t)size : BLOCK;
        done = out ? write(file, ${subject}_bytes, part) : read(file, ${subject}_bytes, part);
        MUST(done > 0);
    }
}

/* The ends that this process reads and writes, then its partner's. */
static void ${subject}_connect(int *ends) {
//% if pipes
    int there[2], back[2];
    MUST(!pipe(there) && !pipe(back));
    ends[0] = back[0], ends[1] = there[1], ends[2] = there[0], ends[3] = back[1];
//% elif operation == "context-switch"
    ends[3] = dup(ends[0] = eventfd(0, 0));
    ends[2] = dup(ends[1] = eventfd(0, 0));
//% else
    int pair[2];
//% if unix
    MUST(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
//% else
    struct sockaddr_in places[2] = {{0}, {0}};
    socklen_t size = sizeof *places;
    for (int i = 0; i < 2; i++) {
        places[i].sin_family = AF_INET, places[i].sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        pair[i] = socket(AF_INET, ${"SOCK_STREAM" if tcp else "SOCK_DGRAM"}, 0);
        MUST(!bind(pair[i], (void *)&places[i], size) && !getsockname(pair[i], (void *)&places[i], &size));
    }
//% if tcp
    int listener = pair[1], on = 1;
    struct linger at_once = {1, 0};
    MUST(!listen(listener, 1) && !connect(pair[0], (void *)&places[1], size));
    MUST((pair[1] = accept(listener, NULL, NULL)) >= 0 && !close(listener));
    for (int i = 0; i < 2; i++)
        MUST(!setsockopt(pair[i], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) &&
             !setsockopt(pair[i], SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once));
//% else
    MUST(!connect(pair[0], (void *)&places[1], size) && !connect(pair[1], (void *)&places[0], size));
//% endif
//% endif
    ends[1] = dup(ends[0] = pair[0]);
    ends[3] = dup(ends[2] = pair[1]);
//% endif
}
//% elif operation == "protection-fault"
static sigjmp_buf ${subject}_way_back;
static void ${subject}_handler(int number) { siglongjmp(${subject}_way_back, number); }
//% elif operation in ["signal-install", "signal-catch"]
static void ${subject}_handler(int number) { KEEP(number); }
//% endif

void ${subject}_setup(void) {
    /* A partner is noted as the owner of the descriptor. */
    pid_t partner = fcntl(IN, F_GETOWN);
    if (partner > 0) MUST(!kill(partner, SIGKILL) && waitpid(partner, NULL, 0) == partner);
    close(IN), close(OUT);
    signal(SIGSEGV, SIG_DFL);
    int ends[4] = {-1, -1, -1, -1};
    KEEP(${subject}_bytes);
//% if talks
    ${subject}_connect(ends);
    MUST((partner = fork()) >= 0);
    while (partner == 0) ${subject}_move(ends[2], ${question}, 0), ${subject}_move(ends[3], ${answer}, 1);
    MUST(!fcntl(ends[0], F_SETOWN, partner));
//% elif operation in ["mmap", "file-reread"]
    ends[1] = dup(ends[0] = open("reread", O_RDWR | O_CREAT, 0600));
    for (long at = lseek(ends[0], 0, SEEK_END); at < 32 * BLOCK; at += BLOCK)
        MUST(write(ends[0], ${subject}_bytes, BLOCK) == BLOCK);
//% else
    ends[0] = open("/dev/zero", O_RDONLY), ends[1] = open("/dev/null", O_WRONLY);
//% endif
    MUST(dup2(ends[0], IN) == IN && dup2(ends[1], OUT) == OUT);
    for (int i = 0; i < 4; i++) close(ends[i]);
//% if operation == "signal-catch"
    signal(SIGUSR1, ${subject}_handler);
//% elif operation == "protection-fault"
    signal(SIGSEGV, ${subject}_handler);
//% endif
}

__attribute__((noinline)) static void ${subject}_operation(void) {
//% if talks
    ${subject}_move(OUT, ${question}, 1);
    ${subject}_move(IN, ${answer}, 0);
//% elif operation == "null-call"
    MUST(syscall(SYS_getppid) >= 0);
//% elif operation == "read"
    MUST(read(IN, ${subject}_bytes, 1) == 1);
//% elif operation == "write"
    MUST(write(OUT, ${subject}_bytes, 1) == 1);
//% elif operation == "stat"
    struct stat about;
    MUST(!stat("/dev/null", &about));
//% elif operation == "open-close"
    MUST(!close(open("/dev/null", O_RDONLY)));
//% elif operation == "select"
    fd_set ready;
    FD_ZERO(&ready);
    FD_SET(IN, &ready);
    FD_SET(OUT, &ready);
    MUST(select(OUT + 1, &ready, NULL, NULL, NULL) == 2);
//% elif operation == "signal-install"
    MUST(signal(SIGUSR2, ${subject}_handler) != SIG_ERR);
//% elif operation == "signal-catch"
    MUST(!raise(SIGUSR1));
//% elif operation in ["fork", "fork-exec", "shell"]
    int status;
    pid_t child = fork();
//% if operation == "fork-exec"
    if (child == 0) execl("/bin/true", "true", (char *)NULL), _exit(1);
//% elif operation == "shell"
    if (child == 0) execl("/bin/sh", "sh", "-c", "/bin/true", (char *)NULL), _exit(1);
//% else
    if (child == 0) _exit(0);
//% endif
    MUST(child > 0 && waitpid(child, &status, 0) == child && status == 0);
//% elif operation == "file-create-delete"
    MUST(!close(creat("created", 0600)) && !unlink("created"));
//% elif operation == "mmap"
    volatile char *file = mmap(NULL, 32 * BLOCK, PROT_READ, MAP_SHARED, IN, 0);
    MUST(file != MAP_FAILED && file[0] == 1 && !munmap((void *)file, 32 * BLOCK));
//% elif operation == "page-fault"
    static char pages[8192];
    volatile char *page = pages + -(unsigned long)pages % 4096;
    MUST(!madvise((void *)page, 4096, MADV_DONTNEED));
    *page = 1;
//% elif operation == "protection-fault"
    static const char constant = 1;
    volatile char *volatile place = (char *)&constant;
    if (!sigsetjmp(${subject}_way_back, 1)) *place = 2, abort();
//% elif operation == "file-reread"
    for (long at = 0; at < 32 * BLOCK; at += BLOCK) MUST(pread(IN, ${subject}_bytes, BLOCK, at) == BLOCK);
//% endif
}

//% if stack > 0
/* Each frame takes about a quarter of a KiB, and gets a canary from any protector. */
__attribute__((noinline)) static void ${subject}_descend(int frames) {
    char array[232];
    KEEP(array);
    frames > 1 ? ${subject}_descend(frames - 1) : ${subject}_operation();
    KEEP(array);
}
//% endif

void ${subject}(void) {
//% if stack > 0
    ${subject}_descend(${4 * stack});
//% else
    ${subject}_operation();
//% endif
    __asm__ volatile("");
}
