/*---
about = "Writes the last element and the one `gap` earlier, and adds them"
require = ["gap < n"]
[params]
n = { default = 8000, min = 2, max = 16777216 }
gap = { default = 499, min = 1 }
---*/
int ${subject}(void) {
    int slots[${n}];
    /* Volatile, or two neighbouring stores would merge into one. */
    *(volatile int *)&slots[${n - 1}] = 1;
    *(volatile int *)&slots[${n - 1 - gap}] = 2;
    KEEP(slots);
    return slots[${n - 1}] + slots[${n - 1 - gap}];
}
