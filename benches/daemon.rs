//! The daemon's speed and size with a million rows, and what its readers do to a measurement.

use crate::scale::peak_memory;
use crate::support::{Bench, items, judge, mean, median, number};
use serde_json::Value;
use sqlx::{ConnectOptions, Connection};
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// On loopback. It is killed when dropped.
pub struct Daemon {
    child: Child,
    pub origin: String,
    agent: ureq::Agent,
}

impl Daemon {
    pub fn start(bench: &Bench) -> Self {
        let mut command = bench.coalmine("serve --listen 127.0.0.1:0 --public-read");
        let mut child = command
            .env("COALMINE_TOKEN", "bench")
            .env("RUST_LOG", "off")
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let link = BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
        let origin = link.trim_start_matches("Sign in at ").split_once("/?").unwrap().0.to_owned();
        Self { child, origin, agent: ureq::Agent::config_builder().proxy(None).build().into() }
    }

    /// Reads an answer to its end, and gives its size and the milliseconds that it took.
    pub fn fetch(&self, path: &str) -> (u64, f64) {
        let start = Instant::now();
        let body = self.agent.get(format!("{}{path}", self.origin)).call().unwrap().into_body();
        (
            std::io::copy(&mut body.into_reader(), &mut std::io::sink()).unwrap(),
            start.elapsed().as_secs_f64() * 1e3,
        )
    }

    fn post(&self, path: &str, body: &str) -> Value {
        let request = self
            .agent
            .post(format!("{}/api/v1{path}", self.origin))
            .header("Authorization", "Bearer bench");
        request.content_type("application/toml").send(body).unwrap().body_mut().read_json().unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Makes the one stored sweep so many times as long.
pub fn stretch(bench: &Bench, copies: u32) {
    let sql = include_str!("stretch.sql").replace("@copies@", &copies.to_string());
    let options = sqlx::sqlite::SqliteConnectOptions::new().filename(bench.path("bench.db"));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = options.connect().await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    });
}

pub fn latency() -> bool {
    let bench = Bench::new();
    let (sweep, _) = bench.sweep("--generator leaf --param n=1..125 --profiles ssp-strong,ssp-all --opt O0,O2 --compilers gcc");
    stretch(&bench, 1000);
    let daemon = Daemon::start(&bench);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut all_met = true;
    let rows = format!("/api/v1/sweeps/{}/results", sweep["sweep"]["id"].as_str().unwrap());
    println!(
        "       analysing all 1,000,000 rows again, once: {:.0} s",
        daemon.fetch(&format!("{rows}?limit=0")).1 / 1e3
    );
    let pages =
        ["limit=100", "limit=1000", "limit=100&profile=ssp-all", "limit=100&verdict=faster"]
            .map(|query| format!("{rows}?{query}&after="));
    for path in ["/api/v1/sweeps", "/"].map(String::from).into_iter().chain(pages) {
        let mut request = || {
            daemon
                .fetch(&if path.ends_with('=') {
                    format!("{path}{}", rng.u32(..999_000))
                } else {
                    path.clone()
                })
                .1
        };
        let mut times: Vec<f64> = (0..200).map(|_| request()).collect();
        times.sort_by(f64::total_cmp);
        all_met &= judge(
            times[189] < 50.0,
            format!(
                "{:.1} ms at the 95th percentile: {}",
                times[189],
                path.replace(&rows, "results")
            ),
        );
    }
    for (name, path) in
        [("all rows streamed", rows.clone()), ("their chart", rows.replace("results", "chart.svg"))]
    {
        let (bytes, milliseconds) = daemon.fetch(&path);
        println!("       {name}: {:.1} MB in {:.0} s", bytes as f64 / 1e6, milliseconds / 1e3);
    }
    let memory = peak_memory(daemon.child.id()).unwrap();
    all_met
        & judge(memory < 300e6, format!("peak memory through all of that: {:.0} MB", memory / 1e6))
}

/// The same sweep of controls, in turns with no reader and with ten.
pub fn dashboards() -> bool {
    const SPEC: &str = "generator = 'fill'\ncompilers = 'gcc'\nprofiles = 'none'\nopt = ['O0', 'O2']\nparams.n = { from = 512, to = 3499, step = 9 }";
    let bench = Bench::new();
    let daemon = Daemon::start(&bench);
    let mut controls = [Vec::new(), Vec::new()];
    let slowest_ms = AtomicU64::new(0);
    // The readers stand for browsers on other machines.
    lab::os::cores::Cores::of_machine().leave_timing_core();
    for readers in [0, 10, 10, 0, 0, 10, 10, 0] {
        let id = daemon.post("/sweeps", SPEC)["id"].as_str().unwrap().to_owned();
        let is_running = AtomicBool::new(true);
        let api = format!("/api/v1/sweeps/{id}");
        let reload = || {
            for _ in (0..300).take_while(|_| is_running.load(Ordering::Relaxed)) {
                for path in [
                    format!("/sweeps/{id}"),
                    format!("{api}/chart.svg"),
                    format!("{api}/results?limit=100"),
                ]
                .iter()
                {
                    slowest_ms.fetch_max(daemon.fetch(path).1 as u64, Ordering::Relaxed);
                }
                std::thread::sleep(Duration::from_secs(1));
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..readers {
                scope.spawn(reload);
                scope.spawn(|| daemon.fetch(&format!("{api}/events")));
            }
            daemon.fetch(&format!("{api}/events"));
            is_running.store(false, Ordering::Relaxed);
        });
        let results: Value = daemon
            .agent
            .get(format!("{}{api}/results?profile=control", daemon.origin))
            .call()
            .unwrap()
            .body_mut()
            .read_json()
            .unwrap();
        controls[readers / 10].extend(items(&results["results"]).cloned());
    }
    let [alone, watched] = controls.map(|rows| {
        let share =
            |test: fn(&Value) -> bool| 100.0 * mean(rows.iter().map(|row| f64::from(test(row))));
        let holds = share(|row| number(&row["low_pct"]) <= 0.0 && 0.0 <= number(&row["high_pct"]));
        (
            median(rows.iter().map(|row| number(&row["overhead_pct"]).abs())),
            holds,
            share(|row| row["verdict"] == "slower" || row["verdict"] == "faster"),
        )
    });
    let told = |(error, holds, called): (f64, f64, f64)| {
        format!("median error {error:.2}%, {holds:.1}% hold zero, {called:.2}% called different")
    };
    println!("       no reader: {}", told(alone));
    let is_unspoilt = judge(
        watched.0 <= 1.25 * alone.0 && watched.1 >= 92.0 && watched.2 <= 1.0,
        format!("ten readers: {}", told(watched)),
    );
    let slowest_ms = slowest_ms.into_inner();
    let is_prompt = judge(slowest_ms < 1000, format!("their slowest answer took {slowest_ms} ms"));

    let id = daemon.post("/sweeps", &SPEC.replace("step = 9", "step = 1"))["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let cancel = |pause: u64| {
        std::thread::sleep(Duration::from_millis(pause));
        let start = Instant::now();
        let state = daemon.post(&format!("/sweeps/{id}/cancel"), "")["state"].clone();
        let seconds = start.elapsed().as_secs_f64();
        daemon.post(&format!("/sweeps/{id}/resume"), "");
        if state == "cancelled" { seconds } else { f64::INFINITY }
    };
    let slowest = [300, 700, 1300, 1900, 2600, 3400].map(cancel).into_iter().fold(0.0, f64::max);
    is_unspoilt
        & is_prompt
        & judge(slowest < 2.0, format!("the slowest of six cancels took {slowest:.2} s"))
}
