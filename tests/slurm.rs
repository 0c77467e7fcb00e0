//! A real two-node Slurm on loopback, for one test.

use crate::support::{Running, Sandbox, eventually, has};
use std::net::TcpListener;

pub struct Cluster<'a> {
    sandbox: &'a Sandbox,
    daemons: Running,
}

impl<'a> Cluster<'a> {
    /// Its nodes are `one`, with the feature `old`, and `two`, with `new`. An array holds two tasks.
    pub fn start(sandbox: &'a Sandbox) -> Option<Self> {
        if !["sbatch", "/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/sbin/munged"]
            .into_iter()
            .all(has)
        {
            return None;
        }
        sandbox.share_tools("cache/node-one");
        sandbox.share_tools("cache/node-two");
        let ports = [(); 3]
            .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|free| free.local_addr().unwrap().port().to_string());
        let line = format!(
            "env MAX_ARRAY_SIZE=2 setpriv --pdeathsig TERM fixtures/cluster cluster {}",
            ports.join(" ")
        );
        let cluster = Self { sandbox, daemons: sandbox.spawn_line("cluster", &line) };
        eventually("both nodes are idle", || {
            let logs =
                ["cluster.err", "cluster/controller.log", "cluster/one.log", "cluster/two.log"]
                    .map(|log| sandbox.read(log))
                    .concat();
            assert!(!logs.contains("fatal:"), "{logs}");
            let is_up = sandbox.path("cluster/two.pid").exists();
            (is_up && sandbox.sh("sinfo -h -p main -o '%D %t'").out == "2 idle\n").then_some(())
        });
        Some(cluster)
    }

    /// The id and the state of every task in the queue.
    pub fn queue(&self) -> Vec<String> {
        // Waits ask this over and over, and would take the cores from the tasks.
        std::thread::sleep(std::time::Duration::from_millis(200));
        self.sandbox.sh("squeue -h -r -o '%i %t'").ok().lines().map(str::to_owned).collect()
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
        let lines = self.sandbox.sh(&format!("squeue -h -r -t all -o '{format}' | sort")).ok();
        lines.lines().map(str::to_owned).collect()
    }

    pub fn until_empty(&self) {
        eventually("the queue is empty", || self.queue().is_empty().then_some(()));
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        self.daemons.signal(libc::SIGTERM);
        self.daemons.wait();
    }
}
