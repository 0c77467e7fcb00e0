/* ret-xor-fixed. The constant's sign flips the upper half of an address, so that a plain address
 * that was written over the slot leads out of user space. */
#include "hooks.h"
#define COOKIE -0x3a5c96e1

    HOOK __fentry__
    xorq $(COOKIE), 8(%rsp)
    ret
    END __fentry__

    HOOK __x86_return_thunk
    xorq $(COOKIE), (%rsp)
    ret
    END __x86_return_thunk
