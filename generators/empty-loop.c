/*---
about = "The frame and loop of `fill`, with no body"
[params]
n = { default = 1000, min = 1, max = 16777216 }
---*/
void ${subject}(void) {
    int slots[${n}];
    /* Hiding the counter from the optimiser keeps the loop rolled, and costs no instruction. */
    for (int i = 0; i < ${n}; i++) {
#ifdef __OPTIMIZE__
        __asm__ volatile("" : "+r"(i));
#endif
    }
    KEEP(slots);
}
