/* ret-crypt: the slot holds the encrypted address, XORed with the slot's own. A value that is
 * copied from another frame then decrypts to noise. The cipher is Speck64's 27 rounds, with
 * independent round keys. */
#include "hooks.h"
#define ROUNDS 27
#define KEY(round) (coalmine_secrets + 8 + 4 * (round))(%rip)

    .macro SAVE
    mov %rax, -8(%rsp)
    mov %rcx, -16(%rsp)
    .endm

    .macro RESTORE
    mov -8(%rsp), %rax
    mov -16(%rsp), %rcx
    ret
    .endm

    .macro HALVE
    mov %eax, %ecx
    shr $32, %rax
    .endm

    .macro JOIN
    shl $32, %rax
    or %rcx, %rax
    .endm

    HOOK __fentry__
    SAVE
    mov 8(%rsp), %rax
    HALVE
    .set round, 0
    .rept ROUNDS
    ror $8, %eax
    add %ecx, %eax
    xor KEY(round), %eax
    rol $3, %ecx
    xor %eax, %ecx
    .set round, round + 1
    .endr
    JOIN
    lea 8(%rsp), %rcx
    xor %rcx, %rax
    mov %rax, 8(%rsp)
    RESTORE
    END __fentry__

    HOOK __x86_return_thunk
    SAVE
    mov (%rsp), %rax
    xor %rsp, %rax
    HALVE
    .rept ROUNDS
    .set round, round - 1
    xor %eax, %ecx
    ror $3, %ecx
    xor KEY(round), %eax
    sub %ecx, %eax
    rol $8, %eax
    .endr
    JOIN
    mov %rax, (%rsp)
    RESTORE
    END __x86_return_thunk
