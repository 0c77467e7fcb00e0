/* ret-stack: a table holds each frame's return address and a tag, and the frame holds the tag.
 *
 * The table is indexed by the slot's address, in two levels: a directory, and a leaf for each
 * 32 MiB of addresses that hold a stack. Nothing is pushed or popped, so longjmp, threads, signal
 * stacks and coroutines need no care, and a slot that is used again reuses its entry. */
#include "hooks.h"
#define LEAF_BITS 25
#define LEAF_BYTES (2 << LEAF_BITS)

    .local directory
    .comm directory, 8 << (47 - LEAF_BITS), 64

    /* Leaves the leaf or zero in %rax, and the address of its place in the directory in %rdx. */
    .macro FIND_LEAF slot
    mov %rax, -8(%rsp)
    mov %rcx, -16(%rsp)
    mov %rdx, -24(%rsp)
    lea \slot(%rsp), %rcx
    shr $(LEAF_BITS), %rcx
    lea directory(%rip), %rdx
    lea (%rdx, %rcx, 8), %rdx
    mov (%rdx), %rax
    test %rax, %rax
    .endm

    .macro FIND_ENTRY slot
    lea \slot(%rsp), %rcx
    and $((1 << LEAF_BITS) - 8), %ecx
    lea (%rax, %rcx, 2), %rax
    .endm

    .macro RESTORE
    mov -8(%rsp), %rax
    mov -16(%rsp), %rcx
    mov -24(%rsp), %rdx
    ret
    .endm

    HOOK __fentry__
    FIND_LEAF 8
    jz .Lmap_leaf
.Lenter:
    FIND_ENTRY 8
    mov 8(%rsp), %rdx
    mov %rdx, (%rax)
    /* Each use of a slot draws its next tag, which is never a user-space address. */
    add 8(%rax), %rcx
    add coalmine_secrets + 8(%rip), %rcx
    imul coalmine_secrets(%rip), %rcx
    ror $29, %rcx
    bts $62, %rcx
    mov %rcx, 8(%rax)
    mov %rcx, 8(%rsp)
    RESTORE

.Lmap_leaf:
    lea -24(%rsp), %rsp
    .irp register, rdi, rsi, r8, r9, r10, r11, rdx
    push %\register
    .endr
    xor %edi, %edi
    mov $(LEAF_BYTES), %esi
    mov $3, %edx        /* PROT_READ | PROT_WRITE */
    mov $0x4022, %r10d  /* MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE */
    mov $-1, %r8
    xor %r9d, %r9d
    mov $9, %eax        /* mmap */
    syscall
    test %rax, %rax
    js .Lno_memory
    pop %rdx
    mov %rax, %rdi
    xor %eax, %eax
    lock cmpxchg %rdi, (%rdx)
    jz 1f
    mov $11, %eax       /* munmap, as another thread came first */
    syscall
1:  mov (%rdx), %rax
    .irp register, r11, r10, r9, r8, rsi, rdi
    pop %\register
    .endr
    lea 24(%rsp), %rsp
    jmp .Lenter
    END __fentry__

    HOOK __x86_return_thunk
    FIND_LEAF 0
    jz .Lchanged
    FIND_ENTRY 0
    mov (%rsp), %rcx
    cmp 8(%rax), %rcx
    jne .Lchanged
    mov (%rax), %rcx
    mov %rcx, (%rsp)
    RESTORE

    .macro DIE message
    lea 1f(%rip), %rsi
    mov $(2f - 1f), %edx
    mov $2, %edi
    mov $1, %eax        /* write */
    syscall
    and $-16, %rsp
    call abort@PLT
1:  .ascii "*** \message ***: terminated\n"
2:
    .endm

.Lchanged:
    DIE "return address changed"
.Lno_memory:
    DIE "no memory for the table of return addresses"
    END __x86_return_thunk
