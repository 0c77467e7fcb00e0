/*---
about = "`fill`, with a parameter for each factor that `coalmine study` tests"
call = "${subject}(${range(args) | join(', ')})"
[params]
n = { default = 100, min = 1, max = 16777216 }
dummy = { default = 0, min = 0, max = 16777216 }  # ints in an untouched array
shift = { default = -1, min = -1, max = 63 }      # the buffer's offset in a cache line; -1 leaves it free
args = { default = 0, min = 0, max = 1000 }
inlining = { default = "none", one_of = ["none", "always", "never"] }  # of a helper that holds the loop
lines = { default = 0, min = 0, max = 1048576 }   # in place of n: write one int in this many cache lines
offset = { default = -1, min = -1, max = 63 }     # the code's offset in a cache line; -1 leaves it free
counter = { default = "free", one_of = ["free", "above", "below"] }    # its place beside the array
---*/
//% set count = lines if lines else n
//% set i = "i" if counter == "free" else "frame.i"
//% set placed = "" if offset < 0 else "__attribute__((aligned(64), patchable_function_entry(%d, %d)))" | format(offset, offset)
//% set parameters = "int a" ~ (range(args) | join(", int a")) if args else "void"
//% if inlining == "none"
${placed} void ${subject}(${parameters}) {
//% elif inlining == "always"
__attribute__((always_inline)) static inline void ${subject}_work(${parameters}) {
//% else
${placed} __attribute__((noinline)) static void ${subject}_work(${parameters}) {
//% endif
//% if dummy
    int untouched[${dummy}];
//% endif
    /* Members keep their order, where the protector would reorder separate variables. */
    struct ${"__attribute__((packed, aligned(64)))" if shift >= 0 else ""} {
//% if shift >= 0
        char before[${64 + shift - (4 if counter == "below" else 0)}];
//% endif
//% if counter == "below"
        int i;
//% endif
        int slots[${count}]${"[16]" if lines else ""};
//% if counter == "above"
        int i;
//% endif
    } frame;
    for (${"int " if counter == "free" else ""}${i} = 0; ${i} < ${count}; ${i}++)
        frame.slots[${i}]${"[0]" if lines else ""} = ${i};
//% for index in range(args)
    KEEP(a${index});
//% endfor
//% if dummy
    KEEP(untouched);
//% endif
    KEEP(frame);
}
//% if inlining != "none"

${placed if inlining == "always" else ""} void ${subject}(${parameters}) {
    ${subject}_work(${"a" ~ (range(args) | join(", a")) if args else ""});
}
//% endif
