/* Opens every translation unit that coalmine generates. */

/* Stops the optimiser from deleting an object. A number or pointer goes into a register, and
   anything larger goes in as its address, so the barrier costs the same whatever the size. A
   constraint that also allowed memory would make Clang add a store and a slot to the frame. */
#define KEEP(object) __asm__ volatile("" : : "r"(COALMINE_HANDLE(object)) : "memory")

#define COALMINE_HANDLE(object)                                                                    \
    __builtin_choose_expr(COALMINE_FITS(object), (object),                                         \
                          &__builtin_choose_expr(COALMINE_FITS(object), *(char *)1, (object)))

/* Integers, pointers and arrays, which decay, have the classes up to 5. */
#define COALMINE_FITS(object)                                                                      \
    ((unsigned)__builtin_classify_type(object) <= 5 ||                                             \
     _Generic((object), float: 1, double: 1, default: 0))

#if defined(__clang__) || __GNUC__ >= 11
#define COALMINE_LOOP __attribute__((section("coalmine_loops"), no_stack_protector))
#else
#define COALMINE_LOOP __attribute__((section("coalmine_loops")))
#endif
