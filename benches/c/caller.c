/* A plain stand-alone program: it calls the subject as often as its argument says, and prints the
   nanoseconds that one call took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void subject(void);

int main(int argc, char **argv) {
    long calls = argc > 1 ? atol(argv[1]) : 100000;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
#ifdef SHIFT
    /* Stands for whatever code a program has before its loop. */
    __asm__ volatile(".fill %c0, 1, 0x90" : : "i"(SHIFT));
#endif
    for (long i = 0; i < calls; i++)
        subject();
    clock_gettime(CLOCK_MONOTONIC, &end);
    double ns = (double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec);
    printf("%f\n", ns / (double)calls);
    return 0;
}
