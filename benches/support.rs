//! What the benchmarks share: a folder to work in, running programs, and reporting.

use serde_json::Value;
use statrs::distribution::{ContinuousCDF, StudentsT};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use tempfile::TempDir;

pub const PANELS: [(&str, &str); 4] =
    [("gcc", "O0"), ("gcc", "O2"), ("clang", "O0"), ("clang", "O2")];

/// `none` and `ssp-strong`, as someone would type them.
pub const PROFILES: [&str; 2] = ["-fno-stack-protector", "-fstack-protector-strong"];
pub const PLAIN: [&str; 3] = ["-fno-pie", "-fcf-protection=none", "-fno-stack-clash-protection"];

pub struct Bench {
    folder: TempDir,
    binary: PathBuf,
    cache: PathBuf,
}

impl Bench {
    pub fn new() -> Self {
        Self::of(env!("CARGO_BIN_EXE_coalmine").into())
    }

    /// For another build of coalmine.
    pub fn of(binary: PathBuf) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { cache: folder.path().join("cache"), folder, binary }
    }

    pub fn with_cache(self, cache: PathBuf) -> Self {
        Self { cache, ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.folder.path());
        command
    }

    pub fn coalmine(&self, arguments: &str) -> Command {
        let mut command = self.command(&self.binary);
        command
            .args(arguments.split_whitespace())
            .env("COALMINE_DB", self.path("bench.db"))
            .env("COALMINE_CACHE", &self.cache)
            .stderr(Stdio::null());
        command
    }

    /// Runs a sweep, and gives its results and the seconds that the whole command took.
    pub fn sweep(&self, arguments: &str) -> (Value, f64) {
        let start = Instant::now();
        let json = output(&mut self.coalmine(&format!("run --format json {arguments}")));
        let seconds = start.elapsed().as_secs_f64();
        (serde_json::from_str(&json).unwrap(), seconds)
    }
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/c").join(name)
}

pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().unwrap().iter()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// A row's overhead.
pub fn pct(row: &Value) -> f64 {
    number(&row["overhead_pct"])
}

pub fn half_width_pct(row: &Value) -> f64 {
    (number(&row["high_pct"]) - number(&row["low_pct"])) / 2.0
}

pub fn holds(row: &Value, truth: f64) -> bool {
    (number(&row["low_pct"])..=number(&row["high_pct"])).contains(&truth)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}

/// Half of the 95% interval of the values' mean.
pub fn half_width(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    let freedom = (values.len() - 1) as f64;
    let variance = mean(values.iter().map(|value| (value - centre).powi(2))) / freedom;
    StudentsT::new(0.0, 1.0, freedom).unwrap().inverse_cdf(0.975) * variance.sqrt()
}

/// Prints a figure with whether it meets its target.
pub fn judge(is_met: bool, figure: String) -> bool {
    println!("{} {figure}", if is_met { "met   " } else { "MISSED" });
    is_met
}

/// Runs work, and the programs that it starts, on the core that coalmine times on.
pub fn pinned<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let on_one_core = || {
        let mut core = rustix::thread::CpuSet::new();
        core.set(lab::os::cores::Cores::of_machine().timing_core());
        rustix::thread::sched_setaffinity(None, &core).unwrap();
        work()
    };
    std::thread::scope(|scope| scope.spawn(on_one_core).join().unwrap())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[values.len() / 2] + values[(values.len() - 1) / 2]) / 2.0
}

/// The folder of a crate that holds a program's source.
pub fn crate_folder(name: &str) -> String {
    let json = output(Command::new(env!("CARGO")).args(["metadata", "--format-version=1"]));
    let metadata: Value = serde_json::from_str(&json).unwrap();
    let package = items(&metadata["packages"]).find(|package| package["name"] == name).unwrap();
    package["manifest_path"].as_str().unwrap().trim_end_matches("Cargo.toml").to_owned()
}
