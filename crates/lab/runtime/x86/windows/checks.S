/* What code for the Windows ABI expects of its runtime. */
#include "hooks.h"

    /* Touches each page of the %rax bytes below the caller's stack pointer, from the top down. */
    HOOK __chkstk
    push %rcx
    push %rax
    lea 24(%rsp), %rcx
1:  cmp $4096, %rax
    jbe 2f
    sub $4096, %rcx
    sub $4096, %rax
    testb %al, (%rcx)
    jmp 1b
2:  sub %rax, %rcx
    testb %al, (%rcx)
    pop %rax
    pop %rcx
    ret
    END __chkstk

    HOOK __security_check_cookie
    cmp __security_cookie(%rip), %rcx
    jne 1f
    rol $16, %rcx
    test $0xffff, %cx
    jnz 1f
    ret
1:  and $-16, %rsp
    call __stack_chk_fail@PLT
    END __security_check_cookie
