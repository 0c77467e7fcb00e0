//! The benchmarks that people have: a server, threads, programs that time themselves, and long runs.
//!
//! Each has a planted cost of 2%. `RELEASE` names an earlier binary to compare widths with. `PLACES`,
//! a regex, chooses among names such as `xz, loaded`, and `TRIALS` and `TRIAL_SECONDS` set the size.
//! A place such as `xz, undisturbed` is one sequential sweep of `UNDISTURBED_SECONDS`.

use crate::support::{Bench, half_width_pct, holds, items, judge, mean, output, pct};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const PLANTED_PCT: f64 = 2.0;
/// Each with the most that its intervals may be of the release's, when idle and when loaded.
const PROGRAMS: [(&str, [f64; 2]); 5] = [
    ("redis", [0.5, 0.25]),
    ("xz", [0.5, 0.25]),
    ("zstd", [0.5, 0.25]),
    ("catch2", [0.5, 0.25]),
    ("lua", [2.0 / 3.0; 2]),
];

struct Sweep {
    /// The rows that the answer leads with.
    planted: Vec<Value>,
    controls: Vec<Value>,
    /// Of the whole command.
    seconds: f64,
}

fn variable(name: &str, usual: usize) -> usize {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

/// Builds are kept from one time to the next, as they take minutes.
fn prepare(bench: Bench, label: &str, program: &str) -> Bench {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/real");
    let kept = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("real");
    std::fs::create_dir_all(kept.join(label)).unwrap();
    let object = kept.join("planted.o");
    // A new file would make every build stale.
    let date = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
    if date(&object) < date(&own.join("planted.c")) {
        output(
            bench.command("gcc").args(["-O2", "-c", "-o"]).arg(&object).arg(own.join("planted.c")),
        );
    }
    let spec = std::fs::read_to_string(own.join(format!("{program}.toml"))).unwrap();
    let profile = format!("[profile.planted]\nldflags = [{object:?}]");
    std::fs::write(bench.path("spec.toml"), format!("{spec}\n{profile}")).unwrap();
    let bench = bench.with_cache(kept.join(label));
    output(
        &mut bench.coalmine(
            "run spec.toml --compilers gcc --profiles planted --seconds 1 --effort quick",
        ),
    );
    bench
}

fn measure(bench: &Bench, flags: &str) -> Sweep {
    let (sweep, seconds) =
        bench.sweep(&format!("spec.toml --compilers gcc --profiles planted {flags}"));
    let has_server = items(&sweep["results"]).any(|row| row["metric"] == "server-cpu");
    let leading =
        items(&sweep["results"]).filter(|row| !has_server || row["metric"] == "server-cpu");
    let [planted, controls] = ["planted", "control"]
        .map(|name| leading.clone().filter(|row| row["profile"] == name).cloned().collect());
    Sweep { planted, controls, seconds }
}

/// The mean half-width, as if each command had taken `seconds` in all.
fn width_in(seconds: f64, sweeps: &[Sweep]) -> f64 {
    mean(sweeps.iter().map(|sweep| {
        mean(sweep.planted.iter().map(half_width_pct)) * (sweep.seconds / seconds).sqrt()
    }))
}

/// Sweeps through memory on any core, and rests, each for up to a second at a time.
fn come_and_go(is_over: &AtomicBool) {
    let (mut memory, mut rng) = (vec![0_u8; 64 << 20], fastrand::Rng::with_seed(1));
    while !is_over.load(Ordering::Relaxed) {
        let end = Instant::now() + Duration::from_millis(rng.u64(50..1000));
        while Instant::now() < end {
            for byte in std::hint::black_box(&mut memory).iter_mut().step_by(64) {
                *byte = byte.wrapping_add(1);
            }
        }
        std::thread::sleep(Duration::from_millis(rng.u64(50..1000)));
    }
}

fn beside_load<T: Send>(is_loaded: bool, work: impl FnOnce() -> T + Send) -> T {
    let is_over = AtomicBool::new(!is_loaded);
    std::thread::scope(|scope| {
        scope.spawn(|| come_and_go(&is_over));
        let outcome = scope.spawn(work).join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap()
    })
}

/// Every fifth trial is followed by one of the release, so that both meet the same host.
fn trials(ours: &Bench, release: Option<&Bench>) -> [Vec<Sweep>; 2] {
    let flags = format!("--seconds {}", variable("TRIAL_SECONDS", 60));
    let (mut own, mut released) = (Vec::new(), Vec::new());
    for trial in 0..variable("TRIALS", 5) {
        own.push(measure(ours, &flags));
        released.extend(release.filter(|_| trial % 5 == 0).map(|bench| measure(bench, &flags)));
    }
    [own, released]
}

/// Checks the planted cost itself, with neither turns nor neighbours.
fn undisturbed(bench: &Bench, place: &str) -> bool {
    let seconds = variable("UNDISTURBED_SECONDS", 600);
    let rows = measure(bench, &format!("--seconds {seconds} --timing sequential --jobs 1")).planted;
    let costs: Vec<_> =
        rows.iter().map(|row| format!("{:+.2} ± {:.2}%", pct(row), half_width_pct(row))).collect();
    judge(
        rows.iter().all(|row| holds(row, PLANTED_PCT)),
        format!("{place}: {} in {seconds} s", costs.join(" and ")),
    )
}

pub fn run() -> bool {
    let wanted = regex::Regex::new(&std::env::var("PLACES").unwrap_or_default()).unwrap();
    let given = variable("TRIAL_SECONDS", 60) as f64;
    let (mut all_met, mut all) = (true, Vec::new());
    for (program, shares) in PROGRAMS {
        let places = ["idle", "loaded", "undisturbed"].map(|state| format!("{program}, {state}"));
        if !places.iter().any(|place| wanted.is_match(place)) {
            continue;
        }
        let ours = prepare(Bench::new(), "ours", program);
        if wanted.is_match(&places[2]) {
            all_met &= undisturbed(&ours, &places[2]);
        }
        let release = std::env::var_os("RELEASE")
            .map(|binary| prepare(Bench::of(binary.into()), "release", program));
        for (place, most) in places.iter().zip(shares).filter(|(place, _)| wanted.is_match(place)) {
            let is_loaded = place.ends_with("loaded");
            let [own, released] = beside_load(is_loaded, || trials(&ours, release.as_ref()));
            let [seconds, their_seconds] =
                [&own, &released].map(|sweeps| mean(sweeps.iter().map(|sweep| sweep.seconds)));
            let [width, their_width] = [&own, &released].map(|sweeps| width_in(given, sweeps));
            let each: Vec<_> = own
                .iter()
                .flat_map(|sweep| &sweep.planted)
                .map(|row| format!("{:+.2} ± {:.2}", pct(row), half_width_pct(row)))
                .collect();
            println!("       {place}: {}", each.join(", "));
            let cost = mean(own.iter().flat_map(|sweep| &sweep.planted).map(pct));
            all_met &= judge(
                (seconds / given - 1.0).abs() <= 0.2,
                format!(
                    "{place}: {cost:+.2} ± {width:.2}% in {given} s, and it took {seconds:.0} s"
                ),
            );
            if !released.is_empty() {
                let share = width / their_width;
                let their_cost = mean(released.iter().flat_map(|sweep| &sweep.planted).map(pct));
                all_met &= judge(
                    share <= most,
                    format!(
                        "{place}: that is {share:.2} of the release's {their_cost:+.2} ± {their_width:.2}, which took {their_seconds:.0} s"
                    ),
                );
            }
            all.extend(own.into_iter().map(|sweep| (sweep, !is_loaded && program != "lua")));
        }
    }
    let planted =
        all.iter().flat_map(|(sweep, _)| &sweep.planted).map(|row| holds(row, PLANTED_PCT));
    let controls = all.iter().flat_map(|(sweep, _)| &sweep.controls).map(|row| holds(row, 0.0));
    let idle = all.iter().filter(|(_, is_due)| *is_due).flat_map(|(sweep, _)| &sweep.planted);
    let found = idle.map(|row| row["verdict"] == "slower");
    all_met
        & nine_in_ten(planted.collect(), "intervals hold the planted cost")
        & nine_in_ten(controls.collect(), "controls hold zero")
        & nine_in_ten(found.collect(), "rows of the first four find it on an idle machine")
}

fn nine_in_ten(outcomes: Vec<bool>, what: &str) -> bool {
    let count = outcomes.iter().filter(|&&outcome| outcome).count();
    judge(10 * count >= 9 * outcomes.len(), format!("{count} of {} {what}", outcomes.len()))
}
