/*---
about = "One store into a local array"
[params]
n = { default = 20, min = 1, max = 67108864 }
type = { default = "int", one_of = ["char", "short", "int", "long", "double"] }
---*/
void ${subject}(void) {
    ${type} slots[${n}];
    slots[${n - 1}] = 1;
    KEEP(slots);
}
