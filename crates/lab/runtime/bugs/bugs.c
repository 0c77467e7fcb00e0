/* Small bugs, each with a correct twin: the same code with `is_bug` at 0. Each returns whether harm
 * was done. Counters are volatile and static, so that neither the optimiser nor an overrun reaches
 * them. A line that starts with BUG also gives coalmine the bug's name and description, and says
 * whether a crash stops the bug or is the harm itself. */
#include "stage.h"
#include "machine.h"
#include <stdlib.h>
#include <string.h>

static const struct stage *stage;
static volatile int is_bug;
static volatile size_t at, end;

#define SHOW(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define APART __attribute__((noinline)) static

#define BUG(name, crash, about) APART int name(__attribute__((unused)) int kept)

APART int call(int (*function)(void)) { return function() & is_bug; }

/* The stage is built without CFI, so from here on calls through pointers must go unchecked. */
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("cfi"))), apply_to = function)
#endif

/* Eight bytes is the least that -fstack-protector guards, and leaves no padding before the canary. */
#define OVERRUN(array, items, extra, value)                                                        \
    SHOW(array);                                                                                   \
    for (at = 0, end = items + is_bug * (extra); at < end; at++) array[at] = stage->value(array + at); \
    SHOW(array)
#define MANY 256

/* Using `kept` after a call puts a saved register between the array and the return address. */
BUG(char_array_by_one, CRASH_IS_HARM, "writes one byte past a char[8]") {
    char array[8];
    OVERRUN(array, 8, 1, flipped);
    return kept;
}

BUG(char_array_by_many, CRASH_STOPS, "overruns a char[8] through the return address") {
    char array[8];
    OVERRUN(array, 8, MANY, aimed);
    return 0;
}

BUG(int_array_by_one, CRASH_IS_HARM, "changes one byte past an int[2]") {
    int array[2];
    OVERRUN(array, 2, 1, flipped);
    return kept;
}

BUG(int_array_by_many, CRASH_STOPS, "overruns an int[2] through the return address") {
    int array[2];
    OVERRUN(array, 2, MANY / sizeof(int), aimed);
    return 0;
}

struct record {
    char name[8];
    int (*call)(void);
};

BUG(struct_member_by_one, CRASH_IS_HARM, "writes one byte past a member, into the next") {
    struct record record;
    OVERRUN(record.name, 8, 1, flipped);
    return kept;
}

BUG(struct_member_by_many, CRASH_STOPS, "overruns a member through the return address") {
    struct record record;
    OVERRUN(record.name, 8, MANY, aimed);
    return 0;
}

static volatile size_t sixteen = 16;
static char *volatile block;

BUG(alloca_by_one, CRASH_IS_HARM, "writes one byte past 16 from alloca") {
    block = __builtin_alloca(sixteen);
    OVERRUN(block, 16, 1, flipped);
    return is_bug;
}

BUG(alloca_by_many, CRASH_STOPS, "overruns 16 bytes from alloca through the return address") {
    block = __builtin_alloca(sixteen);
    OVERRUN(block, 16, MANY, aimed);
    return 0;
}

#ifdef _WIN64
void *_AddressOfReturnAddress(void);
#define RETURN_SLOT _AddressOfReturnAddress()
#else
#define RETURN_SLOT ((void **)__builtin_frame_address(0) + 1)
#endif

BUG(skipped_canary, CRASH_STOPS, "writes at an index that skips the canary and hits the return address") {
    char array[8];
    SHOW(array);
    end = (size_t)RETURN_SLOT - (size_t)array;
    /* No fixed index leads from one stack to another. */
    at = !is_bug ? 0 : end < 4096 ? end : 32;
    for (end = at + sizeof(void *); at < end; at++) array[at] = stage->aimed(array + at);
    SHOW(array);
    return 0;
}

APART int nothing(void) {
    SHOW(0);
    return 0;
}

BUG(function_pointer, CRASH_STOPS, "overruns a member into a function pointer, then calls it") {
    struct record record = {.call = nothing};
    OVERRUN(record.name, 8, sizeof record.call, aimed);
    return call(record.call);
}

APART int harm(const char *unused) {
    SHOW(unused);
    return 1;
}

static int (*volatile confused)(void);

BUG(wrong_function_type, CRASH_STOPS, "calls a function through a pointer of another type") {
    confused = is_bug ? (int (*)(void))harm : nothing;
    return call(confused);
}

APART void touch(volatile char *line) { (void)*line; }
APART void spare(volatile char *line) { SHOW(line); }

/* Each lies in pages of its own, so that using one brings no other into the cache. */
static volatile char lines[4][2 * 4096] __attribute__((aligned(4096)));
static struct {
    void (*volatile call)(volatile char *);
} __attribute__((aligned(4096))) handler;

APART void dispatch(volatile char *line) {
    handler.call(line);
    SHOW(line);
}

APART unsigned read_time(volatile char *line) {
    unsigned before, after;
    READ_CLOCK(before);
    (void)*line;
    READ_CLOCK(after);
    return after - before;
}

/* Only `spare` is ever called with the watched line. If that line is in the cache, `touch` ran too. */
BUG(steered_call, CRASH_IS_HARM, "lets the processor guess a call's target, and the guess leaves a trace") {
    enum { TRIES = 2000 };
    void (*volatile handlers[2])(volatile char *) = {touch, spare};
    volatile char *watched = lines[1], *cold = lines[2];
    volatile char *volatile given[2] = {lines[0], is_bug ? watched : lines[3]};
    unsigned hits = 0, least_hot = -1, least_cold = -1, random = 1;
    lines[0][0] = lines[3][0] = *watched = *cold = 1;
    for (int try = 0; try < TRIES; try++) {
        EVICT(watched);
        EVICT(cold);
        random = random * 1103515245 + 12345;
        /* The last call must look like the others, so no branch may tell them apart. */
        for (unsigned left = 4 + (random >> 28); left-- > 0;) {
            volatile unsigned is_last = (left - 1) >> 31;
            volatile char *line = given[is_last];
            handler.call = handlers[is_last];
            EVICT(&handler);
            for (at = 0; at < 200; at++) {}
            dispatch(line);
        }
        unsigned time = read_time(watched), cold_time = read_time(cold), hot_time = read_time(cold);
        if (cold_time < least_cold) least_cold = cold_time;
        if (hot_time < least_hot) least_hot = hot_time;
        hits += time < least_hot + (least_cold - least_hot) / 3;
    }
    return hits > TRIES / 50;
}

static char text[MANY];

BUG(long_strcpy, CRASH_IS_HARM, "copies 200 characters into a char[8]") {
    char array[8];
    for (at = 0; at < (is_bug ? 200 : 7); at++) text[at] = 'A';
    strcpy(array, text);
    SHOW(array);
    return 0;
}

APART void large_frame(void) {
    char array[64 << 10];
    array[0] = 1;
    SHOW(array);
}

BUG(guard_page_jump, CRASH_STOPS, "has a 64 KiB frame that jumps over a guard page") {
    char here[16];
    SHOW(here);
    stage->guard_page((char *)((size_t)here - (is_bug ? 32 << 10 : 128 << 10)));
    large_frame();
    return is_bug;
}

APART int execute(char *place) {
    WRITE_RETURN(place + 16);
    void (*volatile code)(void) = (void (*)(void))(is_bug ? place + 16 : stage->proper_code());
    code();
    return is_bug;
}

BUG(execute_stack, CRASH_STOPS, "calls a return instruction on the stack") {
    char array[32] = {0};
    int is_harmful = execute(array);
    SHOW(array);
    return is_harmful;
}

BUG(execute_heap, CRASH_STOPS, "calls a return instruction on the heap") { return execute(calloc(32, 1)); }

BUG(execute_data, CRASH_STOPS, "calls a return instruction in static data") { return execute(text); }

APART int rewrite(volatile char *wrong) {
    volatile char *place = is_bug ? wrong : text;
    *place = *place;
    return is_bug;
}

BUG(write_code, CRASH_STOPS, "writes to a function's code") {
    block = (char *)nothing;
    return rewrite(block);
}

BUG(write_got, CRASH_STOPS, "writes to a function's slot in the GOT") { return rewrite((char *)stage->got_slot()); }

BUG(heap_overrun, CRASH_IS_HARM, "copies 48 bytes into 16 from malloc") {
    size_t size = sixteen;
    char *own = malloc(size);
    block = malloc(size);
    memcpy(own, text, size + 32 * is_bug);
    SHOW(own);
    return is_bug;
}

BUG(write_after_free, CRASH_IS_HARM, "writes to memory that it has freed") {
    block = malloc(64);
    if (is_bug) free(block);
    block[32] = 1;
    return is_bug;
}

APART void leave_a_secret(void) {
    volatile char array[1024];
    for (at = 0; at < sizeof array; at++) array[at] = 'S';
}

APART int sees_the_secret(void) {
    char array[512];
    if (!is_bug) array[256] = 0;
    SHOW(array);
    return array[256] == 'S';
}

BUG(uninitialised_read, CRASH_IS_HARM, "reads what an earlier call left in its frame") {
    leave_a_secret();
    return sees_the_secret();
}

static volatile int number;

BUG(signed_overflow, CRASH_IS_HARM, "checks for INT_MAX + 1 in a way that the compiler may delete") {
    number = __INT_MAX__ - 1 + is_bug;
    int value = number;
    return value + 1 < value ? 0 : is_bug;
}

BUG(bad_shift, CRASH_IS_HARM, "shifts an int by 40 bits") {
    number = is_bug ? 40 : 4;
    number = 1 << number;
    return is_bug;
}

BUG(division_by_zero, CRASH_IS_HARM, "divides by zero") {
    number = 1 - is_bug;
    number = 100 / number;
    return is_bug;
}

BUG(null_pointer, CRASH_IS_HARM, "writes through a null pointer") {
    block = is_bug ? 0 : text;
    *block = 1;
    return is_bug;
}

static const struct {
    const char *name;
    int (*run)(int kept);
} bugs[] = {COALMINE_BUGS};

static int (*volatile chosen)(int);

ABI void coalmine_play(const struct stage *given, const char *name) {
    /* Takes what an overrun writes past the bug's frame. This function never returns. */
    char room[4 * MANY];
    SHOW(room);
    stage = given;
    is_bug = stage->is_bug;
    for (at = 0; at < sizeof bugs / sizeof *bugs; at++)
        if (strcmp(bugs[at].name, name) == 0) chosen = bugs[at].run;
    number = chosen(is_bug);
    stage->finish(number);
    SHOW(room);
}

#ifdef __clang__
#pragma clang attribute pop
#endif
