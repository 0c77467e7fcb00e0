/*---
about = "An untouched int[dummy] beside a filled int[n]"
[params]
dummy = { default = 350, min = 1, max = 16777216 }
n = { default = 100, min = 1, max = 16777216 }
---*/
void ${subject}(void) {
    int untouched[${dummy}];
    int slots[${n}];
    for (int i = 0; i < ${n}; i++)
        slots[i] = i;
    KEEP(untouched);
    KEEP(slots);
}
