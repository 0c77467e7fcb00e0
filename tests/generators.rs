//! What each built-in generator is about survives -O2, as objdump shows.

use crate::inspection::{disassemble, rebuild};
use crate::support::{Sandbox, compilers, text, whole};

struct Listing {
    subject: String,
    timing_loop: String,
    frame: i64,
}

fn address(word: &str) -> Option<u64> {
    u64::from_str_radix(word.trim_end_matches(':'), 16).ok()
}

impl Listing {
    fn has_line(&self, words: &[&str]) -> bool {
        self.subject.lines().any(|line| words.iter().all(|word| line.contains(word)))
    }

    /// The lines from a backward jump's target to the jump.
    fn loop_body(&self) -> Vec<&str> {
        let lines: Vec<(u64, &str)> = self
            .subject
            .lines()
            .filter_map(|line| Some((address(line.split_whitespace().next()?)?, line)))
            .collect();
        let backward = lines.iter().find_map(|(at, line)| {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [_, jump, target, ..] if jump.starts_with('j') => {
                    address(target).filter(|target| target < at).map(|target| target..=*at)
                }
                _ => None,
            }
        });
        lines
            .iter()
            .filter(|(at, _)| backward.as_ref().is_some_and(|body| body.contains(at)))
            .map(|(_, line)| *line)
            .collect()
    }

    fn stores_in_a_loop(&self) -> bool {
        self.loop_body().iter().any(|line| line.contains("mov") && line.ends_with(')'))
    }
}

fn survives(arguments: &str, check: impl Fn(&Listing) -> bool) {
    let sandbox = Sandbox::new();
    let results = sandbox
        .sweep(&format!("--generator {arguments} --profiles ssp-all --compilers {}", compilers()));
    for row in results.of("none").into_iter().chain(results.of("ssp-all")) {
        assert_eq!(row["status"], "ok", "{row:#}");
        rebuild(&sandbox, &results, row);
        let subject = disassemble(&sandbox, ".text");
        let timing_loop = disassemble(&sandbox, "coalmine_loops");
        let listing = Listing { subject, timing_loop, frame: whole(&row["frame_bytes"]) };
        assert!(check(&listing), "{row:#}\n{}", listing.subject);
        assert!(
            listing.timing_loop.contains("call") && !listing.timing_loop.contains("call   *"),
            "{}",
            listing.timing_loop
        );
        assert!(!listing.timing_loop.contains("%fs:"), "{}", listing.timing_loop);
    }
}

#[test]
fn leaf_keeps_its_array() {
    survives("leaf --param n=500", |code| {
        code.frame > 2000 && code.has_line(&["movl", "$0x1,", "(%rsp)"])
    });
}

#[test]
fn strcpy_keeps_its_call() {
    survives("strcpy --param n=4,500", |code| code.has_line(&["R_X86_64_PLT32", "strcpy"]));
}

#[test]
fn two_stores_keeps_both() {
    survives("two-stores --param gap=1,499", |code| {
        code.has_line(&["movl", "$0x1,"]) && code.has_line(&["movl", "$0x2,"])
    });
}

#[test]
fn fill_keeps_its_writes() {
    survives(
        "fill --param n=3000 --param type=char,short,int,long,double",
        Listing::stores_in_a_loop,
    );
}

#[test]
fn fill_read_keeps_its_writes_and_reads() {
    survives("fill-read", |code| code.stores_in_a_loop() && code.has_line(&["add", "(%rsp),%e"]));
}

#[test]
fn empty_loop_keeps_its_loop_and_array() {
    survives("empty-loop", |code| {
        code.frame > 4000 && !code.loop_body().is_empty() && !code.stores_in_a_loop()
    });
}

#[test]
fn dummy_keeps_both_arrays() {
    survives("dummy --param dummy=700 --param n=1000", |code| {
        code.frame > 6800 && code.stores_in_a_loop()
    });
}

#[test]
fn args_passes_every_argument() {
    survives("args --param n=40", |code| {
        (1..=40).all(|value| code.timing_loop.contains(&format!("${value:#x}"))) && code.frame > 160
    });
}

#[test]
fn recursion_keeps_every_call() {
    // A real call of itself, neither turned into a loop nor unrolled.
    survives("recursion --param n=0,64", |code| {
        let calls =
            code.subject.matches("call").count() - code.subject.matches("__stack_chk_fail").count();
        calls == 1
    });
}

#[test]
fn alloca_keeps_its_size_unknown() {
    survives("alloca --param n=5000", |code| {
        code.frame > 5000 && code.has_line(&["sub    %r"]) && !code.subject.contains("0x138")
    });
}

#[test]
fn writes_that_became_one_bulk_write_are_named() {
    let results = Sandbox::new()
        .sweep("--generator leaf --param n=100,100000 --profiles zero-init --compilers gcc");
    let details: Vec<&str> =
        results.of("zero-init").iter().map(|row| text(&row["detail"])).collect();
    assert_eq!(details, ["the compiler writes with rep stos", "the compiler writes with memset"]);
}
