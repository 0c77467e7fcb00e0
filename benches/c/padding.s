# Puts the next object's code BYTES past the start of a cache line, where `main` goes and elsewhere.
    .section .text.startup, "ax"
    .balign 64
    .fill BYTES, 1, 0xcc
    .text
    .balign 64
    .fill BYTES, 1, 0xcc
    .section .note.GNU-stack, ""
