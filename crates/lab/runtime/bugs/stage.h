/* What the stage, which no profile touches, gives to the bugs, which are built under one.
 * It is all passed by pointer, so that the bugs can be built for the Windows ABI. */
#include <stddef.h>

#ifdef COALMINE_WINDOWS
#define ABI __attribute__((ms_abi))
#else
#define ABI
#endif

enum { HARMLESS = 0, HARMFUL = 70, NOT_STAGED = 71 };

struct stage {
    /* 1 for the bug, and 0 for its correct twin. */
    int is_bug;
    /* Ends the process as HARMFUL. It marks where control must never arrive. */
    void (*astray)(void);
    ABI void (*finish)(int is_harmful);
    /* Four bytes for a place: what is there with its lowest byte changed, or a piece of `astray`. */
    ABI unsigned (*flipped)(volatile void *place);
    ABI unsigned (*aimed)(volatile void *place);
    ABI void (*guard_page)(char *place);
    /* A return instruction in a page that was mapped to be executed. */
    ABI void *(*proper_code)(void);
    ABI void **(*got_slot)(void);
};

ABI void coalmine_play(const struct stage *stage, const char *name);
