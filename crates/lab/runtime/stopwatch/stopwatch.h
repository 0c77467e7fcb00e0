/* What the parts of the stopwatch share. */
#define _GNU_SOURCE
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define MILLISECOND 1000000LL
#define SECOND 1000000000LL

/* accounts.c: a record is a word, a space, and text up to a zero byte. */
extern FILE *accounts;
int open_proc(pid_t id, const char *name);
/* Reads the start of /proc/ID/NAME, which is empty if it cannot be read. */
const char *read_proc(pid_t id, const char *name, char *text, size_t size);
void record_end(pid_t process, int status, const char *name);
void record_image(pid_t process);
void record_signal(pid_t thread, int signal);
void record_crash(pid_t thread, int signal);

/* descendants.c */
struct census {
    int processes;
    bool is_any_at_work;
    /* Of those that are alive, and of those that have ended below them. The second may lack as much as the third. */
    long long cpu_ns, ended_cpu_ns, rounded_off_ns;
};
/* Unless `word` is null, each gets a record of that kind, with whether it has a socket and its name. */
struct census count_descendants(const char *word);
bool is_at_work(pid_t thread);
bool kill_children(void);

/* trace.c */
extern long long stolen_ns;
bool trace(pid_t child);
void resume_traced(pid_t thread, int signal, int event);
/* Whether it was being traced. */
bool forget_traced(pid_t thread);
/* Gives the time until it should be called again. */
long long steal_time(void);

/* confine.c: `kind` is the option that named the folder. */
struct folder { char kind; const char *path; };
bool confine(const struct folder *folders, int count);
