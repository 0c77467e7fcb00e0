//! What `renew-canary` adds to a fork, and `permute` to a start and to a mapping.

use crate::support::{Bench, items, judge, median, number, output};
use serde_json::Value;
use std::time::Instant;

/// The rows of a profile on top of `ssp-strong`, for some points of `os`.
fn rows(bench: &Bench, profile: &str, params: &str) -> Vec<Value> {
    let profile = format!("ssp-strong+{profile}");
    let (sweep, _) = bench.sweep(&format!("--generator os {params} --compilers gcc --baseline ssp-strong --profiles {profile} --effort precise"));
    items(&sweep["results"]).filter(|row| row["profile"] == profile).cloned().collect()
}

fn describe(row: &Value) -> String {
    let [pct, low, high] = ["overhead_pct", "low_pct", "high_pct"].map(|field| number(&row[field]));
    format!(
        "{:+.1} µs on {:.1} µs, {pct:+.1}% [{low:+.1}, {high:+.1}]",
        number(&row["overhead_ns"]) / 1e3,
        number(&row["baseline_ns"]) / 1e3
    )
}

pub fn renew() -> bool {
    let judged = |row: &Value| {
        let stack = number(&row["params"]["stack"]);
        let figure = describe(row);
        let figure = format!("fork, exit and wait under {stack} KiB of guarded frames: {figure}");
        if stack > 4.0 {
            println!("       {figure}");
            return true;
        }
        judge(number(&row["high_pct"]) < 15.0, figure)
    };
    let met: Vec<bool> =
        rows(&Bench::new(), "renew-canary", "--param operation=fork --param stack=0,4,16,64,256")
            .iter()
            .map(judged)
            .collect();
    !met.contains(&false)
}

pub fn permute() -> bool {
    let bench = Bench::new();
    for row in rows(&bench, "permute", "--param operation=fork,fork-exec,mmap") {
        println!("       {}: {}", row["params"]["operation"], describe(&row));
    }
    let milliseconds = |command: &mut std::process::Command| {
        let start = Instant::now();
        output(command);
        start.elapsed().as_secs_f64() * 1e3
    };
    let pair = |_| {
        milliseconds(&mut bench.coalmine("exec --profile permute -- /bin/true"))
            - milliseconds(&mut bench.command("/bin/true"))
    };
    let added = median((0..200).map(pair));
    judge(added < 10.0, format!("`coalmine exec --profile permute` adds {added:.1} ms to a start"))
}
