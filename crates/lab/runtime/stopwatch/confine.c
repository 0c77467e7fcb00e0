/* Has the kernel keep the command from changing a folder, without privileges.
 *
 * With a mount namespace of its own, each of these is applied in turn:
 *   -c FOLDER   is covered by the current folder, so that every name for it leads there;
 *   -r FOLDER   is what it was at the start, and read-only;
 *   -k FOLDER   is what it was at the start.
 * With Landlock:
 *   -l FOLDER   cannot be written to, but for any -k FOLDER in it. */
#include "stopwatch.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static bool write_file(const char *path, const char *text) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool is_written = write(file, text, strlen(text)) >= 0;
    close(file);
    return is_written;
}

/* Root needs no user namespace, and would lose its rights in one. */
static bool enter_mount_namespace(void) {
    char users[32], groups[32];
    snprintf(users, sizeof users, "%u %u 1", geteuid(), geteuid());
    snprintf(groups, sizeof groups, "%u %u 1", getegid(), getegid());
    bool is_entered = unshare(CLONE_NEWNS) == 0 ||
                      (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_file("/proc/self/setgroups", "deny") &&
                       write_file("/proc/self/uid_map", users) && write_file("/proc/self/gid_map", groups));
    return is_entered && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0;
}

/* In a user namespace, a mount must keep the restrictions that it came with. */
static bool make_read_only(const char *path) {
    struct statvfs about;
    if (statvfs(path, &about) < 0) return false;
    /* From Linux 5.12 this call also reaches what is mounted below. Its first field has the flags to set. */
    enum { MOUNT_SETATTR = 442, RECURSIVE = 0x8000 };
    uint64_t attributes[4] = {MS_RDONLY};
    if (syscall(MOUNT_SETATTR, AT_FDCWD, path, RECURSIVE, attributes, sizeof attributes) == 0) return true;
    unsigned long kept = about.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    return mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | kept | MS_RDONLY, NULL) == 0;
}

static bool confine_by_mounts(const struct folder *folders, int count) {
    char here[PATH_MAX], name[32];
    int sources[count];
    if (!getcwd(here, sizeof here) || !enter_mount_namespace()) return false;
    for (int index = 0; index < count; index++)
        sources[index] = open(folders[index].kind == 'c' ? "." : folders[index].path, O_PATH | O_CLOEXEC);
    for (int index = 0; index < count; index++) {
        snprintf(name, sizeof name, "/proc/self/fd/%d", sources[index]);
        if (mount(name, folders[index].path, NULL, MS_BIND | MS_REC, NULL) < 0) {
            /* What is not there cannot be changed. */
            if (errno != ENOENT) return false;
        } else if (folders[index].kind == 'r' && !make_read_only(folders[index].path)) return false;
    }
    /* From the old mount, `..` would lead to what was covered. */
    return chdir(here) == 0;
}

/* From linux/landlock.h, which older systems lack. */
enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446, RULE_PATH_BENEATH = 1 };
struct __attribute__((packed)) path_beneath { uint64_t allowed; int32_t file; };
/* To write to a file and to truncate it; and with those, to make, remove and move every kind of file. */
enum { ON_FILES = 1 << 1 | 1 << 14, ON_FOLDERS = ON_FILES | 0x3ff0 };

static void allow(int ruleset, int parent, const char *name) {
    struct stat about;
    int file = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fstat(file, &about) == 0 && !S_ISLNK(about.st_mode)) {
        struct path_beneath rule = {S_ISDIR(about.st_mode) ? ON_FOLDERS : ON_FILES, file};
        syscall(ADD_RULE, ruleset, RULE_PATH_BENEATH, &rule, 0);
    }
    close(file);
}

/* Landlock can only allow, so it allows all that lies beside the way to the folder. */
static void allow_all_but(int ruleset, const char *folder) {
    char above[PATH_MAX];
    for (const char *slash = folder; slash; slash = strchr(slash + 1, '/')) {
        const char *next = slash + 1;
        size_t length = strcspn(next, "/");
        snprintf(above, sizeof above, "%.*s", (int)(next - folder), folder);
        DIR *entries = opendir(above);
        if (!entries) continue;
        for (struct dirent *entry; (entry = readdir(entries));) {
            const char *name = entry->d_name;
            bool is_on_the_way = strlen(name) == length && !strncmp(name, next, length);
            if (!is_on_the_way && strcmp(name, ".") && strcmp(name, "..")) allow(ruleset, dirfd(entries), name);
        }
        closedir(entries);
    }
}

static bool confine_by_landlock(const struct folder *folders, int count) {
    uint64_t handled = ON_FOLDERS;
    int ruleset = syscall(CREATE_RULESET, &handled, sizeof handled, 0);
    if (ruleset < 0) return false;
    allow_all_but(ruleset, folders[0].path);
    for (int index = 1; index < count; index++) allow(ruleset, AT_FDCWD, folders[index].path);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(RESTRICT_SELF, ruleset, 0) == 0;
}

bool confine(const struct folder *folders, int count) {
    if (count == 0) return true;
    return folders[0].kind == 'l' ? confine_by_landlock(folders, count) : confine_by_mounts(folders, count);
}
