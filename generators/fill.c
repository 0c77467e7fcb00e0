/*---
about = "Writes every element of a local array"
[params]
n = { default = 1000, min = 1, max = 67108864 }
type = { default = "int", one_of = ["char", "short", "int", "long", "double"] }
---*/
void ${subject}(void) {
    ${type} slots[${n}];
    for (int i = 0; i < ${n}; i++)
        slots[i] = (${type})i;
    KEEP(slots);
}
