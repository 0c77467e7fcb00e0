/* The secrets of the return-address guards and of /GS. Each executable and library has its own. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

__attribute__((visibility("hidden"))) uint64_t coalmine_secrets[16];
__attribute__((visibility("hidden"))) uint64_t __security_cookie;

/* Guarded code may run before this, but none of its frames is live while this runs. */
__attribute__((constructor(101))) static void coalmine_draw_secrets(void) {
    if (getrandom(coalmine_secrets, sizeof coalmine_secrets, 0) != sizeof coalmine_secrets) abort();
    /* XORed with a plain address, this gives one that is not canonical. It is odd, to multiply by. */
    coalmine_secrets[0] = coalmine_secrets[0] >> 2 | 1ull << 62 | 1;
    /* As on Windows, the top 16 bits are zero. */
    __security_cookie = coalmine_secrets[15] >> 16;
}
