/* Shows what the flags of a program's own build do. It includes no system header, since the build's
 * search path may hide or replace those. */
#define KEEP(pointer) __asm__ __volatile__("" : : "r"(pointer) : "memory")
#define LIBC(name) __builtin_##name

#ifdef __cplusplus
extern "C" {
#endif

#include "witnesses.h"

#if defined __OPTIMIZE__ && defined _FORTIFY_SOURCE
#if _FORTIFY_SOURCE + 0 > 2
WITNESS(void witness_fortify_3(void)) {}
#elif _FORTIFY_SOURCE + 0 > 0
WITNESS(void witness_fortify_2(void)) {}
#endif
#endif

#ifdef __cplusplus
#if defined _GLIBCXX_ASSERTIONS || defined _GLIBCXX_DEBUG
WITNESS(void witness_glibcxx_assertions_on(void)) {}
#endif

#ifndef _LIBCPP_HARDENING_MODE_NONE
#define _LIBCPP_HARDENING_MODE_NONE 1
#define _LIBCPP_HARDENING_MODE_FAST 2
#endif
#if defined _LIBCPP_HARDENING_MODE && _LIBCPP_HARDENING_MODE == _LIBCPP_HARDENING_MODE_FAST
WITNESS(void witness_libcxx_hardening_fast(void)) {}
#elif defined _LIBCPP_HARDENING_MODE && _LIBCPP_HARDENING_MODE != _LIBCPP_HARDENING_MODE_NONE
WITNESS(void witness_libcxx_hardening_extensive(void)) {}
#endif
}
#endif
