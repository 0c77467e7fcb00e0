/* A generator whose machine code shows which settings a compiler really applied. See evidence.rs. */
#include <stdlib.h>
#include <string.h>

#define WITNESS(declaration) declaration __attribute__((noinline)); declaration

WITNESS(void witness_chars(void)) {
    char array[16];
    KEEP(array);
}

WITNESS(void witness_ints(void)) {
    int array[16];
    KEEP(array);
}

WITNESS(int witness_plain(const int *a, int b)) {
    return *a + b;
}

#ifndef __clang__
__attribute__((stack_protect))
#endif
WITNESS(void witness_marked(void)) {
}

WITNESS(void witness_large(void)) {
    char array[20000];
    KEEP(array);
}

WITNESS(void witness_copy(const char *text)) {
    char array[16];
    strcpy(array, text);
    KEEP(array);
}

WITNESS(void witness_sized_copy(const char *text, size_t size)) {
    char *array = malloc(size);
    if (array)
        strcpy(array, text);
    KEEP(array);
    free(array);
}

WITNESS(void witness_unset(void)) {
    int value, *place = &value;
    KEEP(place);
}

WITNESS(int witness_index(size_t index)) {
    static volatile int table[32];
    return table[index];
}

WITNESS(int witness_indirect(int (*call)(const int *, int), int value)) {
    return call(&value, value) + 1;
}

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
