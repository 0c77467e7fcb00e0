//! Lockstep on real programs, beside sequential timing and hyperfine, on an idle and a busy machine.

use crate::support::{
    Bench, crate_folder, half_width_pct, holds, items, judge, median, number, output, pct, pinned,
    source,
};
use serde_json::Value;
use std::sync::atomic::{AtomicBool, Ordering};

const TRIALS: usize = 20;
const TRIAL_SECONDS: f64 = 4.0;
const PLANTED_PCT: f64 = 1.0;
/// The precision that is asked for where the planted cost must be found within a minute.
const AIM_PCT: f64 = 0.4;

/// Compresses its own source, which takes more memory than a core's own caches hold.
const BZIP2: &str = r#"[program]
build = """cd bzip2-* && cat *.c *.h *.xml | head -c 300000 > ../text &&
$CC -O2 blocksort.c huffman.c crctable.c randtable.c compress.c decompress.c bzlib.c bzip2.c -o ../bzip2"""
benchmark = { name = 'compress', command = './bzip2 -9', stdin = 'text' }"#;
const TABLE: &str = "[program]
build = '$CC -O2 table.c -o table'
benchmark = { name = 'table', command = './table' }";

struct Program {
    name: &'static str,
    bench: Bench,
    /// What it takes to run its benchmark in a built copy.
    command: &'static str,
    flags: String,
}

fn programs() -> [Program; 4] {
    let program = |name, spec: &str, folder: String, benchmark: &str, command| {
        let bench = Bench::new();
        output(bench.command("gcc").args(["-O2", "-c"]).arg(source("planted.c")));
        let planted = format!("[profile.planted]\nldflags = [{:?}]", bench.path("planted.o"));
        std::fs::write(bench.path("spec.toml"), format!("{spec}\n{planted}")).unwrap();
        let flags = format!("spec.toml --compilers gcc --source {folder} --benchmarks {benchmark}");
        Program { name, bench, command, flags }
    };
    let preset = |name| {
        let bench = Bench::new();
        output(&mut bench.coalmine(&format!("presets {name}")))
    };
    let zlib = preset("zlib").replace("uncompress 10 0", "uncompress 5 0");
    let lua_command = "coalmine/lua coalmine/strings.lua";
    let zlib_command = "coalmine/zlib uncompress 5 0 < coalmine/packed";
    [
        program("Lua", &preset("lua"), crate_folder("lua-src"), "strings", lua_command),
        program("zlib", &zlib, crate_folder("libz-sys"), "uncompress", zlib_command),
        program("bzip2", BZIP2, crate_folder("bzip2-sys"), "compress", "./bzip2 -9 < text"),
        program("table", TABLE, source("cache").display().to_string(), "table", "./table"),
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

    /// hyperfine's error for one binary against itself, which spares it the error of layout.
    fn by_hyperfine(&self, runs: u32) -> f64 {
        let entries = self.bench.path("cache").read_dir().unwrap();
        let mut trees = entries.map(|entry| entry.unwrap().path().join("tree"));
        let tree = trees.find(|tree| tree.exists()).unwrap();
        let command = format!("cd {} && exec {}", tree.display(), self.command);
        let commands = [&command, &command];
        let flags = format!("--warmup 2 --runs {runs} --export-json times.json");
        pinned(|| output(self.bench.command("hyperfine").args(flags.split(' ')).args(commands)));
        let times: Value =
            serde_json::from_slice(&std::fs::read(self.bench.path("times.json")).unwrap()).unwrap();
        100.0 * (number(&times["results"][1]["mean"]) / number(&times["results"][0]["mean"]) - 1.0)
    }
}

/// Judges each program on an idle machine, and then with the other cores sweeping through memory.
/// `PLACES`, a regex, chooses among names such as `zlib, busy`.
fn everywhere(check: impl Fn(&Program, &str) -> bool) -> bool {
    let wanted = regex::Regex::new(&std::env::var("PLACES").unwrap_or_default()).unwrap();
    let mut all_met = true;
    for program in programs() {
        let check = |state: &str| {
            let place = format!("{}, {state}", program.name);
            !wanted.is_match(&place) || check(&program, &place)
        };
        all_met &= check("idle");
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            for _ in 1..lab::os::cores::count() {
                scope.spawn(|| keep_busy(&is_over));
            }
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check("busy")));
            is_over.store(true, Ordering::Relaxed);
            all_met &= outcome.unwrap_or(false);
        });
    }
    all_met
}

fn keep_busy(is_over: &AtomicBool) {
    lab::os::cores::Cores::of_machine().leave_timing_core();
    let mut memory = vec![0_u8; 64 << 20];
    while !is_over.load(Ordering::Relaxed) {
        std::hint::black_box(&mut memory)
            .iter_mut()
            .step_by(64)
            .for_each(|byte| *byte = byte.wrapping_add(1));
    }
}

pub fn error() -> bool {
    everywhere(|program, place| {
        let timed = |timing: &str, seconds: f64| {
            let ([row], whole) =
                program.measure(["control"], &format!("--timing {timing} --seconds {seconds}"));
            (row, whole)
        };
        // The first sweep builds it, and the second shows what a sweep takes besides its passes.
        timed("sequential", 1.0);
        let mut besides = timed("sequential", TRIAL_SECONDS).1 - TRIAL_SECONDS;
        let trial = |_| {
            // The others get as long as the whole command took, with its survey and its linking.
            let (ours, seconds) = timed("lockstep", TRIAL_SECONDS);
            let by_hyperfine =
                program.by_hyperfine((seconds * 1e9 / number(&ours["wall_ns"]) / 2.0) as u32);
            let given = (seconds - besides).max(TRIAL_SECONDS);
            let (sequential, taken) = timed("sequential", given);
            besides = f64::midpoint(besides, taken - given);
            let errors = [pct(&ours), pct(&sequential), by_hyperfine].map(f64::abs);
            [&errors[..], &[half_width_pct(&ours), half_width_pct(&sequential), seconds, taken]]
                .concat()
        };
        let trials: Vec<_> = (0..TRIALS).map(trial).collect();
        let [ours, sequential, hyperfine, our_width, their_width, our_time, their_time] =
            std::array::from_fn(|figure| median(trials.iter().map(|all| all[figure])));
        judge(
            ours <= sequential / 3.0 && ours <= hyperfine / 6.0,
            format!(
                "{place}: median error {ours:.2}% (± {our_width:.2} in {our_time:.1} s), sequential's \
                 {sequential:.2}% (± {their_width:.2} in {their_time:.1} s), hyperfine's {hyperfine:.2}%"
            ),
        )
    })
}

pub fn planted() -> bool {
    everywhere(|program, place| {
        // This also builds it, so that no trial's time includes that.
        let ([whole], _) = program.measure(["planted"], "--seconds 60");
        let flags = format!("--seconds 60 --precision {AIM_PCT}");
        let (rows, seconds): (Vec<_>, Vec<_>) = (0..10)
            .map(|_| program.measure(["planted"], &flags))
            .map(|([row], seconds)| (row, seconds))
            .unzip();
        let found = rows.iter().filter(|row| row["verdict"] == "slower").count();
        let width = median(rows.iter().map(half_width_pct));
        let figures = format!(
            "{place}: 1% of {:.0} ms is {:.2}% ± {:.2} in a whole minute. Aiming at ± {AIM_PCT}, it is found \
             {found} times in 10 and held by {} intervals, of ± {width:.2} in {:.0} s at the median",
            number(&whole["baseline_ns"]) / 1e6,
            pct(&whole),
            half_width_pct(&whole),
            rows.iter().filter(|row| holds(row, PLANTED_PCT)).count(),
            median(seconds),
        );
        judge(found >= 9 && width.max(half_width_pct(&whole)) <= 0.55, figures)
    })
}
