/* Counts keys in a hash table that fills a core's own caches, so that each turn starts cold. */
#include <stdio.h>

enum { SLOTS = 1 << 17, KEYS = SLOTS / 2, LOOKUPS = 1200000 };
static struct slot { unsigned key, count; } table[SLOTS];

__attribute__((noinline)) static unsigned mixed(unsigned value) {
    value = (value ^ value >> 16) * 0x45d9f3b;
    return value ^ value >> 16;
}

__attribute__((noinline)) static unsigned counted(unsigned key) {
    unsigned at = mixed(key) % SLOTS;
    while (table[at].count && table[at].key != key) at = (at + 1) % SLOTS;
    table[at].key = key;
    return ++table[at].count;
}

int main(void) {
    /* Each key follows from the last count, so no miss overlaps another. */
    unsigned state = 1;
    for (int left = LOOKUPS; left--;) state = state * 1664525 + counted((state >> 8) % KEYS);
    return printf("%u\n", state) < 0;
}
