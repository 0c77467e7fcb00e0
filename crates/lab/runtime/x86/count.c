/* Counts the calls of functions that were compiled with -pg -mfentry.
 *
 * Each executable and library has its own copy of this. Its counters are a shared mapping of a
 * sparse file, so they survive fork, _exit and signals. The file is named after the offset of
 * __fentry__, and holds a counter for every four bytes of code. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HIDDEN __attribute__((visibility("hidden")))

extern char __ehdr_start[] HIDDEN, __fentry__[] HIDDEN;
HIDDEN __attribute__((used)) unsigned long *coalmine_counters;

/* The code of any program is far smaller. */
static const size_t TABLE_BYTES = 1ul << 30;

__asm__(".text\n"
        ".globl __fentry__\n"
        ".hidden __fentry__\n"
        ".type __fentry__, @function\n"
        "__fentry__:\n"
        "    push %rax\n"
        "    push %rcx\n"
        "    mov 16(%rsp), %rax\n"
        "    lea __ehdr_start(%rip), %rcx\n"
        "    sub %rcx, %rax\n"
        "    shr $2, %rax\n"
        "    mov coalmine_counters(%rip), %rcx\n"
        "    jrcxz 1f\n"
        "    lock incq (%rcx, %rax, 8)\n"
        "1:  pop %rcx\n"
        "    pop %rax\n"
        "    ret\n"
        ".size __fentry__, . - __fentry__\n");

__attribute__((constructor(101))) static void coalmine_open_counters(void) {
    char path[4096], *folder = getenv("COALMINE_COUNTS");
    if (!folder) return;
    snprintf(path, sizeof path, "%s/%ld", folder, (long)(__fentry__ - __ehdr_start));
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, TABLE_BYTES)) abort();
    coalmine_counters = mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (coalmine_counters == MAP_FAILED) abort();
    close(file);
}
