/* A generator whose cost is known: a chain of 100 dependent multiplies, or of 101. The chain runs
   on from call to call in a scratch register, so it is all that a call waits for. */
#ifndef MULTIPLIES
#define MULTIPLIES 100
#endif

void ${subject}(void) {
    __asm__ volatile("# point ${n}\n.rept %c0\nimul %%r11, %%r11\n.endr" : : "i"(MULTIPLIES) : "r11", "cc");
}
