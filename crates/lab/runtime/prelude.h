/* Opens every translation unit that coalmine generates. */

/* Stops the optimiser from deleting an object. An array goes in as its address, so the barrier
   costs the same whatever the size. */
#define KEEP(object) __asm__ volatile("" : : "r,m"(object) : "memory")

#if defined(__clang__) || __GNUC__ >= 11
#define COALMINE_LOOP __attribute__((section("coalmine_loops"), no_stack_protector))
#else
#define COALMINE_LOOP __attribute__((section("coalmine_loops")))
#endif
