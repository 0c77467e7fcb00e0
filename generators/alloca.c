/*---
about = "One store into n bytes that are allocated on the stack at run time"
call = "${subject}(${n})"
[params]
n = { default = 64, min = 1, max = 67108864 }
---*/
void ${subject}(unsigned long size) {
    char *buffer = __builtin_alloca(size);
    buffer[size - 1] = 1;
    KEEP(buffer);
}
