/* All of libc that code for the Windows ABI can call. It stands in for string.h and stdlib.h. */
#include <stddef.h>

#ifndef COALMINE_LIBC
#define COALMINE_LIBC(result, name, parameters, arguments) result name parameters;
#endif

COALMINE_LIBC(void *, memset, (void *a, int b, size_t c), (a, b, c))
COALMINE_LIBC(void *, memcpy, (void *a, const void *b, size_t c), (a, b, c))
COALMINE_LIBC(void *, memmove, (void *a, const void *b, size_t c), (a, b, c))
COALMINE_LIBC(int, memcmp, (const void *a, const void *b, size_t c), (a, b, c))
COALMINE_LIBC(char *, strcpy, (char *a, const char *b), (a, b))
COALMINE_LIBC(char *, strncpy, (char *a, const char *b, size_t c), (a, b, c))
COALMINE_LIBC(char *, strcat, (char *a, const char *b), (a, b))
COALMINE_LIBC(int, strcmp, (const char *a, const char *b), (a, b))
COALMINE_LIBC(size_t, strlen, (const char *a), (a))
COALMINE_LIBC(void *, malloc, (size_t a), (a))
COALMINE_LIBC(void *, calloc, (size_t a, size_t b), (a, b))
COALMINE_LIBC(void, free, (void *a), (a))
COALMINE_LIBC(void, abort, (void), ())
