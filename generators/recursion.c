/*---
about = "A chain of `depth` calls, each with a char[n] (none when n is 0)"
call = "${subject}(${depth})"
[params]
depth = { default = 16, min = 1, max = 1000000 }
n = { default = 16, min = 0, max = 67108864 }
---*/
__attribute__((noinline)) void ${subject}(int depth) {
//% if n > 0
    char buffer[${n}];
    buffer[${n - 1}] = 1;
//% endif
    if (depth > 1)
        ${subject}(depth - 1);
    /* Work after the call keeps it from becoming a jump. */
//% if n > 0
    KEEP(buffer);
//% else
    KEEP(depth);
//% endif
}
