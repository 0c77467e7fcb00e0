/* ret-xor: the cookie is drawn at each exec. */
#include "hooks.h"

    .macro TOGGLE slot
    mov %r11, -8(%rsp)
    mov coalmine_secrets(%rip), %r11
    xor %r11, \slot(%rsp)
    mov -8(%rsp), %r11
    ret
    .endm

    HOOK __fentry__
    TOGGLE 8
    END __fentry__

    HOOK __x86_return_thunk
    TOGGLE 0
    END __x86_return_thunk
