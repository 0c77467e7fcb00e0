#ifdef __x86_64__
enum { IP = REG_RIP, SP = REG_RSP, BP = REG_RBP };
#else
enum { IP = REG_EIP, SP = REG_ESP, BP = REG_EBP };
#endif
enum { BREAKPOINT = 0xcc, SINGLE_STEP = 0x100 };

static volatile struct {
    unsigned char *code, original;
    uintptr_t hits, deepest;
} watched;

/* Steps over the watched instruction, then notes how far the stack pointer is below the frame
   pointer. */
static void on_trap(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    (void)number, (void)info;
    if (*watched.code == BREAKPOINT) {
        *watched.code = watched.original;
        registers[IP] = (greg_t)(uintptr_t)watched.code;
        registers[REG_EFL] |= SINGLE_STEP;
        return;
    }
    uintptr_t depth = (uintptr_t)registers[BP] - (uintptr_t)registers[SP];
    watched.deepest = depth > watched.deepest ? depth : watched.deepest;
    watched.hits++;
    *watched.code = BREAKPOINT;
    registers[REG_EFL] &= ~SINGLE_STEP;
}

/* Runs one call with a breakpoint on an instruction, for frames that are sized at run time. */
static void watch(loop_function *loop, uintptr_t address, double *answer) {
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    void *page = (void *)(address & -(uintptr_t)PAGE);
    answer[0] = -1;
    if (sigaction(SIGTRAP, &action, 0) || mprotect(page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC))
        return;
    watched.code = (unsigned char *)address;
    watched.original = *watched.code;
    watched.hits = watched.deepest = 0;
    *watched.code = BREAKPOINT;
    loop(1);
    *watched.code = watched.original;
    answer[0] = (double)watched.hits;
    answer[1] = (double)watched.deepest;
}

static volatile sig_atomic_t steps_left;
extern char etext;

/* Changes both kinds of guard after each instruction of the generator's own code. Changing them
   inside libc would trip its canaries too, and libc lies beyond the end of this program's code. */
static void on_step(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    (void)number, (void)info;
    registers[REG_EFL] &= ~SINGLE_STEP;
    if (steps_left-- <= 0)
        return;
    registers[REG_EFL] |= SINGLE_STEP;
    if ((uintptr_t)registers[IP] > (uintptr_t)&etext)
        return;
    __stack_chk_guard += 256;
#ifdef COALMINE_WINDOWS
    __security_cookie += 256;
#endif
#ifdef __x86_64__
    __asm__ volatile("addq $256, %fs:0x28");
#else
    __asm__ volatile("addl $256, %gs:0x14");
#endif
}

/* Runs one call while the guard keeps changing. The steps cover the probes of the largest frame. */
static void tamper(loop_function *loop) {
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, 0);
    steps_left = 100000;
    __asm__ volatile("int3");
    loop(1);
    steps_left = 0;
}
