/* What the programs of `detect` and `entropy` must know about the processor. */

#ifdef __x86_64__
#define READ_CANARY(into) __asm__ volatile("mov %%fs:0x28, %0" : "=r"(into))
#else
#define READ_CANARY(into) __asm__ volatile("mov %%gs:0x14, %0" : "=r"(into))
#endif

/* Writes a function that only returns. */
#define WRITE_RETURN(place) (*(place) = (char)0xc3)
