/* A small bytecode machine, whose speed hangs on calls, branches and where its code lies. */
#include <stdio.h>

#ifndef PERCENT
#define PERCENT 100
#endif

/* Data, so that more work is the same code. */
volatile unsigned percent = PERCENT;

#define STEP(name, result) \
    __attribute__((noinline)) static unsigned name(unsigned *cells, unsigned value) { return result; }

STEP(add, value + cells[value % 256])
STEP(store, cells[value >> 24] = value ^ 0x9e3779b9)
STEP(multiply, value * 1664525 + cells[3])
STEP(turn, cells[7] ^ (value << 5 | value >> 27))

int main(void) {
    static unsigned cells[256];
    unsigned char code[64];
    unsigned value = 1;
    for (int at = 0; at < 64; at++) code[at] = (value = value * 1664525 + 1013904223) >> 30;
    for (unsigned turns = TURNS * percent; turns--;)
        for (int at = 0; at < 64; at++) switch (code[at]) {
            case 0: value = add(cells, value); break;
            case 1: value = store(cells, value); break;
            case 2: value = multiply(cells, value); break;
            default: value = turn(cells, value);
        }
    return fprintf(stderr, "%u\n", value) < 0;
}
