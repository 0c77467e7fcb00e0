
/* The loop calls the subject by a second name that only the assembler resolves. The compiler
   cannot inline, clone or delete what it cannot see, and the call is still a direct one. */
extern __typeof__(@subject@) @subject@_coalmine_call __attribute__((visibility("hidden")));
__asm__(".set @subject@_coalmine_call, @subject@");

void @subject@_coalmine_loop(unsigned long coalmine_calls);
COALMINE_LOOP void @subject@_coalmine_loop(unsigned long coalmine_calls) {
    /* Naming the functions keeps static ones. Aligning here gives the loop the same place in
       its section under every profile, however long the prologue; layouts then shift the section. */
    __asm__ volatile(".p2align 4" : : "r"(@subject@), "r"(@setup@));
#define @subject@ @subject@_coalmine_call
    for (unsigned long coalmine_i = 0; coalmine_i < coalmine_calls; coalmine_i++) {
        @call@;
    }
#undef @subject@
}

/* The runner's `struct entry`, in assembly so that no sanitizer pads it. */
__asm__(".pushsection coalmine_entries, \"a\"\n"
        ".balign 4\n"
        ".long @subject@_coalmine_loop - ., @subject@ - ., @setup@ - .\n"
        ".popsection");
