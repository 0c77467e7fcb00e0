/* Passes the library on to programs that are started with an environment of their own, as pyperf's workers are. */
#include "still_clock.h"
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char PRELOAD[] = "LD_PRELOAD=", CLOCK[] = CLOCK_VARIABLE "=";
static char library[PATH_MAX], clock_setting[sizeof CLOCK + PATH_MAX];

/* These are called after vfork, where nothing may be looked up or allocated. */
static __typeof__(execve) *next_execve, *next_execvpe;
static __typeof__(posix_spawn) *next_spawn, *next_spawnp;

__attribute__((constructor)) static void remember(void) {
    Dl_info own;
    const char *path = getenv(CLOCK_VARIABLE);
    if (path && dladdr(library, &own)) {
        snprintf(library, sizeof library, "%s", own.dli_fname);
        snprintf(clock_setting, sizeof clock_setting, "%s%s", CLOCK, path);
    }
    next_execve = NEXT(execve);
    next_execvpe = NEXT(execvpe);
    next_spawn = NEXT(posix_spawn);
    next_spawnp = NEXT(posix_spawnp);
}

/* The dynamic linker takes the last. */
static const char *preloaded_in(char *const *environment) {
    const char *libraries = "";
    for (; environment && *environment; environment++)
        if (!strncmp(*environment, PRELOAD, strlen(PRELOAD))) libraries = *environment + strlen(PRELOAD);
    return libraries;
}

static size_t count(char *const *environment) {
    size_t settings = 0;
    while (environment && environment[settings]) settings++;
    return settings;
}

static char *const *fill(char *const *given, char **made, char *preload) {
    if (!next_execve) remember();
    if (!*library) return given;
    const char *others = preloaded_in(given);
    char *end = stpcpy(stpcpy(preload, PRELOAD), others), **next = made;
    if (!strstr(others, library)) strcpy(*others ? stpcpy(end, ":") : end, library);
    for (; given && *given; given++)
        if (strncmp(*given, PRELOAD, strlen(PRELOAD)) && strncmp(*given, CLOCK, strlen(CLOCK))) *next++ = *given;
    *next++ = preload;
    *next++ = clock_setting;
    *next = NULL;
    return made;
}

/* Replaces `environment` by one that lies on the stack. */
#define ADD_CLOCK(environment)                                                                                         \
    char *made[count(environment) + 3], preload[sizeof PRELOAD + strlen(preloaded_in(environment)) + PATH_MAX];        \
    environment = fill(environment, made, preload)

int execve(const char *path, char *const words[], char *const environment[]) {
    ADD_CLOCK(environment);
    return next_execve(path, words, environment);
}

int execvpe(const char *name, char *const words[], char *const environment[]) {
    ADD_CLOCK(environment);
    return next_execvpe(name, words, environment);
}

int execv(const char *path, char *const words[]) { return execve(path, words, environ); }

int execvp(const char *name, char *const words[]) { return execvpe(name, words, environ); }

int posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const words[], char *const environment[]) {
    ADD_CLOCK(environment);
    return next_spawn(child, path, actions, attributes, words, environment);
}

int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const words[], char *const environment[]) {
    ADD_CLOCK(environment);
    return next_spawnp(child, name, actions, attributes, words, environment);
}

/* GCC's ASan would refuse to start behind any other library. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
