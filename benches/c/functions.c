/* functions WAY CALLS: a program of 70 functions, in which one is called as often as is asked and pays
 * for a canary, for probes or for zeroing. Others have the same protections, and hardly run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define KEEP(object) __asm__ volatile("" : : "r"(object) : "memory")

static unsigned table[4096];

#define WORKER(n)                                                       \
    APART unsigned worker_##n(unsigned state) {                         \
        for (int step = 0; step < 20 + n; step++) {                     \
            state = state * 1664525 + n + table[state >> 20];           \
            table[step * n % 4096] ^= state >> (n % 7);                 \
        }                                                               \
        return state;                                                   \
    }
#define EIGHT(each, tens) each(tens##0) each(tens##1) each(tens##2) each(tens##3) each(tens##4) each(tens##5) each(tens##6) each(tens##7)
#define ALL(each) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3) EIGHT(each, 4) EIGHT(each, 5) EIGHT(each, 6) EIGHT(each, 7) EIGHT(each, 8)
#define CALL(n) state = worker_##n(state);
ALL(WORKER)

APART unsigned by_canary(unsigned state) {
    char bytes[16];
    KEEP(bytes);
    return state;
}

APART unsigned by_probes(unsigned state) {
    char bytes[512 << 10];
    KEEP(bytes);
    return state;
}

APART unsigned by_zeroing(unsigned state) {
    char bytes[16 << 10];
    KEEP(bytes);
    return state;
}

APART unsigned hardly_ever(unsigned state) {
    char bytes[8 << 10];
    KEEP(bytes);
    return state;
}

/* It is called often, and its buffer lies in a branch that is never taken. */
APART unsigned decoy(unsigned state) {
    if (state == 1 && table[0] == 1 && table[1] == 1) {
        char bytes[2 << 10];
        KEEP(bytes);
    }
    return state + 1;
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    double calls = atof(arguments[2]), owed = 0;
    char way = arguments[1][0];
    unsigned state = hardly_ever(7);
    for (int round = 0; round < 3000; round++) {
        ALL(CALL)
        state = decoy(state);
        int now = owed += calls;
        owed -= now;
        if (way == 'c') while (now--) state = by_canary(state);
        if (way == 'p') while (now--) state = by_probes(state);
        if (way == 'z') while (now--) state = by_zeroing(state);
    }
    printf("%u\n", state);
}
