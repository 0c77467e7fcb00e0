/* `leaf` or `fill` as people would write them, with N given on the command line. */
void subject(void);

void subject(void) {
    int slots[N];
#ifdef FILL
    for (int i = 0; i < N; i++)
        slots[i] = i;
#else
    slots[N - 1] = 1;
#endif
    __asm__ volatile("" : : "r"(slots) : "memory");
}
