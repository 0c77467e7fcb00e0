//! Sweeps on a real Slurm.

use crate::daemon::{Daemon, SMALL};
use crate::lifecycle::{assert_all_end, assert_whole, gated_spec, hanging};
use crate::program::COST;
use crate::slurm::Cluster;
use crate::support::{Results, Running, Sandbox, eventually, text};
use std::collections::BTreeSet;

const RUN: &str = "run spec.json --backend slurm --format json";

/// Runs three chunks, until only the one that waits at the gate is left.
fn stall(sandbox: &Sandbox, cluster: &Cluster, flags: &str) -> (Running, String) {
    sandbox.write("spec.json", gated_spec(sandbox));
    let run = sandbox.spawn("run", &format!("{RUN} {flags}"));
    hanging(sandbox);
    (run, cluster.last_task())
}

/// Ends the stalled task by a command, and waits until none of its processes is left.
fn end_task(sandbox: &Sandbox, command: &str) {
    let children = hanging(sandbox);
    std::fs::remove_file(sandbox.path("gate.pids")).unwrap();
    sandbox.sh(command).ok();
    assert_all_end(&children);
}

/// Slurm refuses an end that has passed, which `now` has if the second changes on the way.
fn time_out(sandbox: &Sandbox, task: &str) {
    let update = format!("scontrol update JobId={task} EndTime=now");
    end_task(sandbox, &[&*update; 5].join(" || "));
}

fn open_gate(sandbox: &Sandbox) {
    std::fs::remove_file(sandbox.path("gate")).unwrap();
}

fn printed(sandbox: &Sandbox, mut run: Running) -> Results {
    assert_eq!(run.wait(), Some(0), "{}", sandbox.read("run.err"));
    Results(serde_json::from_str(&sandbox.read("run.out")).unwrap())
}

fn hosts(results: &Results) -> Vec<&str> {
    results
        .rows()
        .iter()
        .map(|row| text(&row["host"]))
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

#[test]
fn a_task_that_is_requeued_and_then_killed_is_tried_again_with_nothing_lost_or_doubled() {
    let mut sandbox = Sandbox::with_small_chunks();
    let Some(cluster) = Cluster::join(&mut sandbox) else { return };
    let short = cluster.partition("short");
    let (run, task) =
        stall(&sandbox, &cluster, &format!("--partition {short} --account lab --time 4"));
    end_task(&sandbox, &format!("scontrol requeue {task}"));
    end_task(&sandbox, &format!("scancel --signal KILL --full {task}"));
    open_gate(&sandbox);

    let results = printed(&sandbox, run);
    assert_whole(&results);
    assert!(sandbox.read("run.err").contains("Chunk 1 is tried again"));
    assert!(hosts(&results).iter().all(|host| cluster.nodes.iter().any(|node| node == host)));
    assert!(!results.warnings().contains("--exclusive"));
    // A point's three variants are compared with each other, so they must share a host.
    let places = results.rows().iter().map(|row| (row["params"].to_string(), text(&row["host"])));
    assert_eq!(
        (results.rows().len(), places.into_iter().collect::<BTreeSet<_>>().len()),
        (7 * 3, 7)
    );
    // Three chunks need two arrays, and the retry is a third. Each task had both cores of its node.
    assert_eq!(cluster.history("%F").into_iter().collect::<BTreeSet<_>>().len(), 3);
    assert_eq!(cluster.history("%P %a %l %C"), vec![format!("{short} lab 4:00 2"); 4]);
    assert_eq!(sandbox.path("test.db-slurm").read_dir().unwrap().count(), 0);
}

#[test]
fn a_chunk_that_keeps_dying_fails_the_sweep_and_resume_finishes_it() {
    let mut sandbox = Sandbox::with_small_chunks();
    let Some(cluster) = Cluster::join(&mut sandbox) else { return };
    // Twice this time is more than the partition allows, which must not keep the next try from starting.
    let flags = format!("--partition {} --time 3", cluster.partition("short"));
    let (mut run, task) = stall(&sandbox, &cluster, &flags);
    time_out(&sandbox, &task);
    for _ in 0..2 {
        hanging(&sandbox);
        end_task(&sandbox, &format!("scancel {}", cluster.last_task()));
    }
    assert_eq!(run.wait(), Some(1));
    let said = sandbox.read("run.err");
    assert!(said.contains("chunk 1 failed 3 times") && said.contains("TIME LIMIT"), "{said}");

    open_gate(&sandbox);
    let id = text(&sandbox.jobs()[0]["id"]).to_owned();
    assert_eq!(sandbox.export(&id).rows().len(), 5 * 3);
    assert_whole(&Results(sandbox.run(&format!("resume {id} --format json")).json()));
}

#[test]
fn a_restarted_daemon_picks_up_the_tasks_in_flight_and_cancel_reaches_slurm() {
    let mut sandbox = Sandbox::with_small_chunks();
    let Some(cluster) = Cluster::join(&mut sandbox) else { return };
    let crowded = cluster.partition("crowded");
    let flags =
        &format!("--backend slurm --allow-code --partition {crowded} --shared-dir \"it's shared\"");
    let daemon = Daemon::start(&sandbox, flags);
    let id = daemon.submit(&gated_spec(&sandbox));
    let children = hanging(&sandbox);
    drop(daemon);
    let task = cluster.last_task();

    let daemon = Daemon::start(&sandbox, flags);
    eventually("it takes in what came meanwhile", || {
        (daemon.results(&id, "").rows().len() == 5 * 3).then_some(())
    });
    eventually("it warns of the partition", || {
        daemon.results(&id, "").warnings().contains("overrules --exclusive").then_some(())
    });
    assert_eq!((cluster.last_task(), cluster.history("%i").len()), (task, 3));

    daemon.post(&format!("/sweeps/{id}/cancel"), "").json(200);
    assert_eq!(daemon.ended(&id)["state"], "cancelled");
    assert_all_end(&children);
    cluster.until_empty();

    open_gate(&sandbox);
    daemon.post(&format!("/sweeps/{id}/resume"), "").json(200);
    daemon.ended(&id);
    assert_whole(&daemon.results(&id, ""));
}

#[test]
fn ctrl_c_takes_the_tasks_off_the_cluster_and_so_does_cancel_after_a_kill() {
    let mut sandbox = Sandbox::with_small_chunks();
    let Some(cluster) = Cluster::join(&mut sandbox) else { return };
    let (mut run, _) = stall(&sandbox, &cluster, "");
    end_task(&sandbox, &format!("kill -INT {}", run.id()));
    assert_eq!(run.wait(), Some(1));
    cluster.until_empty();

    let id = text(&sandbox.jobs()[0]["id"]).to_owned();
    let resumed = sandbox.spawn("run", &format!("resume {id}"));
    hanging(&sandbox);
    drop(resumed);
    end_task(&sandbox, &format!("coalmine cancel {id}"));
    cluster.until_empty();
    sandbox.run(&format!("delete {id}")).ok();
    assert_eq!(sandbox.path("test.db-slurm").read_dir().unwrap().count(), 0);
}

#[test]
fn a_limit_on_jobs_a_passing_complaint_and_too_little_time_only_delay_a_sweep() {
    let mut sandbox = Sandbox::with_small_chunks();
    let Some(cluster) = Cluster::join(&mut sandbox) else { return };
    // Slurm enforces such limits only with an accounting database, so its refusals are put in front of it.
    let real = "PATH=${PATH#*shims:}";
    let refusal = "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1";
    sandbox.sh("mkdir shims").ok();
    sandbox.write(
        "shims/sbatch",
        format!(
            "#!/bin/sh\n{real}\nfor a; do case $a in --array=*) r=${{a#*=}};; esac; done\n\
         if [ ${{r%-*}} != ${{r#*-}} ] || [ \"$(squeue -h)\" ]; then {refusal}; fi\n\
         echo \"$@\" >> ${{0%/*}}/../asked\nexec sbatch \"$@\"\n"
        ),
    );
    sandbox.write(
        "shims/squeue",
        format!(
            "#!/bin/sh\n{real}\nsqueue \"$@\" | sed 's/|R|\\(.*\\)|.*/|PD|\\1|InvalidAccount/'\n"
        ),
    );
    sandbox.write("spec.json", gated_spec(&sandbox));
    sandbox.sh("chmod +x shims/*").ok();
    let line = format!("env PATH=$PWD/shims:$PATH coalmine {RUN} --time 2");
    let run = sandbox.spawn_line("run", &line);
    hanging(&sandbox);
    eventually("it sees the complaint", || {
        sandbox.read("run.err").contains("InvalidAccount").then_some(())
    });
    time_out(&sandbox, &cluster.last_task());
    open_gate(&sandbox);
    assert_whole(&printed(&sandbox, run));
    let said = sandbox.read("run.err");
    assert!(said.contains("the rest wait for room"), "{said}");
    let limits = cluster.history("%l");
    assert!(limits.contains(&"4:00".to_owned()), "{limits:?}\n{said}");
    // Backfilling would give a task that accepts less no more than that.
    let asked = sandbox.read("asked");
    assert!(asked.contains("--time=4") && !asked.contains("--time-min"), "{asked}");
}

#[test]
fn a_refusal_shows_slurms_reason() {
    let mut sandbox = Sandbox::new();
    let Some(cluster) = Cluster::join(&mut sandbox) else { return };
    sandbox.write("spec.json", SMALL);
    for (flags, reason) in [
        ("--partition nowhere", "invalid partition"),
        ("--constraint gold", "Invalid feature"),
        ("--time soon", "Invalid --time"),
        (&format!("--partition {} --time 10", cluster.partition("short")), "PartitionTimeLimit"),
        ("--partition '$(touch ran)'", "invalid partition"),
    ] {
        sandbox.run(&format!("{RUN} {flags}")).fails(1, reason);
    }
    cluster.until_empty();
    assert!(sandbox.jobs().iter().all(|job| job["state"] == "failed"));
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn cluster_flags_without_a_cluster_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("run cookie --partition main").fails(2, "need --backend slurm");
    sandbox.run("run cookie --node-types old").fails(2, "needs a cluster");
    sandbox.run("run cookie --node-types 'a|b'").fails(2, "one Slurm feature");
    sandbox
        .sh("PATH=/nowhere $(command -v coalmine) run cookie --backend slurm")
        .fails(1, "`sbatch` was not found");
    assert!(sandbox.jobs().is_empty());
}

#[test]
fn a_node_with_another_compiler_is_left_out_but_can_have_a_sweep_of_its_own() {
    let mut sandbox = Sandbox::with_small_chunks();
    let Some(cluster) = Cluster::join(&mut sandbox) else { return };
    let node = r"$(tr '\0' '\n' </proc/$PPID/environ | sed -n 's/^SLURMD_NODENAME=//p')";
    sandbox.write(
        "mycc",
        format!(
            "#!/bin/sh\n[ \"$1\" = --version ] && echo \"gcc 1 on {node}\" && exit\nexec gcc \"$@\"\n"
        ),
    );
    sandbox.sh("chmod +x mycc").ok();
    let spec = "--backend slurm --generator leaf --compilers ./mycc --profiles ssp-strong";

    let results = sandbox.sweep(&format!("{spec} --param n=1..4"));
    assert_whole(&results);
    let [host] = hosts(&results)[..] else { panic!("two compilers were pooled") };
    assert_eq!(results.0["sweep"]["compilers"][0]["version"], format!("gcc 1 on {host}"));
    assert!(results.warnings().contains("was left out"), "{}", results.warnings());

    sandbox.run(&format!("run {spec} --param n=1,2 --effort quick --node-types old,new,old")).ok();
    let jobs = sandbox.jobs();
    assert_eq!(jobs.len(), 3);
    let [new, old] = [0, 1].map(|place| sandbox.export(text(&jobs[place]["id"])));
    assert_eq!([hosts(&old), hosts(&new)].concat(), cluster.nodes);
    assert_eq!(new.0["sweep"]["name"], "leaf on new");
    assert_eq!(
        sandbox.run(&format!("compare {} {} --format json", old.id(), new.id())).json()["results"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
}

/// Measures a planted cost on the cluster. Gives how many hosts took part, and the warnings.
fn measure_program(sandbox: &Sandbox, build: &str) -> (usize, String) {
    let top = "profiles = 'costly'\n[profile.costly]\ncflags = '-DCOST=103'";
    sandbox.describe(top, build, &[("cost", COST)]);
    let results = sandbox.measure("--backend slurm");
    let row = results.row("costly", "cost");
    let error = row["overhead_pct"].as_f64().map(|pct| (pct - 3.0).abs());
    assert!(error.is_some_and(|error| error < 1e-6) && row["passes"] == 4, "{row:#}");
    (results.0["hosts"].as_array().unwrap().len(), results.warnings())
}

#[test]
fn a_programs_passes_spread_over_the_nodes_on_which_it_builds() {
    let mut sandbox = Sandbox::with_program();
    let Some(_cluster) = Cluster::join(&mut sandbox) else { return };
    assert_eq!(measure_program(&sandbox, "make").0, 2);

    // Each node's cache has the node's name. This build works only on the first that tries it.
    let first = sandbox.path("first");
    let (hosts, warnings) = measure_program(
        &sandbox,
        &format!(
            "pwd | grep -o 'node-[a-z]*' >> {0} && [ $(sort -u {0} | wc -l) = 1 ] && make",
            first.display()
        ),
    );
    assert!(hosts == 1 && warnings.contains("does not work there"), "{hosts}: {warnings}");
}
