/* Functions whose machine code shows one setting each. See evidence.rs. It is C89 and C++ alike,
 * and needs KEEP and LIBC. */
#define WITNESS(declaration) declaration __attribute__((noinline, used)); declaration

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
    LIBC(strcpy)(array, text);
    KEEP(array);
}

WITNESS(void witness_sized_copy(const char *text, __SIZE_TYPE__ size)) {
    char *array = (char *)LIBC(malloc)(size);
    if (array)
        LIBC(strcpy)(array, text);
    KEEP(array);
    LIBC(free)(array);
}

WITNESS(void witness_unset(void)) {
    int value, *place = &value;
    KEEP(place);
}

WITNESS(int witness_index(__SIZE_TYPE__ index)) {
    static volatile int table[32];
    return table[index];
}

WITNESS(int witness_indirect(int (*call)(const int *, int), int value)) {
    return call(&value, value) + 1;
}
