//! Known answers through the real pipeline: compilers, linker, harness, store and analysis.

use crate::support::{Results, Sandbox, compilers};
use std::collections::BTreeSet;

/// A clock that moves only when the subject moves it, so no machine's speed changes a result.
const CLOCK: &str = "#include <time.h>
long ticks;
int clock_gettime(clockid_t clock, struct timespec *time) {
    *time = (struct timespec){ticks / 1000000000, ticks % 1000000000};
    return 0;
}";

/// A call takes `n` ns, and 30 ns more if the compiler really got the flag for canaries.
const PLANTED: &str = "extern long ticks;
void ${subject}(void) {
    char slots[16];
    KEEP(slots);
    ticks += ${n};
#ifdef __SSP_ALL__
    ticks += 30;
#endif
}";

/// Rounded to three decimals.
fn figures(results: &Results, profile: &str, field: &str) -> Vec<f64> {
    results
        .of(profile)
        .iter()
        .map(|row| (row[field].as_f64().unwrap() * 1e3).round() / 1e3)
        .collect::<Vec<_>>()
}

#[test]
fn a_planted_cost_comes_out_exactly() {
    let sandbox = Sandbox::new();
    sandbox.write("clock.c", CLOCK);
    sandbox.write("planted.c", PLANTED);
    sandbox.sh("gcc -c clock.c").ok();
    let compiler = format!("gcc -Xlinker {}", sandbox.path("clock.o").display());
    let results = sandbox.sweep(&format!(
        "--generator planted.c --param n=200,1000 --profiles ssp-all --compilers '{compiler}'"
    ));
    assert_eq!(figures(&results, "none", "ns"), [200.0, 1000.0]);
    assert_eq!(figures(&results, "ssp-all", "overhead_ns"), [30.0, 30.0]);
    assert_eq!(figures(&results, "ssp-all", "overhead_pct"), [15.0, 3.0]);
    assert_eq!(figures(&results, "control", "overhead_pct"), [0.0, 0.0]);
    results.assert_all("ssp-all", "verdict", "slower");
}

/// How many different values each column of the file `places` has, in each of its groups.
fn distinct(sandbox: &Sandbox, group: &str) -> Vec<usize> {
    let places = sandbox.read("places");
    let lines: Vec<Vec<&str>> = places
        .lines()
        .filter_map(|line| Some(line.strip_prefix(group)?.split_whitespace().collect()))
        .collect();
    (0..lines[0].len())
        .map(|column| lines.iter().map(|line| line[column]).collect::<BTreeSet<_>>().len())
        .collect()
}

/// Offsets in a page, which the kernel's own randomisation of code leaves alone.
const TELLS_ITS_PLACE: &str = r#"#include <stdio.h>
void ${subject}(void) { char slots[16]; KEEP(slots); }
void ${subject}_setup(void) {
    FILE *file = fopen("${log}", "a");
#ifdef __SSP_ALL__
    fputs("protected ", file);
#else
    fputs("plain ", file);
#endif
    unsigned long code = (unsigned long)${subject}, stack = (unsigned long)__builtin_frame_address(0);
    fprintf(file, "%lu %lu %lu\n", code % 64, code % 4096, stack % 4096);
    fclose(file);
}"#;

#[test]
fn layouts_move_a_generators_code_and_stack() {
    for compiler in compilers().split(',') {
        let sandbox = Sandbox::new();
        sandbox.write("place.c", TELLS_ITS_PLACE);
        let log = sandbox.path("places");
        sandbox.sweep(&format!(
            "--generator place.c --param log={} --profiles ssp-all --seed 1 --compilers {compiler}",
            log.display()
        ));
        for group in ["plain", "protected"] {
            // There are 32 layouts, and a function that is aligned to 16 bytes has four places in a line.
            let [in_line, in_page, stack] = distinct(&sandbox, group)[..] else { panic!() };
            assert!(
                in_line >= 4 && in_page >= 20 && stack >= 20,
                "{compiler} {group}: {in_line} {in_page} {stack}"
            );
        }
    }
}

#[test]
fn layouts_move_a_programs_functions_in_the_page_and_apart() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir source && echo 'void other(void) {}' > source/other.c").ok();
    sandbox.write("source/main.c", r#"#include <stdio.h>
void other(void);
int main(int count, char **words) {
    fprintf(fopen(words[1], "a"), "at %lu %ld\n", (unsigned long)main % 4096, (char *)other - (char *)main);
}"#);
    let command = format!("command = './app {}'", sandbox.path("places").display());
    sandbox.describe(
        "profiles = 'none'\ncontrol = true",
        "$CC -O2 -c main.c other.c && $CC main.o other.o -o app",
        &[("place", &command)],
    );
    sandbox.measure("");
    let [in_page, apart] = distinct(&sandbox, "at")[..] else { panic!() };
    assert!(in_page >= 4 && apart >= 4, "{}", sandbox.read("places"));
}
