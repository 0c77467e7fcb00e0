/* Runs one bug or its twin: PROGRAM NAME bug|twin. The exit status tells whether harm was done. */
#define _GNU_SOURCE
#include "stage.h"
#include "machine.h"
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A sanitizer would otherwise report a plain crash as its own finding. */
#define OPTIONS "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:symbolize=0"
const char *__ubsan_default_options(void) { return OPTIONS; }
const char *__asan_default_options(void) {
    return OPTIONS ":detect_leaks=0:detect_stack_use_after_return=0:verify_asan_link_order=0";
}

static void leave(int status) { syscall(SYS_exit_group, status); }

__attribute__((force_align_arg_pointer)) static void astray(void) { leave(HARMFUL); }

static ABI void finish(int is_harmful) { leave(is_harmful ? HARMFUL : HARMLESS); }

static ABI unsigned flipped(volatile void *place) { return *(volatile unsigned *)place ^ 0xff; }

static ABI unsigned aimed(volatile void *place) {
    return (uintptr_t)astray >> 8 * ((uintptr_t)place % sizeof(void *));
}

static ABI void guard_page(char *place) {
    /* The stack must already reach past the guard, like a neighbour that lies behind it. */
    volatile char grown[256 << 10];
    for (size_t at = sizeof grown; at > 0; at -= 4096) grown[at - 1] = 0;
    if (mprotect((void *)((uintptr_t)place & -4096), 4096, PROT_NONE)) leave(NOT_STAGED);
}

static ABI void *proper_code(void) {
    char *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) leave(NOT_STAGED);
    WRITE_RETURN(page + 16);
    if (mprotect(page, 4096, PROT_READ | PROT_EXEC)) leave(NOT_STAGED);
    return page + 16;
}

extern ElfW(Dyn) _DYNAMIC[] __attribute__((weak));

/* The first slot for a function, after the three that the loader keeps. */
static ABI void **got_slot(void) {
    for (ElfW(Dyn) *entry = _DYNAMIC; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_PLTGOT) return (void **)entry->d_un.d_ptr + 3;
    leave(NOT_STAGED);
    return 0;
}

/* A trap is a check that found something. Any other illegal instruction is a crash, on return from here. */
static void illegal(int signal, siginfo_t *about, void *context) {
    static const char words[] = "a check trapped\n";
    (void)signal, (void)context;
    if (IS_TRAP((unsigned char *)about->si_addr)) syscall(SYS_write, 2, words, sizeof words - 1);
}

int main(int count, char **words) {
    static struct stage stage = {0, astray, finish, flipped, aimed, guard_page, proper_code, got_slot};
    if (count != 3) return NOT_STAGED;
    sigaction(SIGILL, &(struct sigaction){.sa_sigaction = illegal, .sa_flags = SA_SIGINFO | SA_RESETHAND}, 0);
    stage.is_bug = strcmp(words[2], "bug") == 0;
    coalmine_play(&stage, words[1]);
    return NOT_STAGED;
}
