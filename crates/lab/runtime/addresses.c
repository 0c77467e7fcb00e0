/* Prints its canary and an address in each region, as a line of JSON. Given an argument, it does so
 * from two forked children instead. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include "machine.h"

static void region(const char *name, const volatile void *address) {
    if (address && address != MAP_FAILED) printf(",\"%s\":%lu", name, (unsigned long)address);
}

static int report(char **words) {
    unsigned long canary;
#if GLOBAL_GUARD
    canary = __stack_chk_guard;
#else
    READ_CANARY(canary);
#endif
    volatile char local = 0;
    void *heap = malloc(100), *second = dlopen("libm.so.6", RTLD_LAZY);
    printf("{\"canary\":%lu,\"map\":{\"stack\":%lu", canary, (unsigned long)&local);
    region("arguments", words[0]);
    region("heap", heap);
    region("mmap", mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    region("library", gnu_get_libc_version());
    region("second_library", second ? dlsym(second, "frexp") : 0);
    region("loader", (void *)getauxval(AT_BASE));
    region("vdso", (void *)getauxval(AT_SYSINFO_EHDR));
    region("executable", (void *)report);
    puts("}}");
    return 0;
}

int main(int count, char **words) {
    /* The heap is in place before a fork, as in any real program. */
    void *volatile first = count > 1 ? malloc(1) : 0;
    (void)first;
    for (int child = 0; count > 1 && child < 2; child++) {
        if (fork() == 0) return report(words);
        wait(0);
    }
    return count > 1 ? 0 : report(words);
}
