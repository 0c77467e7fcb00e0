//! Stopping, resuming, and sharing a machine.

use crate::support::{Results, Running, Sandbox, eventually, text, whole};
use std::collections::HashSet;

/// Three small chunks. The second hangs until the file `gate`, which this makes, is removed.
pub fn gated_spec(sandbox: &Sandbox) -> String {
    sandbox.write("gate", "");
    let in_second_chunk = 8 + model::sweep::plan::deal(7, 3, model::seed::Seed(1))[1][0];
    let spec = serde_json::json!({
        "generator_source": sandbox.read("fixtures/generators/stalls.c"),
        "compilers": "gcc", "profiles": "ssp", "effort": "quick", "timeout": 600, "seed": 1,
        "params": {"n": {"from": 8, "to": 14}, "at": in_second_chunk, "gate": sandbox.path("gate")},
    });
    spec.to_string()
}

/// Waits for the second chunk to hang, and gives the ids of the processes that do.
pub fn hanging(sandbox: &Sandbox) -> Vec<String> {
    let ids = eventually("the subject hangs", || {
        Some(sandbox.read("gate.pids")).filter(|ids| ids.ends_with('\n'))
    });
    ids.split_whitespace().map(str::to_owned).collect()
}

fn is_alive(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn assert_all_end(ids: &[String]) {
    eventually("every child is gone", || (!ids.iter().any(|id| is_alive(id))).then_some(()));
}

pub fn assert_whole(results: &Results) {
    let distinct: HashSet<String> =
        results.rows().iter().map(|row| format!("{} {}", row["params"], row["profile"])).collect();
    let variants = whole(&results.0["sweep"]["variants"]) as usize;
    assert_eq!((results.rows().len(), distinct.len()), (variants, variants));
    assert_eq!(results.0["sweep"]["state"], "done");
    assert!(results.rows().iter().all(|row| row["status"] == "ok"));
}

fn stop_midway(sandbox: &Sandbox, arguments: &str, signal: i32) -> (Running, String) {
    sandbox.write("spec.json", gated_spec(sandbox));
    let run = sandbox.spawn("run", &format!("run spec.json {arguments}"));
    let children = hanging(sandbox);
    run.signal(signal);
    assert_all_end(&children);
    std::fs::remove_file(sandbox.path("gate")).unwrap();
    (run, text(&sandbox.jobs()[0]["id"]).to_owned())
}

#[test]
fn after_kill_9_no_child_is_left_and_resume_finishes_the_rest() {
    let sandbox = Sandbox::with_small_chunks();
    let (mut run, id) = stop_midway(&sandbox, "", libc::SIGKILL);
    assert_eq!(run.wait(), None);
    let before = sandbox.export(&id);
    assert_eq!(before.0["sweep"]["state"], "interrupted");
    assert_eq!(before.rows().len(), 3 * 3);
    assert_eq!(sandbox.scratch_folders(), 1);

    let after = Results(sandbox.run(&format!("resume {id} --format json")).json());
    assert_whole(&after);
    assert!(before.rows().iter().all(|old| {
        after.rows().iter().any(|new| new["id"] == old["id"] && new["ns"] == old["ns"])
    }));
    assert_eq!(sandbox.scratch_folders(), 0);
}

#[test]
fn ctrl_c_stops_cleanly_and_resume_refuses_a_changed_compiler() {
    let sandbox = Sandbox::with_small_chunks();
    sandbox.sh("cp fixtures/compilers/protects-by-default mycc").ok();
    let (mut run, id) = stop_midway(&sandbox, "--compilers ./mycc", libc::SIGINT);
    assert_eq!(run.wait(), Some(1));
    assert!(sandbox.read("run.err").contains(&format!("coalmine resume {id}")));
    assert_eq!(sandbox.scratch_folders(), 0);

    sandbox.sh("cp fixtures/compilers/drops-flags mycc").ok();
    sandbox.run(&format!("resume {id}")).fails(1, "`./mycc` has changed");
    assert_eq!(sandbox.jobs()[0]["state"], "interrupted");
}

#[test]
fn what_a_subject_starts_in_another_session_ends_with_it() {
    let sandbox = Sandbox::new();
    let subject = r#"#include <stdio.h>
#include <unistd.h>
void ${subject}_setup(void) {
    static int has_forked;
    if (has_forked++ || fork()) return;
    setsid();
    if (fork()) _exit(0);
    FILE *file = fopen("PIDS", "a");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    sleep(600);
    _exit(0);
}
void ${subject}(void) { char slots[8]; KEEP(slots); }"#;
    sandbox.write("leaves.c", subject.replace("PIDS", sandbox.path("gate.pids").to_str().unwrap()));
    sandbox.sweep("--generator leaves.c --compilers gcc --profiles ssp");
    assert_all_end(&hanging(&sandbox));
}

#[test]
fn a_benchmarks_other_session_ends_on_kill_and_on_hangup_which_stops_cleanly() {
    for (signal, code) in [(libc::SIGHUP, Some(1)), (libc::SIGKILL, None)] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "hang",
            "setsid sleep 600 & cat /proc/self/oom_score_adj > score; echo $$ $! > gate.pids; wait",
        );
        let mut run = sandbox.spawn("run", "versus 'sh hang' 'sh hang again'");
        let children = hanging(&sandbox);
        assert_eq!(sandbox.read("score"), "1000\n");
        run.signal(signal);
        assert_eq!(run.wait(), code);
        assert_all_end(&children);
        assert!(code.is_none() || sandbox.scratch_folders() == 0);
    }
}

#[test]
fn doctor_names_musl_and_binutils_that_are_too_old() {
    let sandbox = Sandbox::new();
    sandbox.write("objcopy", "#!/bin/sh\necho GNU objcopy version 2.30-123.el8\n");
    sandbox
        .sh("chmod +x objcopy && PATH=$PWD:$PATH coalmine doctor")
        .fails(1, "needs binutils 2.33");
    // That is how musl's getconf answers.
    sandbox.write("getconf", "#!/bin/sh\necho $1: unknown variable >&2\nexit 1\n");
    sandbox.sh("chmod +x getconf && PATH=$PWD:$PATH coalmine doctor").fails(1, "needs glibc");
}

#[test]
fn a_counter_that_ran_for_a_part_of_the_time_gives_no_count() {
    let sandbox = Sandbox::new();
    let runtime = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/lab/runtime");
    sandbox.write(
        "counter.c",
        "#include <unistd.h>
        long syscall(long number, ...) {
            long long counted[] = {5000, 10, RUNNING};
            int ends[2];
            return pipe(ends) || write(ends[1], counted, sizeof counted) < 0 ? -1 : ends[0];
        }",
    );
    for (running, count) in [(10, "5000"), (4, "0")] {
        let line = format!(
            "gcc -DRUNNING={running} -I '{runtime}/x86' -I '{runtime}/still_clock' '{runtime}'/stopwatch/*.c counter.c && ./a.out 1 2 true"
        );
        assert_eq!(sandbox.sh(&line).ok().split_whitespace().nth_back(2), Some(count));
    }
}

#[test]
fn a_second_measurement_waits_and_says_so() {
    let sandbox = Sandbox::with_small_chunks();
    sandbox.write("spec.json", gated_spec(&sandbox));
    let first = sandbox.spawn("first", "run spec.json");
    hanging(&sandbox);
    let id = text(&sandbox.jobs()[0]["id"]).to_owned();
    sandbox.run(&format!("resume {id}")).fails(1, "is running");
    sandbox.run(&format!("delete {id}")).fails(1, "is running");

    let mut second = sandbox
        .spawn("second", "run --db other.db --generator leaf --compilers gcc --effort quick");
    eventually("it says that it waits", || {
        sandbox.read("second.err").contains("Waiting for another measurement").then_some(())
    });
    assert_eq!(sandbox.run("list --db other.db --format json").json()[0]["variants_done"], 0);
    drop(first);
    assert_eq!(second.wait(), Some(0));
}

#[test]
fn a_database_on_a_network_file_system_is_refused_by_name() {
    if !crate::support::has("user namespaces") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.sh("echo \"2 1 $(stat -c %Hd:%Ld .) / /home rw - nfs4 files:/home rw\" > mounts").ok();
    // The kernel's list of mounts is covered with that one, for this process alone.
    let list = "mount --bind mounts /proc/$$/mountinfo && exec coalmine list --db new/test.db";
    sandbox.sh(&format!("unshare -Urm sh -c '{list}'")).fails(2, "nfs4");
    assert!(!sandbox.path("new").exists());
}

#[test]
fn many_processes_can_create_one_database_at_once() {
    let sandbox = Sandbox::new();
    for round in 0..5 {
        let mut all: Vec<Running> = (0..6)
            .map(|index| {
                sandbox.spawn(&format!("list-{index}"), &format!("list --db new-{round}.db"))
            })
            .collect();
        for (index, list) in all.iter_mut().enumerate() {
            assert_eq!(list.wait(), Some(0), "{}", sandbox.read(&format!("list-{index}.err")));
        }
    }
}
