/* What the programs of `detect` and `entropy` must know about the processor. */

#ifdef __x86_64__
#define READ_CANARY(into) __asm__ volatile("mov %%fs:0x28, %0" : "=r"(into))
#else
#define READ_CANARY(into) __asm__ volatile("mov %%gs:0x14, %0" : "=r"(into))
#endif

/* Whether some code starts with ud1 or ud2, which compilers use to trap. Clang adds a prefix to the first. */
#define IS_TRAP(code) IS_UNDEFINED((code) + ((code)[0] == 0x67))
#define IS_UNDEFINED(code) ((code)[0] == 0x0f && ((code)[1] == 0xb9 || (code)[1] == 0x0b))

/* Takes a line out of every cache, and waits until it has gone. */
#define EVICT(place) __asm__ volatile("mfence; clflush (%0); mfence" : : "r"(place) : "memory")

/* The low bits of the cycle counter, once all earlier reads are done. */
#define READ_CLOCK(into) __asm__ volatile("lfence; rdtsc; lfence" : "=a"(into) : : "edx", "memory")

/* Writes a function that only returns. */
#define WRITE_RETURN(place) (*(place) = (char)0xc3)
