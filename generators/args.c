/*---
about = "Stores n int arguments into a local array"
call = "${subject}(${range(1, n + 1) | join(', ')})"
[params]
n = { default = 8, min = 1, max = 1000 }
---*/
void ${subject}(
//% for i in range(n)
    int a${i}${"" if loop.last else ","}
//% endfor
) {
    int slots[${n}];
//% for i in range(n)
    slots[${i}] = a${i};
//% endfor
    KEEP(slots);
}
