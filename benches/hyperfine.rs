//! Programs, beside hyperfine: the error on equal code, and a planted cost.

use crate::support::{Bench, items, judge, median, number, output, pinned, source};
use serde_json::Value;

const SECONDS: f64 = 12.0;
const TURNS: f64 = 2500.0;

fn spec(bench: &Bench, turns: f64, top: &str) {
    let source = source("program");
    let build = format!("$CC -O2 -DTURNS={turns:.0} machine.c -o machine");
    let benchmark = "[[program.benchmark]]\nname = 'machine'\ncommand = './machine'";
    let text = format!(
        "compilers = 'gcc'\n{top}\n[program]\nsource = {source:?}\nbuild = '{build}'\n{benchmark}"
    );
    std::fs::write(bench.path("spec.toml"), text).unwrap();
}

fn row<'a>(sweep: &'a Value, profile: &str) -> &'a Value {
    items(&sweep["results"]).find(|row| row["profile"] == profile).unwrap()
}

/// hyperfine's ratio of the means of two links, which differ in the padding before their code.
fn by_hyperfine(bench: &Bench, rng: &mut fastrand::Rng, runs: u32) -> f64 {
    for name in ["a", "b"] {
        let padding = format!(".text\n.skip {}\n.section .note.GNU-stack\n", 16 * rng.u32(..256));
        std::fs::write(bench.path("padding.s"), padding).unwrap();
        output(
            bench
                .command("gcc")
                .arg(format!("-DTURNS={TURNS}"))
                .args(["-O2", "-fno-pie", "-no-pie", "padding.s", "-o", name])
                .arg(source("program/machine.c")),
        );
    }
    let arguments = format!("-N --warmup 2 --runs {runs} --export-json times.json ./a ./b");
    pinned(|| output(bench.command("hyperfine").args(arguments.split(' '))));
    let times: Value =
        serde_json::from_slice(&std::fs::read(bench.path("times.json")).unwrap()).unwrap();
    100.0 * (number(&times["results"][1]["mean"]) / number(&times["results"][0]["mean"]) - 1.0)
}

pub fn placements() -> bool {
    let bench = Bench::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut errors = Vec::new();
    spec(&bench, TURNS, "profiles = 'none'");
    for _ in 0..15 {
        let (sweep, seconds) = bench.sweep(&format!("spec.toml --seconds {SECONDS}"));
        let control = row(&sweep, "control");
        // hyperfine gets as long as the whole command took, with its building and linking.
        let runs = (seconds * 1e9 / number(&control["wall_ns"]) / 2.0) as u32;
        errors.push(
            [number(&control["overhead_pct"]), by_hyperfine(&bench, &mut rng, runs)].map(f64::abs),
        );
    }
    let [ours, theirs] = [0, 1].map(|side| median(errors.iter().map(|pair| pair[side])));
    judge(
        ours <= theirs / 2.0,
        format!(
            "median error on equal code: {ours:.2}%, and hyperfine's {theirs:.2}% ({:.2}×)",
            ours / theirs
        ),
    )
}

pub fn planted() -> bool {
    let bench = Bench::new();
    // The target is for runs of 20 to 50 ms, on any host.
    spec(&bench, TURNS, "profiles = 'none'");
    let ns = number(&row(&bench.sweep("spec.toml --effort quick").0, "control")["wall_ns"]);
    spec(
        &bench,
        TURNS * 30e6 / ns,
        "profiles = 'planted'\n[profile.planted]\ncflags = '-DPERCENT=102'",
    );
    let rows: Vec<Value> =
        (0..10).map(|_| row(&bench.sweep("spec.toml --seconds 60").0, "planted").clone()).collect();
    let found = rows.iter().filter(|row| row["verdict"] == "slower").count();
    let typical = |figure: fn(&Value) -> f64| median(rows.iter().map(figure));
    let figures = format!(
        "2% more work in a run of {:.0} ms: found {found} times in 10, as {:.2}% ± {:.2} at the median",
        typical(|row| number(&row["baseline_ns"]) / 1e6),
        typical(|row| number(&row["overhead_pct"])),
        typical(|row| number(&row["high_pct"]) - number(&row["overhead_pct"]))
    );
    judge(found >= 9, figures)
}
