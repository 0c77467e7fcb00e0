/*---
about = "Copies a string that just fits into char[n]"
[params]
n = { default = 100, min = 1, max = 67108864 }
---*/
#include <string.h>

static char ${subject}_text[${n}];
/* Read through a volatile pointer, the string has no length that the optimiser could use. */
static const char *volatile ${subject}_source;

void ${subject}_setup(void) {
    for (long i = 0; i < ${n - 1}; i++)
        ${subject}_text[i] = 'x';
    ${subject}_source = ${subject}_text;
}

void ${subject}(void) {
    char buffer[${n}];
    strcpy(buffer, ${subject}_source);
    KEEP(buffer);
}
