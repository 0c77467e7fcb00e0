/* Reads the registers that a backtrace starts from, in a thread that is stopped under ptrace. */
#include <sys/ptrace.h>
#include <sys/user.h>

struct registers { unsigned long long instruction, stack, frame; };

static inline bool read_registers(pid_t thread, struct registers *registers) {
    struct user_regs_struct all;
    if (ptrace(PTRACE_GETREGS, thread, 0, &all) < 0) return false;
    *registers = (struct registers){all.rip, all.rsp, all.rbp};
    return true;
}
