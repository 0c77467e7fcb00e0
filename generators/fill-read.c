/*---
about = "Fills a local array, then adds two elements and returns one"
[params]
n = { default = 1000, min = 1, max = 16777216 }
---*/
int ${subject}(void) {
    int slots[${n}];
    for (int i = 0; i < ${n}; i++)
        slots[i] = i;
    KEEP(slots);
    slots[0] = slots[${n // 2}] + slots[${n - 1}];
    KEEP(slots);
    return slots[0];
}
