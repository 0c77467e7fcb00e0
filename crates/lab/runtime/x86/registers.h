/* The registers of a thread that is stopped under ptrace. */
#include <sys/ptrace.h>
#include <sys/user.h>

/* Those that a backtrace starts from. */
struct registers { unsigned long long instruction, stack, frame; };

static inline bool read_registers(pid_t thread, struct registers *registers) {
    struct user_regs_struct all;
    if (ptrace(PTRACE_GETREGS, thread, 0, &all) < 0) return false;
    *registers = (struct registers){all.rip, all.rsp, all.rbp};
    return true;
}

/* All of a thread's registers, while it spins. */
struct saved { struct user_regs_struct all; };

/* `jmp *%rax`, which nearly every program has somewhere. */
#define JUMP_BY_REGISTER "\xff\xe0"

/* Sends a thread into an endless loop without changing its code, given the address of such a jump. */
static inline bool send_spinning(pid_t thread, unsigned long long jump, struct saved *saved) {
    if (ptrace(PTRACE_GETREGS, thread, 0, &saved->all) < 0) return false;
    struct user_regs_struct spinning = saved->all;
    spinning.rip = spinning.rax = jump;
    /* A system call that was interrupted starts again only when the registers are back. */
    spinning.orig_rax = -1;
    return ptrace(PTRACE_SETREGS, thread, 0, &spinning) == 0;
}

static inline void bring_back(pid_t thread, const struct saved *saved) {
    ptrace(PTRACE_SETREGS, thread, 0, &saved->all);
}
