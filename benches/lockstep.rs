//! Lockstep on real programs, beside sequential timing and hyperfine, on an idle and a busy machine.

use crate::support::{Bench, items, judge, median, number, output, pinned, source};
use serde_json::Value;
use std::sync::atomic::{AtomicBool, Ordering};

const TRIALS: usize = 40;
const TRIAL_SECONDS: f64 = 4.0;
const PLANTED_PCT: f64 = 1.0;

struct Program {
    name: &'static str,
    bench: Bench,
    /// What it takes to run its benchmark in a built copy.
    command: &'static str,
    flags: String,
}

/// The folder of a crate that holds a program's source.
fn crate_folder(name: &str) -> String {
    let json =
        output(std::process::Command::new(env!("CARGO")).args(["metadata", "--format-version=1"]));
    let metadata: Value = serde_json::from_str(&json).unwrap();
    let package = items(&metadata["packages"]).find(|package| package["name"] == name).unwrap();
    package["manifest_path"].as_str().unwrap().trim_end_matches("Cargo.toml").to_owned()
}

fn programs() -> [Program; 3] {
    let program = |name, preset: Option<&str>, folder: String, benchmark: &str, command| {
        let bench = Bench::new();
        let own = "[program]\nbuild = '$CC -O2 table.c -o table'\nbenchmark = { name = 'table', command = './table' }";
        let spec = preset
            .map_or(own.to_owned(), |name| output(&mut bench.coalmine(&format!("presets {name}"))));
        output(bench.command("gcc").args(["-O2", "-c"]).arg(source("planted.c")));
        let planted = format!("[profile.planted]\nldflags = [{:?}]", bench.path("planted.o"));
        std::fs::write(bench.path("spec.toml"), format!("{spec}\n{planted}")).unwrap();
        let flags = format!("spec.toml --compilers gcc --source {folder} --benchmarks {benchmark}");
        Program { name, bench, command, flags }
    };
    [
        program(
            "Lua",
            Some("lua"),
            crate_folder("lua-src"),
            "strings",
            "coalmine/lua coalmine/strings.lua",
        ),
        program(
            "zlib",
            Some("zlib"),
            crate_folder("libz-sys"),
            "uncompress",
            "coalmine/zlib uncompress 10 0 < coalmine/packed",
        ),
        program("table", None, source("cache").display().to_string(), "table", "./table"),
    ]
}

impl Program {
    /// The row of each profile, and the seconds that the whole command took.
    fn measure<const N: usize>(&self, profiles: [&str; N], flags: &str) -> ([Value; N], f64) {
        let (sweep, seconds) =
            self.bench.sweep(&format!("{} --profiles {} {flags}", self.flags, profiles.join(",")));
        let row = |profile| {
            items(&sweep["results"]).find(|row| row["profile"] == profile).unwrap().clone()
        };
        (profiles.map(row), seconds)
    }

    /// hyperfine's ratio of the means of the last layouts that the baseline and its control had.
    fn by_hyperfine(&self, runs: u32) -> f64 {
        let entries =
            self.bench.path("cache").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let trees = entries.filter(|entry| entry.join("originals").exists());
        let commands = Vec::from_iter(
            trees.map(|entry| format!("cd {}/tree && exec {}", entry.display(), self.command)),
        );
        assert_eq!(commands.len(), 2);
        let flags = format!("--warmup 2 --runs {runs} --export-json times.json");
        pinned(|| output(self.bench.command("hyperfine").args(flags.split(' ')).args(&commands)));
        let times: Value =
            serde_json::from_slice(&std::fs::read(self.bench.path("times.json")).unwrap()).unwrap();
        100.0 * (number(&times["results"][1]["mean"]) / number(&times["results"][0]["mean"]) - 1.0)
    }
}

/// Judges each program on an idle machine, and then with the other cores sweeping through memory.
fn everywhere(check: impl Fn(&Program, &str) -> bool) -> bool {
    let mut all_met = true;
    for program in programs() {
        all_met &= check(&program, &format!("{}, idle", program.name));
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            for _ in 1..lab::os::cores::count() {
                scope.spawn(|| keep_busy(&is_over));
            }
            let busy = || check(&program, &format!("{}, busy", program.name));
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(busy));
            is_over.store(true, Ordering::Relaxed);
            all_met &= outcome.unwrap_or(false);
        });
    }
    all_met
}

fn keep_busy(is_over: &AtomicBool) {
    lab::os::cores::leave_timing_core();
    let mut memory = vec![0_u8; 64 << 20];
    while !is_over.load(Ordering::Relaxed) {
        std::hint::black_box(&mut memory)
            .iter_mut()
            .step_by(64)
            .for_each(|byte| *byte = byte.wrapping_add(1));
    }
}

fn pct(row: &Value) -> f64 {
    number(&row["overhead_pct"])
}

fn half_width(row: &Value) -> f64 {
    (number(&row["high_pct"]) - number(&row["low_pct"])) / 2.0
}

pub fn error() -> bool {
    everywhere(|program, place| {
        // This builds it, so that no trial's time includes that.
        program.measure(["control"], "--seconds 1");
        let trial = |_| {
            let ([ours], seconds) = program
                .measure(["control"], &format!("--timing lockstep --seconds {TRIAL_SECONDS}"));
            // The others get as long as the whole command took, with its survey and its linking.
            let by_hyperfine =
                program.by_hyperfine((seconds * 1e9 / number(&ours["wall_ns"]) / 2.0) as u32);
            let ([sequential], _) =
                program.measure(["control"], &format!("--timing sequential --seconds {seconds}"));
            [pct(&ours), pct(&sequential), by_hyperfine].map(f64::abs)
        };
        let errors = Vec::from_iter((0..TRIALS / 2).map(trial));
        let [ours, sequential, hyperfine] =
            [0, 1, 2].map(|tool| median(errors.iter().map(|all| all[tool])));
        judge(
            ours <= sequential / 3.0 && ours <= hyperfine / 6.0,
            format!(
                "{place}: median error {ours:.2}%, sequential's {sequential:.2}%, hyperfine's {hyperfine:.2}%"
            ),
        )
    })
}

pub fn planted() -> bool {
    everywhere(|program, place| {
        let rows =
            Vec::from_iter((0..10).flat_map(|_| program.measure(["planted"], "--seconds 60").0));
        let found = rows.iter().filter(|row| row["verdict"] == "slower").count();
        let width = median(rows.iter().map(half_width));
        let figures = format!(
            "{place}: 1% of {:.0} ms found {found} times in 10, as {:.2}% ± {width:.2} at the median",
            median(rows.iter().map(|row| number(&row["baseline_ns"]) / 1e6)),
            median(rows.iter().map(pct)),
        );
        judge(found >= 9 && width <= 0.55, figures)
    })
}

pub fn coverage() -> bool {
    everywhere(|program, place| {
        let flags = format!("--seconds {TRIAL_SECONDS}");
        let trials =
            Vec::from_iter((0..TRIALS).map(|_| program.measure(["control", "planted"], &flags).0));
        let [control, planted] = [(0, 0.0), (1, PLANTED_PCT)].map(|(side, truth)| {
            let holds =
                |row: &Value| (number(&row["low_pct"])..=number(&row["high_pct"])).contains(&truth);
            trials.iter().filter(|rows| holds(&rows[side])).count()
        });
        judge(
            control.min(planted) * 10 >= TRIALS * 9,
            format!(
                "{place}: of {TRIALS} intervals, {control} hold the control's 0% and {planted} the planted 1%"
            ),
        )
    })
}

pub fn agreement() -> bool {
    everywhere(|program, place| {
        let profiles = ["ssp-all", "frame-pointer", "asan"];
        let (ours, _) = program.measure(profiles, "--timing lockstep --seconds 45");
        let (long, _) = program.measure(profiles, "--timing sequential --seconds 180");
        let agrees = |(ours, long): (&Value, &Value)| {
            let gap = (pct(ours) - pct(long)).abs();
            let [ours_text, long_text] =
                [ours, long].map(|row| format!("{:+.1}% ± {:.1}", pct(row), half_width(row)));
            judge(
                gap <= (pct(long).abs() / 10.0).max(half_width(ours).hypot(half_width(long))),
                format!(
                    "{place}, {}: {ours_text} in lockstep, {long_text} sequentially",
                    ours["profile"]
                ),
            )
        };
        let timed = ours.iter().zip(&long).filter(|(ours, _)| ours["verdict"] != "same-code");
        timed.map(agrees).filter(|agrees| !agrees).count() == 0
    })
}
