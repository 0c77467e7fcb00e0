//! A real Slurm on loopback. All tests share it, and each gets two nodes of its own.

use crate::service;
use crate::support::{Sandbox, eventually, fixture, has};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// One for each test that calls [`Cluster::join`].
const NODE_PAIRS: usize = 9;

/// Holds `slurm.conf` and the daemons' logs.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let ports: Vec<String> =
        (0..1 + 2 * NODE_PAIRS).map(|_| service::free_port().to_string()).collect();
    let script = fixture("cluster");
    service::start(&format!("env MAX_ARRAY_SIZE=2 '{}' . {}", script.display(), ports.join(" ")))
});

/// One test's part of the cluster. An array holds two tasks.
pub struct Cluster {
    /// The first has the feature `old`, and the second `new`.
    pub nodes: [String; 2],
    /// Ends the name of each of its nodes and partitions.
    suffix: String,
    /// Where Slurm's own commands run.
    client: Sandbox,
}

impl Cluster {
    /// Sends the sandbox's tasks to two unused nodes, unless Slurm is missing.
    pub fn join(sandbox: &mut Sandbox) -> Option<Self> {
        static PAIRS_TAKEN: AtomicUsize = AtomicUsize::new(0);
        let tools = ["sbatch", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/sbin/munged"];
        if !tools.into_iter().all(has) {
            return None;
        }
        let pair = 1 + PAIRS_TAKEN.fetch_add(1, Ordering::Relaxed);
        assert!(pair <= NODE_PAIRS, "no nodes are left; raise NODE_PAIRS");
        let suffix = if pair == 1 { String::new() } else { pair.to_string() };
        let nodes = [format!("one{suffix}"), format!("two{suffix}")];
        let mut cluster = Self { nodes, suffix, client: Sandbox::new() };

        let config = FOLDER.join("slurm.conf");
        let partitions = ["main", "short", "crowded"].map(|kind| cluster.partition(kind));
        cluster.client.set_variable("SLURM_CONF", &config);
        cluster.client.set_variable("SQUEUE_PARTITION", partitions.join(","));
        sandbox.set_variable("SLURM_CONF", &config);
        sandbox.set_variable("SBATCH_PARTITION", cluster.partition("main"));
        for node in &cluster.nodes {
            sandbox.share_tools(&format!("cache/node-{node}"));
        }
        eventually("both nodes are idle", || cluster.is_idle().then_some(()));
        Some(cluster)
    }

    fn is_idle(&self) -> bool {
        let [one, two] = &self.nodes;
        for name in ["log", "controller.log", &format!("{one}.log"), &format!("{two}.log")] {
            let log = std::fs::read_to_string(FOLDER.join(name)).unwrap_or_default();
            assert!(!log.contains("fatal:"), "{log}");
        }
        let states = format!("sinfo -h -p {} -o '%D %t'", self.partition("main"));
        FOLDER.join(format!("{two}.pid")).exists() && self.client.sh(&states).out == "2 idle\n"
    }

    /// `main` is the default, `short` allows five minutes, and `crowded` overrules `--exclusive`.
    pub fn partition(&self, kind: &str) -> String {
        format!("{kind}{}", self.suffix)
    }

    /// The id and the state of every task in the queue.
    pub fn queue(&self) -> Vec<String> {
        // Waits ask this over and over, and would take the cores from the tasks.
        std::thread::sleep(std::time::Duration::from_millis(200));
        self.client.sh("squeue -h -r -o '%i %t'").ok().lines().map(str::to_owned).collect()
    }

    /// Waits until one running task is all that is left, and gives its id.
    pub fn last_task(&self) -> String {
        eventually("one task is left", || match &self.queue()[..] {
            [task] => task.strip_suffix(" R").map(str::to_owned),
            _ => None,
        })
    }

    /// Every task that was ever submitted, in the given `squeue` format.
    pub fn history(&self, format: &str) -> Vec<String> {
        let lines = self.client.sh(&format!("squeue -h -r -t all -o '{format}' | sort")).ok();
        lines.lines().map(str::to_owned).collect()
    }

    pub fn until_empty(&self) {
        eventually("the queue is empty", || self.queue().is_empty().then_some(()));
    }
}

impl Drop for Cluster {
    /// A test that fails may leave tasks running.
    fn drop(&mut self) {
        self.client.sh("squeue -h -o %A | xargs -r scancel");
    }
}
