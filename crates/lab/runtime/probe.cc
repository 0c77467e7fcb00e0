/* A program whose machine code shows which C++ library it got, and which of its checks. See evidence.rs. */
#include <array>
#include <string_view>

#define WITNESS extern "C" __attribute__((noinline))

WITNESS int witness_index(std::array<int, 4> &array, std::size_t index) { return array[index]; }

/* libc++ checks this pointer only in its extensive mode. */
WITNESS const char *witness_pointer(const char *text) { return std::string_view(text, 1).data(); }

/* Its symbol holds the library's namespace. */
std::size_t witness_library(std::string_view text) { return text.size(); }

int main() {
    static std::array<int, 4> array;
    return witness_index(array, 0) + !witness_pointer("text");
}
