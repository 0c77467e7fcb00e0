/* The bugs that need a C++ library. They follow the rules of bugs.c. */
#include <array>
#include <cstring>
#include <string_view>
extern "C" {
#include "stage.h"
}

static volatile int is_bug;

#define BUG(name, crash, about) __attribute__((noinline)) static int name()

BUG(container_index, CRASH_IS_HARM, "reads one element past a std::array") {
    static struct {
        std::array<int, 4> array;
        int secret;
    } both = {{}, 1};
    auto *volatile array = &both.array;
    return (*array)[3 + is_bug];
}

BUG(null_string_view, CRASH_IS_HARM, "makes a std::string_view of a null pointer, and reads it") {
    const char *volatile text = is_bug ? nullptr : "text";
    return std::string_view(text, 4)[0] != 't';
}

static const struct {
    const char *name;
    int (*run)();
} bugs[] = {COALMINE_BUGS};

/* The stage is built without CFI, so the call to it must go unchecked. */
#ifdef __clang__
__attribute__((no_sanitize("cfi")))
#endif
void coalmine_play(const struct stage *stage, const char *name) {
    is_bug = stage->is_bug;
    for (const auto &bug : bugs)
        if (std::strcmp(bug.name, name) == 0) stage->finish(bug.run());
}
