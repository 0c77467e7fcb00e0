/* renew-canary: preloaded, it gives each child of fork a fresh canary.
 *
 * The child may return through frames that are older than the fork, so each copy of the old canary
 * in its live stack is replaced too. vfork and posix_spawn run no handlers, and must not: their
 * child shares the parent's memory. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>

extern void *__libc_stack_end;
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *owner);

static __thread __attribute__((tls_model("initial-exec"))) struct { uintptr_t low, high; } stack;

/* Going through libc would cost the child a page fault or two. */
static inline long call_kernel(long number, void *first, long second) {
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(0L) : "rcx", "r11", "memory");
    return number;
}

/* In the parent, where it is safe to allocate. */
static void find_stack(void) {
    pthread_attr_t attributes;
    void *low;
    size_t size;
    if (stack.high || pthread_getattr_np(pthread_self(), &attributes)) return;
    if (!pthread_attr_getstack(&attributes, &low, &size)) {
        stack.low = (uintptr_t)low;
        stack.high = stack.low + size;
    }
    pthread_attr_destroy(&attributes);
}

static void renew(void) {
    uintptr_t *word = __builtin_frame_address(0), *end = (uintptr_t *)stack.high, old, fresh = 0;
    stack_t alternate = {0};
    call_kernel(SYS_sigaltstack, NULL, (long)&alternate);
    /* From a signal stack or a coroutine's, the older frames cannot be found. */
    if ((uintptr_t)word < stack.low || word >= end || alternate.ss_flags & SS_ONSTACK) return;
    /* The low byte stays zero, to stop string functions. */
    if (call_kernel(SYS_getrandom, (char *)&fresh + 1, sizeof fresh - 1) != sizeof fresh - 1) return;
    __asm__ volatile("mov %%fs:0x28, %0" : "=r"(old));
    for (; word < end; word++)
        if (*word == old) *word = fresh;
    __asm__ volatile("mov %0, %%fs:0x28" : : "r"(fresh) : "memory");
}

__attribute__((constructor)) static void install(void) {
    /* For the main thread pthread_getattr_np reads /proc, which is slow and may be absent. */
    const rlim_t most = 1ul << 30;
    struct rlimit limit = {most, most};
    getrlimit(RLIMIT_STACK, &limit);
    stack.high = (uintptr_t)__libc_stack_end;
    stack.low = stack.high - (limit.rlim_cur < most ? limit.rlim_cur : most);
    __register_atfork(find_stack, NULL, renew, NULL);
}
