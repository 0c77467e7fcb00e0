//! Variants a second, against a script that builds and runs each variant by itself.

use crate::support::{Bench, PANELS, PLAIN, PROFILES, items, judge, output, source};
use std::time::Instant;

const TARGET: f64 = 15.0;

pub fn run() -> bool {
    let bench = Bench::new();
    let program =
        ["subject.c", "caller.c"].map(|name| format!("#include {:?}\n", source(name))).concat();
    let program = format!("__attribute__((noinline)) void subject(void);\n{program}");
    std::fs::write(bench.path("program.c"), program).unwrap();
    // Half before and half after, so that a host that changes speed favours neither side.
    let before = script(&bench, 512 + 75);
    let (results, seconds) = bench.sweep("--generator fill --param n=512..3499 --profiles ssp-strong --opt O0,O2 --compilers gcc,clang");
    let after = script(&bench, 512 + 225);
    let timed = items(&results["results"])
        .filter(|row| row["status"] == "ok" && row["verdict"] != "same-code")
        .count();
    let ours = timed as f64 / seconds;
    let theirs = (before.0 + after.0) / (before.1 + after.1);
    println!(
        "coalmine: {timed} variants in {seconds:.0} s; the script: {} in {:.0} s",
        before.0 + after.0,
        before.1 + after.1
    );
    judge(
        ours / theirs >= TARGET,
        format!(
            "{ours:.0} against {theirs:.1} variants a second: {:.1}× (target {TARGET}×)",
            ours / theirs
        ),
    )
}

/// How many variants the script did, and in how many seconds. It takes an even sample of the
/// range, as the whole would take it an hour.
fn script(bench: &Bench, first: usize) -> (f64, f64) {
    let start = Instant::now();
    let mut variants = 0.0;
    for n in (first..=3499).step_by(300) {
        for ((compiler, opt), profile) in
            PANELS.into_iter().flat_map(|panel| PROFILES.map(|profile| (panel, profile)))
        {
            let own = [format!("-{opt}"), format!("-DN={n}")];
            output(bench.command(compiler).args(own).args(PLAIN).args([
                profile,
                "-DFILL",
                "-no-pie",
                "program.c",
                "-o",
                "program",
            ]));
            output(bench.command(bench.path("program")).arg("100000"));
            variants += 1.0;
        }
    }
    (variants, start.elapsed().as_secs_f64())
}
