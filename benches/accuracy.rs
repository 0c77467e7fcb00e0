//! Are the intervals honest, are they narrow, and is a known cost found?

use crate::support::{Bench, PANELS, PLAIN, items, judge, mean, median, number, output, source};
use serde_json::Value;
use std::sync::atomic::{AtomicBool, Ordering};

const PANEL_FLAGS: &str = "--opt O0,O2 --compilers gcc,clang";

fn rows<'a>(results: &'a Value, profile: &'a str) -> impl Iterator<Item = &'a Value> + Clone {
    items(&results["results"]).filter(move |row| row["profile"] == profile)
}

fn percent<T>(all: impl IntoIterator<Item = T>, test: impl Fn(T) -> bool) -> f64 {
    100.0 * mean(all.into_iter().map(|item| f64::from(test(item))))
}

/// The control over ten seeds, on an idle host and with another core busy.
pub fn coverage() -> bool {
    let is_busy = AtomicBool::new(true);
    let idle = controls("idle");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            lab::os::cores::Cores::of_machine().leave_timing_core();
            // Streams through more memory than the caches hold, which a mere spin would not disturb.
            let mut memory = vec![0_u64; 8 << 20];
            while is_busy.load(Ordering::Relaxed) {
                for word in std::hint::black_box(&mut memory).iter_mut() {
                    *word += 1;
                }
            }
        });
        let busy = std::panic::catch_unwind(|| controls("busy"));
        is_busy.store(false, Ordering::Relaxed);
        idle & busy.unwrap()
    })
}

fn controls(host: &str) -> bool {
    let bench = Bench::new();
    let sweep = |(seed, generator)| {
        bench.sweep(&format!("--generator {generator} --param n=512..3499:20 --profiles none --seed {seed} {PANEL_FLAGS}")).0
    };
    let sweeps: Vec<Value> =
        (1..=10).flat_map(|seed| [(seed, "leaf"), (seed, "fill")]).map(sweep).collect();
    let mut all_met = true;
    for (compiler, opt) in PANELS {
        let controls = sweeps
            .iter()
            .flat_map(|sweep| rows(sweep, "control"))
            .filter(|row| row["compiler"] == compiler && row["opt"] == opt);
        let holds = percent(controls.clone(), |row| {
            number(&row["low_pct"]) <= 0.0 && 0.0 <= number(&row["high_pct"])
        });
        let called = percent(controls.clone(), |row| {
            row["verdict"] == "slower" || row["verdict"] == "faster"
        });
        let figures = format!(
            "{holds:.1}% of {} intervals hold zero, {called:.2}% called slower or faster",
            controls.count()
        );
        all_met &=
            judge(holds >= 92.0 && called <= 1.0, format!("{host}, {compiler} -{opt}: {figures}"));
    }
    // A control in which any detector speaks is reported as failing.
    for kind in ["failing-control", "busy-host"] {
        let warned = sweeps
            .iter()
            .filter(|sweep| items(&sweep["warnings"]).any(|warning| warning["kind"] == kind))
            .count();
        println!("       {host}: {warned} of {} sweeps warned of {kind}", sweeps.len());
    }
    all_met
}

/// Two copies of one function, as coalmine and Google Benchmark see them.
pub fn google() -> bool {
    const SIZES: [usize; 6] = [512, 1100, 1700, 2300, 2900, 3499];
    let bench = Bench::new();
    let mut all_met = true;
    for opt in ["O0", "O2"] {
        let mut objects = Vec::new();
        let mut list = String::new();
        for (compiler, generator, n) in ["gcc", "clang"]
            .into_iter()
            .flat_map(|c| ["LEAF", "FILL"].into_iter().flat_map(move |g| SIZES.map(|n| (c, g, n))))
        {
            for copy in ["a", "b"] {
                let name = format!("{compiler}_{generator}_{n}_{copy}");
                let own = [
                    format!("-{opt}"),
                    format!("-D{generator}"),
                    format!("-DN={n}"),
                    format!("-Dsubject={name}"),
                    format!("-o{name}.o"),
                ];
                output(
                    bench
                        .command(compiler)
                        .args(own)
                        .args(PLAIN)
                        .args(["-fno-stack-protector", "-c"])
                        .arg(source("subject.c")),
                );
                list += &format!("SUBJECT({name})\n");
                objects.push(format!("{name}.o"));
            }
        }
        std::fs::write(bench.path("subjects.h"), list).unwrap();
        output(
            bench
                .command("g++")
                .args(["-O2", "-I.", "-no-pie", "-o", "google"])
                .arg(source("google.cc"))
                .args(&objects)
                .arg("-lbenchmark"),
        );
        let start = std::time::Instant::now();
        let report: Value = serde_json::from_str(&output(
            bench.command(bench.path("google")).arg("--benchmark_format=json"),
        ))
        .unwrap();
        let their_seconds = start.elapsed().as_secs_f64() / objects.len() as f64;
        let times: Vec<f64> =
            items(&report["benchmarks"]).map(|run| number(&run["cpu_time"])).collect();
        let theirs = median(times.chunks(2).map(|pair| 100.0 * (pair[1] / pair[0] - 1.0).abs()));

        let sweeps = ["leaf", "fill"].map(|generator| bench.sweep(&format!("--generator {generator} --param n=512..3499:10 --profiles none --opt {opt} --compilers gcc,clang")));
        let ours = median(
            sweeps
                .iter()
                .flat_map(|(sweep, _)| rows(sweep, "control"))
                .map(|row| number(&row["overhead_pct"]).abs()),
        );
        let our_seconds = mean(
            sweeps.iter().map(|(sweep, seconds)| seconds / items(&sweep["results"]).count() as f64),
        );
        all_met &= judge(
            ours <= theirs / 4.0,
            format!("-{opt}: median error {ours:.2}% against {theirs:.2}%: 1/{:.1}", theirs / ours),
        );
        let times = format!(
            "{:.1} ms a variant, building included, against {:.0} ms",
            1e3 * our_seconds,
            1e3 * their_seconds
        );
        all_met &= judge(
            our_seconds < their_seconds / 50.0,
            format!("-{opt}: {times}: 1/{:.0}", their_seconds / our_seconds),
        );
    }
    all_met
}

/// A planted cost of 1%, the agreement of two seeds, and what `precise` achieves.
pub fn planted() -> bool {
    let bench = Bench::new();
    let mut verdicts = Vec::new();
    std::fs::write(
        bench.path("chain.toml"),
        format!(
            "generator = {:?}\nprofiles = 'more'\n[profile.more]\ncflags = '-DMULTIPLIES=101'",
            source("chain.c")
        ),
    )
    .unwrap();
    let chains = [1, 2].map(|seed| {
        bench.sweep(&format!("chain.toml --param n=1..50 --seed {seed} {PANEL_FLAGS}")).0
    });
    let more = chains.iter().flat_map(|sweep| rows(sweep, "more"));
    let close = percent(more.clone(), |row| (number(&row["overhead_pct"]) - 1.0).abs() <= 0.3);
    let found = percent(more.clone(), |row| row["verdict"] == "slower");
    let measured = mean(more.map(|row| number(&row["overhead_pct"])));
    let figures = format!(
        "measured as {measured:.3}%, within 0.3 points at {close:.0}% of points, found at {found:.0}%"
    );
    verdicts.push(judge(
        (measured - 1.0).abs() <= 0.3 && close >= 90.0 && found >= 90.0,
        format!("planted 1%: {figures}"),
    ));

    let canaries = |generator| {
        [1, 2].map(|seed| bench.sweep(&format!("--generator {generator} --param n=512..3499:100 --profiles ssp-strong --seed {seed} {PANEL_FLAGS}")).0)
    };
    for (name, profile, [one, other]) in [
        ("chain", "more", chains),
        ("leaf", "ssp-strong", canaries("leaf")),
        ("fill", "ssp-strong", canaries("fill")),
    ] {
        let overlap = |(a, b): (&Value, &Value)| {
            number(&a["low_pct"]) <= number(&b["high_pct"])
                && number(&b["low_pct"]) <= number(&a["high_pct"])
        };
        let agree = percent(rows(&one, profile).zip(rows(&other, profile)), overlap);
        verdicts.push(judge(
            agree >= 95.0,
            format!("{name}: two seeds' intervals overlap at {agree:.0}% of points"),
        ));
    }

    for generator in ["leaf", "fill"] {
        let (precise, _) = bench.sweep(&format!("--generator {generator} --param n=1000,2000 --profiles none --effort precise {PANEL_FLAGS}"));
        let widths = || {
            rows(&precise, "control")
                .map(|row| number(&row["high_pct"]) - number(&row["overhead_pct"]))
        };
        let passes = median(rows(&precise, "control").map(|row| number(&row["passes"])));
        println!(
            "       precise {generator}: ±{:.2}% in the median, ±{:.2}% at worst, with a median {passes} passes",
            median(widths()),
            widths().fold(0.0, f64::max)
        );
    }
    !verdicts.contains(&false)
}
