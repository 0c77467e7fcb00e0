/* A library that is preloaded into a benchmark, so that its clocks stand still between its turns. */
#define _GNU_SOURCE
#include "stopped_time.h"
#include <dlfcn.h>
#include <stdbool.h>

#define HIDDEN __attribute__((visibility("hidden")))

/* The function that this library stands in front of. */
#define NEXT(name)                                                                                                     \
    ({                                                                                                                 \
        static __typeof__(name) *next;                                                                                 \
        next ? next : (next = dlsym(RTLD_NEXT, #name));                                                                \
    })

/* Whether it counts time on the wall, and not CPU time. */
HIDDEN bool is_wall_clock(clockid_t clock);
HIDDEN long long stopped_ns(void);
HIDDEN int read_clock(clockid_t clock, struct timespec *time);
/* `stops` counts how often the run was stopped so far. */
HIDDEN void skip_lost_time(clockid_t clock, struct timespec *time, long long stops);
HIDDEN long long most_lost_ns(void);
