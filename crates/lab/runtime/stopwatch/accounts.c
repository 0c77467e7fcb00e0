/* Writes down how each process ended. `program/shell/accounts.rs` reads it. */
#include "stopwatch.h"
#include "registers.h"
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* Enough for the frames between a failed check and the function that it is in. */
enum { STACK_BYTES = 128 << 10 };

FILE *accounts;

int open_proc(pid_t id, const char *name) {
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", id, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

const char *read_proc(pid_t id, const char *name, char *text, size_t size) {
    int file = open_proc(id, name);
    ssize_t length = read(file, text, size - 1);
    text[length > 0 ? length : 0] = 0;
    close(file);
    return text;
}

void record_end(pid_t process, int status, const char *name) {
    fprintf(accounts, "end %d %d %s%c", process, status, name, 0);
}

void record_image(pid_t process) {
    char link[32], personality[16], executable[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", process);
    ssize_t length = readlink(link, executable, sizeof executable);
    read_proc(process, "personality", personality, sizeof personality);
    if (length > 0) fprintf(accounts, "image %d %.8s %.*s%c", process, personality, (int)length, executable, 0);
}

void record_signal(pid_t thread, int signal) {
    char name[32];
    fprintf(accounts, "signal %d %s%c", signal, read_proc(thread, "comm", name, sizeof name), 0);
}

void record_crash(pid_t thread, int signal) {
    struct registers registers;
    if (!read_registers(thread, &registers)) return;
    fprintf(accounts, "crash %d %llx %llx %llx%c", signal, registers.instruction, registers.stack, registers.frame, 0);

    unsigned char block[1024];
    int maps = open_proc(thread, "maps"), memory = open_proc(thread, "mem");
    fputs("maps ", accounts);
    for (ssize_t length; (length = read(maps, block, sizeof block)) > 0;) fwrite(block, 1, length, accounts);
    fprintf(accounts, "%cstack ", 0);
    for (ssize_t done = 0, length; done < STACK_BYTES; done += length) {
        if ((length = pread(memory, block, sizeof block, registers.stack + done)) <= 0) break;
        for (ssize_t index = 0; index < length; index++) fprintf(accounts, "%02x", block[index]);
    }
    fputc(0, accounts);
    close(maps);
    close(memory);
}
