/* A guarded function calls __fentry__ before all else, and jumps to __x86_return_thunk in place of
 * returning. Its return address is then at 8(%rsp) and at (%rsp). Both hooks keep every register
 * but the flags, saving what they use in the red zone, so signals may interrupt them anywhere. */
#include <cet.h>

    .section .note.GNU-stack, "", @progbits
    .text

    .macro HOOK name
    .p2align 6
    .globl \name
    .hidden \name
    .type \name, @function
\name:
    _CET_ENDBR
    .endm

    .macro END name
    .size \name, . - \name
    .endm
