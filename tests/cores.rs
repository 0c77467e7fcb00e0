//! How many cores a run gets, how many passes run side by side, and how few runs a long one needs.

use crate::busy::{BUILD, PLANTED, assert_costs, sandbox};
use crate::support::{Results, Sandbox};
use std::collections::BTreeSet;

#[test]
fn threads_and_pipelines_get_the_cores_that_they_use_and_take_turns_on_them() {
    let mut sandbox = sandbox();
    sandbox.set_variable("COALMINE_TEST_CORES", "4");
    let benchmarks = [
        ("one", "command = './busy 20'"),
        ("threads", "command = './busy 60 threads'"),
        ("pipeline", "command = './busy 30 | ./busy 30 | ./busy 30'"),
    ];
    sandbox.describe(PLANTED, BUILD, &benchmarks);
    let results = sandbox.measure("--timing lockstep --jobs 1");
    for ((name, _), cpus) in benchmarks.into_iter().zip([1, 2, 3]) {
        let row = results.row("planted", name);
        assert!(row["cpus"] == cpus && row["timing"] == "lockstep", "{row:#}");
    }
    assert!(!results.warnings().contains("confined"), "{}", results.warnings());

    let confined = sandbox.measure("--timing lockstep --cpus 1 --benchmarks threads");
    assert_costs(confined.row("planted", "threads"), 20.0);
    let words = "could keep 2 cores busy, and was confined to 1 core, as was asked for";
    assert!(confined.warnings().contains(words), "{}", confined.warnings());
}

#[test]
fn a_command_sees_the_cores_that_were_asked_for() {
    let sandbox = Sandbox::new();
    let line = "versus 'nproc > cores' true --seconds 1 --effort quick";
    for cpus in 1..=lab::os::cores::count().min(2) {
        sandbox.run(&format!("{line} --cpus {cpus}")).ok();
        assert_eq!(sandbox.read("cores"), format!("{cpus}\n"));
    }
    sandbox.run(&format!("{line} --cpus 0")).fails(2, "cpus");
    sandbox.run(&format!("{line} --jobs 0")).fails(2, "jobs");
}

#[test]
fn passes_run_side_by_side_each_in_its_own_copies() {
    let mut sandbox = sandbox();
    sandbox.set_variable("COALMINE_TEST_CORES", "2");
    let log = sandbox.path("folders");
    let lines = format!("command = './busy 20'\nprepare = 'pwd >> {}'", log.display());
    sandbox.describe(PLANTED, BUILD, &[("busy", &lines)]);
    for jobs in [1, 2] {
        let flag = if jobs == 1 { "--jobs 1" } else { "" };
        let results = sandbox.measure(&format!("--timing lockstep {flag}"));
        assert_costs(results.row("planted", "busy"), 20.0);
        results.assert_all("planted", "jobs", jobs);
        // A baseline, its control and a profile.
        assert_eq!(sandbox.read("folders").lines().collect::<BTreeSet<_>>().len(), 3 * jobs);
    }
}

#[test]
fn a_long_run_is_not_warmed_up_and_says_at_once_that_too_few_fit() {
    let sandbox = sandbox();
    let log = sandbox.path("runs");
    let lines = format!("command = './busy 300'\nprepare = 'echo >> {}'", log.display());
    sandbox.describe(&format!("control = false\n{PLANTED}"), BUILD, &[("long", &lines)]);
    let ran = sandbox.run("run spec.toml --timing sequential --format json");
    assert!(ran.err.contains("Too few runs fit in 1 s"), "{}", ran.err);
    let results = Results(ran.json());
    assert!(results.warnings().contains("With a smaller input"), "{}", results.warnings());
    // Each rival has one untimed run and four timed ones, and the baseline two checks.
    assert_eq!(sandbox.read("runs").lines().count(), 12);
}
