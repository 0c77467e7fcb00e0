/* Takes calls in the Windows ABI on to libc. A unit's foreign names are renamed to these, so a
 * function that has no bridge fails to link, and is never called in the wrong ABI. */
#include <stdlib.h>
#include <string.h>

#define COALMINE_LIBC(result, name, parameters, arguments)                             \
    __attribute__((ms_abi)) result bridge_##name parameters __asm__(#name ".ms_abi"); \
    __attribute__((ms_abi)) result bridge_##name parameters { return name arguments; }
#include "libc.h"
