/* Draws addresses across user space. */
#include "permute.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>

static const uintptr_t GIB = 1ul << 30;

uint64_t random_below(uint64_t limit) {
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits) abort();
    return (uint64_t)((unsigned __int128)bits * limit >> 64);
}

uintptr_t random_place(uintptr_t size, const struct range *taken, size_t count) {
    /* The lowest addresses are left to non-PIE executables and to MAP_32BIT. */
    const uintptr_t low = 4 * GIB, high = (1ul << 47) - GIB;
    for (int tries = 0; tries < 100 && size < high - low; tries++) {
        uintptr_t start = low + PAGE * random_below((high - low - size) / PAGE);
        size_t clear = 0;
        while (clear < count && (start + size <= taken[clear].start || start >= taken[clear].end)) clear++;
        if (clear == count) return start;
    }
    return 0;
}

bool read_stat(pid_t process, uintptr_t fields[STAT_FIELDS]) {
    char text[2048];
    snprintf(text, sizeof text, "/proc/%d/stat", process);
    FILE *file = fopen(text, "r");
    if (!file) return false;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    /* The second field is a name in brackets, which may hold anything. */
    char *at = strrchr(text, ')');
    for (int field = 3; field < STAT_FIELDS; field++) {
        if (!at || !(at = strchr(at, ' '))) return false;
        fields[field] = strtoul(++at, NULL, 10);
    }
    return true;
}

struct range stack_room(pid_t process, uintptr_t top) {
    struct rlimit limit = {0, 0};
    prlimit(process, RLIMIT_STACK, NULL, &limit);
    uintptr_t room = GIB + (limit.rlim_cur < 63 * GIB ? limit.rlim_cur : 63 * GIB);
    return (struct range){top - room, top};
}

struct range heap_room(uintptr_t start) { return (struct range){start, start + 64 * GIB}; }
