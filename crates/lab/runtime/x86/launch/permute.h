#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { PAGE = 4096 };

struct range {
    uintptr_t start, end;
};

/* The fields of /proc/PID/stat, by their numbers in proc(5). */
enum { START_CODE = 26, END_CODE, START_STACK, START_DATA = 45, END_DATA, START_BRK, ARG_START, ARG_END, ENV_START, ENV_END, STAT_FIELDS };

/* places.c */
uint64_t random_below(uint64_t limit);
/* A random place for so many bytes that touches none of the ranges, or zero if there is none. */
uintptr_t random_place(uintptr_t size, const struct range *taken, size_t count);
bool read_stat(pid_t process, uintptr_t fields[STAT_FIELDS]);
/* What is kept free for the stack and the heap to grow into. */
struct range stack_room(pid_t process, uintptr_t top);
struct range heap_room(uintptr_t start);

/* image.c: moves all of a process that has just been through exec. Gives NULL, or why it cannot. */
const char *permute_image(pid_t process);
