//! Confirms on a real program what the simulator shows: intervals hold the truth, and have little bias.
//!
//! The truth is a long sequential sweep. `RELEASE` may name an earlier binary, to compare widths with.

use crate::support::{
    Bench, crate_folder, half_width, half_width_pct, holds, items, judge, mean, pct,
};
use serde_json::Value;
use std::path::Path;

/// A benchmark of `lua/spec.toml`, and a profile.
const CASES: [(&str, &str); 4] =
    [("2ms", "more"), ("6ms", "more"), ("20ms", "ssp-all"), ("6ms", "asan")];
/// Each batch has a part of the reference and one sweep of the release, so all meet the same host.
const BATCHES: usize = 7;
const TRIALS_IN_BATCH: usize = 3;
const TRIAL_SECONDS: f64 = 3.0;
const REFERENCE_SECONDS: f64 = 8.0;

struct Sweep {
    profile: Value,
    control: Value,
    /// Of the whole command.
    seconds: f64,
}

fn prepare(bench: Bench) -> Bench {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/lua");
    let copy = format!(
        "cp -r '{}' source && cp -r '{}'/lua-5.4* source/lua",
        own.display(),
        crate_folder("lua-src")
    );
    crate::support::output(bench.command("sh").args(["-c", &copy]));
    bench
}

fn measure(bench: &Bench, (benchmark, profile): (&str, &str), flags: &str) -> Sweep {
    let (sweep, seconds) = bench.sweep(&format!(
        "source/spec.toml --source source --benchmarks {benchmark} --profiles {profile} {flags}"
    ));
    let [profile, control] = [profile, "control"]
        .map(|name| items(&sweep["results"]).find(|row| row["profile"] == name).unwrap().clone());
    Sweep { profile, control, seconds }
}

/// The mean half-width of a profile's interval, as if each command had taken `seconds` in all.
fn width_in(seconds: f64, sweeps: &[Sweep]) -> f64 {
    mean(
        sweeps
            .iter()
            .map(|sweep| half_width_pct(&sweep.profile) * (sweep.seconds / seconds).sqrt()),
    )
}

pub fn run() -> bool {
    let ours = prepare(Bench::new());
    let release = std::env::var_os("RELEASE").map(|binary| prepare(Bench::of(binary.into())));
    let trial = format!("--seconds {TRIAL_SECONDS}");
    let (mut all_met, mut held, mut intervals, mut width_logs) = (true, 0, 0, Vec::new());
    for case in CASES {
        // This builds it, so that no trial's time includes that.
        for bench in release.iter().chain([&ours]) {
            measure(bench, case, "--seconds 1 --effort quick --timing sequential");
        }
        let (mut references, mut trials, mut released) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..BATCHES {
            let flags = format!("--timing sequential --seconds {REFERENCE_SECONDS}");
            references.push(pct(&measure(&ours, case, &flags).profile));
            trials.extend((0..TRIALS_IN_BATCH).map(|_| measure(&ours, case, &trial)));
            released.extend(release.iter().map(|bench| measure(bench, case, &trial)));
        }
        let truth = mean(references.iter().copied());
        let errors: Vec<f64> = trials.iter().map(|sweep| pct(&sweep.profile) - truth).collect();
        let (bias, width) = (
            mean(errors.iter().copied()),
            mean(trials.iter().map(|sweep| half_width_pct(&sweep.profile))),
        );
        let hold = trials.iter().filter(|sweep| holds(&sweep.profile, truth)).count();
        let controls = trials.iter().filter(|sweep| holds(&sweep.control, 0.0)).count();
        held += hold + controls;
        intervals += 2 * trials.len();
        all_met &= judge(
            bias.abs() < width / 3.0,
            format!(
                "{case:?}: truth {truth:+.2} ± {:.2}%, bias {bias:+.2} ± {:.2}, half-width {width:.2} (at most {:.2}); of {} sweeps, \
                 {hold} hold it, {controls} controls hold zero, and {} were in lockstep",
                half_width(&references),
                half_width(&errors).hypot(half_width(&references)),
                trials.iter().map(|sweep| half_width_pct(&sweep.profile)).fold(0.0, f64::max),
                trials.len(),
                trials.iter().filter(|sweep| sweep.profile["timing"] == "lockstep").count(),
            ),
        );
        if !released.is_empty() {
            let seconds = mean(trials.iter().map(|sweep| sweep.seconds));
            width_logs.push((width_in(seconds, &trials) / width_in(seconds, &released)).ln());
            println!(
                "       it takes {seconds:.1} s; the release takes {:.1} s for a half-width of {:.2}, and is off by {:+.2}",
                mean(released.iter().map(|sweep| sweep.seconds)),
                mean(released.iter().map(|sweep| half_width_pct(&sweep.profile))),
                mean(released.iter().map(|sweep| pct(&sweep.profile))) - truth,
            );
        }
    }
    // Sound intervals fall below this once in fifty runs.
    all_met &= judge(
        held * 100 >= intervals * 91,
        format!("{held} of {intervals} intervals hold the truth"),
    );
    if !width_logs.is_empty() {
        let ratio = mean(width_logs).exp();
        all_met &= judge(
            ratio <= 1.0,
            format!("in equal time, intervals are {ratio:.2} times as wide as the release's"),
        );
    }
    all_met
}

/// The time that two jobs take to reach a given precision, as a share of the time that one takes.
pub fn cores() -> bool {
    let bench = prepare(Bench::new());
    let cases = [("20ms", "ssp-strong"), CASES[2]];
    !cases.map(|case| two_cores_pay(&bench, case)).contains(&false)
}

fn two_cores_pay(bench: &Bench, case: (&str, &str)) -> bool {
    const PAIRS: usize = 6;
    measure(bench, case, "--seconds 1 --effort quick");
    let mut costs = [0.0; 2];
    for _ in 0..PAIRS {
        for (cost, jobs) in costs.iter_mut().zip([1, 2]) {
            let sweep = measure(bench, case, &format!("--seconds 10 --jobs {jobs}"));
            let widths = [&sweep.profile, &sweep.control].map(half_width_pct);
            *cost += sweep.seconds * mean(widths.map(|width| width * width));
        }
    }
    let share = costs[1] / costs[0];
    judge(
        share <= 0.6,
        format!("{case:?}: two cores reach a precision in {share:.2} of the time of one"),
    )
}
