/* Moves what the kernel placed at exec: the executable, the loader, the vDSO, the stack and the
 * heap. No instruction of the program has run yet, so only the kernel, the registers and the
 * vectors on the stack know the old addresses. The process makes the system calls itself. */
#include "permute.h"
#include <elf.h>
#include <linux/prctl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

enum { MOST_AREAS = 64, CODE_64 = 0x33, SYSCALL_INSTRUCTION = 0x050f };
enum kind { IMAGE, VDSO, STACK, UNMOVED };

/* Areas that move together. */
struct region {
    struct range was;
    enum kind kind;
    unsigned long inode;
    uintptr_t shift;
};

static pid_t process;
static struct user_regs_struct at_start;
/* Where the process has a system-call instruction. */
static uintptr_t gate;
static bool was_told_to_stop;
static struct range areas[MOST_AREAS], taken[2 * MOST_AREAS + 3];
static struct region regions[MOST_AREAS];
static size_t area_count, region_count, taken_count;

/* Runs to the next entry to, or exit from, a system call. */
static bool step(void) {
    for (int status;;) {
        if (ptrace(PTRACE_SYSCALL, process, 0, 0) || waitpid(process, &status, __WALL) < 0) return false;
        if (!WIFSTOPPED(status)) return false;
        if (WSTOPSIG(status) == (SIGTRAP | 0x80)) return true;
        was_told_to_stop |= WSTOPSIG(status) == SIGSTOP;
    }
}

static long call(long number, long a, long b, long c, long d, long e) {
    struct user_regs_struct registers = at_start;
    registers.rip = gate, registers.rax = number, registers.orig_rax = -1;
    registers.rdi = a, registers.rsi = b, registers.rdx = c, registers.r10 = d, registers.r8 = e, registers.r9 = 0;
    if (ptrace(PTRACE_SETREGS, process, 0, &registers) || !step() || !step()) return -1;
    return ptrace(PTRACE_GETREGS, process, 0, &registers) ? -1 : (long)registers.rax;
}

static bool copy(void *here, uintptr_t there, size_t size, bool out) {
    struct iovec local = {here, size}, remote = {(void *)there, size};
    return (out ? process_vm_writev : process_vm_readv)(process, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static void add_area(struct range area, unsigned long inode, const char *name) {
    enum kind kind = !strcmp(name, "[stack]") ? STACK : !strncmp(name, "[vvar", 5) || !strcmp(name, "[vdso]") ? VDSO : IMAGE;
    struct region *last = region_count ? &regions[region_count - 1] : NULL;
    /* An image's .bss has no file, and follows it directly. */
    bool goes_on = last && last->kind == kind && (inode ? inode == last->inode : area.start == last->was.end);
    if (goes_on)
        last->was.end = area.end;
    else
        regions[region_count++] = (struct region){area, kind, inode, 0};
    taken[taken_count++] = areas[area_count++] = area;
}

static bool read_maps(void) {
    char line[4352], name[16];
    snprintf(line, sizeof line, "/proc/%d/maps", process);
    FILE *maps = fopen(line, "r");
    if (!maps) return false;
    area_count = region_count = taken_count = 0;
    while (area_count < MOST_AREAS && fgets(line, sizeof line, maps)) {
        struct range area;
        unsigned long inode;
        name[0] = 0;
        if (sscanf(line, "%lx-%lx %*s %*s %*s %lu %15s", &area.start, &area.end, &inode, name) >= 3 && area.start < 1ul << 47)
            add_area(area, inode, name);
    }
    fclose(maps);
    return area_count > 0 && area_count < MOST_AREAS;
}

static uintptr_t moved(uintptr_t address) {
    for (size_t i = 0; i < region_count; i++)
        if (address >= regions[i].was.start && address < regions[i].was.end) return address + regions[i].shift;
    return address;
}

static uintptr_t reserve(uintptr_t size) {
    uintptr_t start = random_place(size, taken, taken_count);
    taken[taken_count++] = (struct range){start, start + size};
    return start;
}

static bool move_region(struct region *region) {
    Elf64_Ehdr header;
    uintptr_t size = region->was.end - region->was.start, below = 0;
    if (region->kind == IMAGE && (!copy(&header, region->was.start, sizeof header, false) || header.e_type != ET_DYN)) {
        region->kind = UNMOVED;
        return true;
    }
    if (region->kind == STACK) below = (region->was.start - stack_room(process, region->was.start).start) / PAGE * PAGE;
    region->shift = reserve(below + size) + below - region->was.start;
    for (struct range *area = areas; area < areas + area_count; area++) {
        long length = area->end - area->start, to = area->start + region->shift;
        if (area->start >= region->was.start && area->end <= region->was.end &&
            call(SYS_mremap, area->start, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, to) != to)
            return false;
    }
    return true;
}

/* Slides the stack's contents within a page, and corrects the pointers among them. Gives the
 * auxiliary vector's new address and size. */
static bool rewrite_stack(struct region *stack, struct prctl_mm_map *map) {
    const size_t size = stack->was.end - at_start.rsp, slide = 16 * random_below(PAGE / 16);
    uintptr_t *words = calloc(1, size + slide), *word = words + 1;
    bool is_sound = words && copy(words, moved(at_start.rsp), size, false);
    stack->shift -= slide;
    if (is_sound) {
        for (int vectors = 0; vectors < 2; vectors++, word++)
            for (; *word; word++) *word = moved(*word);
        uintptr_t *auxiliary = word;
        for (; word[0] != AT_NULL; word += 2) switch (word[0]) {
            case AT_PHDR: case AT_BASE: case AT_ENTRY: case AT_SYSINFO_EHDR:
            case AT_RANDOM: case AT_EXECFN: case AT_PLATFORM: case AT_BASE_PLATFORM:
                word[1] = moved(word[1]);
            }
        map->auxv = (__u64 *)(moved(at_start.rsp) + 8 * (auxiliary - words));
        map->auxv_size = 8 * (word + 2 - auxiliary);
        is_sound = copy(words, moved(at_start.rsp), size + slide, true);
    }
    free(words);
    return is_sound;
}

/* Tells the kernel where everything is now, which also moves the heap. */
static bool move_heap(const uintptr_t *stat, struct prctl_mm_map *map) {
    uintptr_t heap = reserve(heap_room(0).end), slid = heap + 16 * random_below(PAGE / 16);
    map->start_code = moved(stat[START_CODE]), map->end_code = moved(stat[END_CODE] - 1) + 1;
    map->start_data = moved(stat[START_DATA]), map->end_data = map->start_data + (stat[END_DATA] - stat[START_DATA]);
    map->arg_start = moved(stat[ARG_START]), map->arg_end = moved(stat[ARG_END]);
    map->env_start = moved(stat[ENV_START]), map->env_end = moved(stat[ENV_END]);
    map->start_stack = moved(at_start.rsp), map->start_brk = map->brk = heap, map->exe_fd = -1;
    uintptr_t below_stack = map->start_stack - sizeof *map;
    struct prctl_mm_map nothing = {0};
    return copy(map, below_stack, sizeof *map, true) &&
           call(SYS_prctl, PR_SET_MM, PR_SET_MM_MAP, below_stack, sizeof *map, 0) == 0 &&
           copy(&nothing, below_stack, sizeof nothing, true) && call(SYS_brk, slid, 0, 0, 0, 0) == (long)slid;
}

/* The loader is about to move, so system calls are made from a page of their own. */
static bool open_gate(void) {
    long original = ptrace(PTRACE_PEEKTEXT, process, at_start.rip, 0), page = reserve(PAGE);
    gate = at_start.rip;
    bool is_open = !ptrace(PTRACE_POKETEXT, process, gate, SYSCALL_INSTRUCTION) &&
                   call(SYS_mmap, page, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1) == page &&
                   !ptrace(PTRACE_POKETEXT, process, gate, original) && !ptrace(PTRACE_POKETEXT, process, page, SYSCALL_INSTRUCTION);
    gate = page;
    return is_open;
}

const char *permute_image(pid_t traced) {
    uint64_t blocked, all = ~0ull;
    uintptr_t stat[STAT_FIELDS];
    struct prctl_mm_map map = {0};
    process = traced, was_told_to_stop = false;
    if (ptrace(PTRACE_GETSIGMASK, process, sizeof blocked, &blocked) || ptrace(PTRACE_SETSIGMASK, process, sizeof all, &all) ||
        !step() || ptrace(PTRACE_GETREGS, process, 0, &at_start))
        return "the process cannot be traced through exec";
    if (at_start.cs != CODE_64) return "32-bit programs are unsupported";
    if (!read_maps() || !read_stat(process, stat)) return "the process's memory map cannot be read from /proc";
    if (!open_gate()) return "this host does not let a tracer write to its process";
    struct region *stack = NULL;
    for (struct region *region = regions; region < regions + region_count; region++) {
        if (!move_region(region)) return "this kernel does not let the vDSO, the stack or an image be moved";
        if (region->kind == STACK) stack = region;
    }
    if (!stack || !rewrite_stack(stack, &map)) return "the stack cannot be rewritten";
    if (!move_heap(stat, &map)) return "the heap cannot be moved, which needs a kernel with CONFIG_CHECKPOINT_RESTORE";
    call(SYS_munmap, gate, PAGE, 0, 0, 0);
    at_start.rip = moved(at_start.rip), at_start.rsp = moved(at_start.rsp);
    if (ptrace(PTRACE_SETREGS, process, 0, &at_start) || ptrace(PTRACE_SETSIGMASK, process, sizeof blocked, &blocked))
        return "the process cannot be resumed";
    if (was_told_to_stop) kill(process, SIGSTOP);
    return NULL;
}
