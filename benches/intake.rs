//! How fast a submitter takes in chunks, beside how fast a node makes them.

use crate::support::{Bench, judge, output};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::net::TcpListener;
use std::time::{Duration, Instant};

const CHUNKS: usize = 20;
const SWEEP: &str = "--generator leaf --profiles ssp-strong,ssp-all --compilers gcc --param";

fn until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(900), "the cluster is stuck");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// The submitter is killed once its tasks are queued, so that all their results wait for `resume`.
pub fn run() -> bool {
    let bench = Bench::new();
    let seconds_a_chunk = bench.sweep(&format!("{SWEEP} n=1..6000:10")).1 / 2.0;

    let config = bench.path("cluster/slurm.conf");
    let ports = [(); 3]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .map(|free| free.local_addr().unwrap().port().to_string());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/cluster");
    let mut cluster = bench
        .command("setpriv")
        .args(["--pdeathsig", "TERM", script, "cluster"])
        .args(ports)
        .spawn()
        .unwrap();
    until(|| bench.path("cluster/two.pid").exists());
    let is_busy =
        || !output(bench.command("squeue").arg("--noheader").env("SLURM_CONF", &config)).is_empty();

    let mut submitter = bench
        .coalmine(&format!("run --backend slurm {SWEEP} n=1..{}", CHUNKS * 300))
        .env("SLURM_CONF", &config)
        .spawn()
        .unwrap();
    until(is_busy);
    submitter.kill().and_then(|()| submitter.wait()).unwrap();
    until(|| !is_busy());
    let jobs: Value =
        serde_json::from_str(&output(&mut bench.coalmine("list --format json"))).unwrap();
    let id = jobs[0]["id"].as_str().unwrap();
    assert_eq!(
        bench.path(&format!("bench.db-slurm/{id}/results")).read_dir().unwrap().count(),
        CHUNKS
    );

    let start = Instant::now();
    output(bench.coalmine(&format!("resume {id}")).env("SLURM_CONF", &config));
    let rate = CHUNKS as f64 / start.elapsed().as_secs_f64();
    kill_process(Pid::from_child(&cluster), Signal::TERM).unwrap();
    cluster.wait().unwrap();

    let nodes = rate * seconds_a_chunk;
    judge(
        nodes > 1.0,
        format!(
            "{rate:.1} chunks a second are taken in, and a node needs {seconds_a_chunk:.1} s for one: {nodes:.0} nodes"
        ),
    )
}
