//! An answer blames only what was shown to be the cause.

use crate::runs::{BUILD, describe, sandbox};
use crate::support::{Results, has, text};

fn answers(results: &Results) -> String {
    let all = results.0["answers"].as_array().unwrap();
    all.iter().map(|answer| format!("{}\n", text(&answer["text"]))).collect()
}

#[test]
fn a_baseline_that_fails_gets_the_blame_with_its_cause() {
    let sandbox = sandbox();
    describe(&sandbox, "profiles = 'ssp-all'", BUILD, &[("absent", "./nosuch")]);
    let said = answers(&sandbox.measure_in_vain(""));
    assert!(
        said.contains("as its baseline crashed") && said.contains("./nosuch: No such"),
        "{said}"
    );

    sandbox.write("source/work.c", "int main(void) { return 0 }");
    let said = answers(&sandbox.measure_in_vain(""));
    assert!(
        said.contains("as its baseline failed to build") && said.contains("work.c:1"),
        "{said}"
    );
}

#[test]
fn a_check_that_fires_is_named_with_its_function_even_in_a_stripped_program() {
    let sandbox = sandbox();
    let mut cases = vec![
        ("ssp-all", "fill", "the stack canary fired in `fill_past_end`"),
        ("bounds", "index", "the bounds check, or a trap of the program's own, fired in `look_up`"),
    ];
    if has("gcc's sanitizers") {
        cases.push(("asan", "index", "AddressSanitizer fired in `look_up`"));
    }
    let profiles: Vec<&str> = cases.iter().map(|(profile, ..)| *profile).collect();
    let top = format!("profiles = {profiles:?}\ncontrol = false");
    let commands = [("fill", "./work fill 28 2>/dev/null"), ("index", "./work index 4")];
    describe(&sandbox, &top, &format!("{BUILD} -s"), &commands);
    let results = sandbox.measure("");
    for (profile, benchmark, words) in cases {
        results.assert_failed(profile, benchmark, "crashed", words);
    }
    let said = answers(&results);
    let wanted =
        "stopped what looks like a bug in the program in 1 of 2 benchmarks: the stack canary";
    assert!(said.contains(wanted), "{said}");
}

#[test]
fn a_run_that_fails_once_is_called_flaky_whenever_it_comes() {
    let sandbox = sandbox();
    // An untimed run, one in the trial of lockstep, timed ones, and one that a pipe hides.
    let cases = [
        (0, "lockstep", ""),
        (1, "lockstep", ""),
        (6, "lockstep", ""),
        (2, "sequential", ""),
        (3, "sequential", "2>&- | cat; ./work 100"),
    ];
    let benchmarks = cases.map(|(run, timing, rest)| {
        let count = sandbox.path(&format!("count{run}")).display().to_string();
        let lines = format!("command = './work once {count} {run} {rest}'\ntiming = '{timing}'");
        (format!("run{run}"), lines)
    });
    let benchmarks = benchmarks.each_ref().map(|(name, lines)| (name.as_str(), lines.as_str()));
    sandbox.describe("profiles = 'ssp-all'\ncontrol = false", BUILD, &benchmarks);
    let said = answers(&sandbox.measure_in_vain(""));
    assert!(said.contains("has no verdict, as the benchmark is flaky"), "{said}");
}

#[test]
fn a_control_that_fails_takes_the_verdict_from_its_baselines_rivals() {
    let sandbox = sandbox();
    // The control's twin is the one copy with this file beside it.
    let command = "./work 1; [ ! -e ../twin.json -o -e ~/failed ] || { : > ~/failed; exit 1; }";
    describe(&sandbox, "profiles = 'ssp-all'", BUILD, &[("once", command)]);
    let ran = sandbox.sh("HOME=$PWD coalmine run spec.toml --timing lockstep --max-overhead 900");
    ran.fails(1, "not measured");
    assert!(ran.out.contains("flaky"), "{}", ran.out);
}

#[test]
fn a_build_that_fails_by_chance_is_tried_again_and_one_that_shares_its_objects_is_refused() {
    let sandbox = sandbox();
    let here = sandbox.path("").display().to_string();
    let top = "profiles = 'ssp-all'\ncontrol = false";
    let build = format!("echo >> {here}/builds; test $(stat -c %s {here}/builds) != 2 && {BUILD}");
    describe(&sandbox, top, &build, &[("work", "./work")]);
    assert!(sandbox.measure("").row("ssp-all", "work")["overhead_pct"].is_f64());

    let build = format!("test -e {here}/w.o || cc -c work.c -o {here}/w.o; cc {here}/w.o -o work");
    describe(&sandbox, top, &build, &[("work", "./work")]);
    sandbox.measure_in_vain("").assert_failed("ssp-all", "work", "unsupported", "outside its copy");
}

#[test]
fn a_program_that_moving_breaks_is_timed_in_layouts_that_it_survives() {
    let sandbox = sandbox();
    let build = format!("{BUILD} && ./work sum > sum");
    let cases = [
        ("order", "./work order", "in the linker's layouts, which keep it"),
        ("sum", "./work sum | cmp - sum", "in the linker's one layout"),
    ];
    for (name, command, words) in cases {
        describe(&sandbox, "profiles = 'ssp-all'", &build, &[(name, command)]);
        let results = sandbox.measure("");
        assert!(results.row("ssp-all", name)["overhead_pct"].is_f64());
        assert!(results.warnings().contains(words), "{}", results.warnings());
    }
}

#[test]
fn threads_that_wait_for_the_core_are_not_in_the_kernel() {
    let sandbox = sandbox();
    let source = "int main(void) { for (int round = 0; round < 30; round++) {
        #pragma omp parallel num_threads(6)
        for (volatile int step = 0; step < 2000000; step++) {} } }";
    sandbox.write("source/threads.c", source);
    let build = "cc -O2 -fopenmp threads.c -o threads";
    describe(&sandbox, "profiles = 'none'\ncontrol = false", build, &[("threads", "./threads")]);
    let warnings = sandbox.measure("--timing sequential").warnings();
    assert!(!warnings.contains("the kernel"), "{warnings}");
}

#[test]
fn a_disk_that_fills_is_named_and_the_sweep_resumes() {
    if !has("user namespaces") {
        return;
    }
    let sandbox = sandbox();
    let [count, small] = ["count", "small"].map(|name| sandbox.path(name).display().to_string());
    // The first run fills the disk on which its binary is then linked again.
    let command =
        format!("[ $(./work count {count}) != 0 ] || cat /dev/zero > {small}/fill || true");
    describe(&sandbox, "profiles = 'ssp-all'\ncontrol = false", BUILD, &[("work", &command)]);
    let script = "mkdir small && mount -t tmpfs -o size=16m none small
        export TMPDIR=$PWD/small
        coalmine run spec.toml --timing sequential 2> said && exit 9
        rm small/fill
        coalmine resume $(coalmine list --format csv | sed -n '2s/,.*//p') --format json";
    sandbox.write("script", script);
    let results = Results(sandbox.sh("unshare -Urm sh script").json());
    assert!(sandbox.read("said").contains("small (free its disk"), "{}", sandbox.read("said"));
    assert!(results.row("ssp-all", "work")["overhead_pct"].is_f64());
}
