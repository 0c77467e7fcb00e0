/* A generator whose machine code shows which settings a compiler really applied. See evidence.rs. */
#include <stdlib.h>
#include <string.h>

#define LIBC(name) name
#include "witnesses.h"

static int (*volatile called)(const int *, int) = witness_plain;
static const char *volatile text = "text";
static volatile size_t size = 16;

void ${subject}(void);
void ${subject}(void) {
    int sum = (int)size;
    witness_chars();
    witness_ints();
    sum = witness_plain(&sum, sum);
    witness_marked();
    witness_large();
    witness_copy(text);
    witness_sized_copy(text, size);
    witness_unset();
    sum += witness_index(size) + witness_indirect(called, sum);
    KEEP(sum);
}
