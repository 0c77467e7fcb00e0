//! Rivals that take turns on one core, and the work for which they must not.

use crate::busy::{BUILD, PLANTED, TOOK, assert_costs, prebuilt, sandbox};
use crate::support::{Results, Sandbox, eventually, number, text};

#[test]
fn work_that_computes_takes_turns_and_its_cost_comes_out() {
    let sandbox = sandbox();
    let cpu = format!("command = './busy 20 cpu'\n{TOOK}");
    let benchmarks = [
        ("plain", "command = './busy 20 parent'"),
        ("threads", "command = './busy 20 threads'\ncpus = 1"),
        ("pipeline", "command = './busy 15 | ./busy 15'\ncpus = 1"),
        // Emptying a file first could wait for the disk, and what waits takes no turns.
        (
            "file",
            "command = 'echo $$ 1<> id; echo $$ 1<> $TMPDIR/id; ./busy 30; read a < id; read b < $TMPDIR/id; test $a$b = $$$$'",
        ),
        ("cpu", &cpu),
        ("google", "command = './busy 20 google'\nread = 'google-benchmark'"),
    ];
    sandbox.describe(PLANTED, BUILD, &benchmarks);
    // The pilot might find running alone more precise. Asked for, lockstep warns of any obstacle.
    let results = sandbox.measure("--timing lockstep");
    for (name, _) in benchmarks {
        assert_costs(results.row("planted", name), 20.0);
        assert_costs(results.row("control", name), 0.0);
    }
    assert!(!results.warnings().contains("in lockstep"), "{}", results.warnings());
    let google = results.row("planted", "google");
    assert!(google["baseline_ns"] == 20e6 && google["ns"] == 24e6, "{google:#}");
    let shown = sandbox.run(&format!("show {}", results.id())).ok();
    assert!(shown.contains("Timed in lockstep, in turns of"), "{shown}");
}

#[test]
fn work_that_lockstep_would_misjudge_runs_alone_and_says_why() {
    let sandbox = sandbox();
    let shared = format!("command = './busy 30 > {}'", sandbox.path("out").display());
    let wall = format!("command = './busy 30 wall'\n{TOOK}");
    let cases = [
        ("sleeps", "command = './busy 1; sleep 0.05'", "sleeps or waits"),
        ("group", "command = 'timeout 60 ./busy 30; true'", "process group"),
        ("shared", &shared, "all write to"),
        ("wall", &wall, "cannot stop"),
        ("shy", "command = './busy 30 shy'", "fails beside its rivals"),
        ("crowded", "command = './busy 20 crowded'", "more precise"),
        ("asked", "command = './busy 1'\ntiming = 'sequential'", "asked for"),
    ];
    sandbox.describe(
        &format!("control = false\n{PLANTED}"),
        BUILD,
        &cases.map(|(name, lines, _)| (name, lines)),
    );
    let results = sandbox.measure("");
    for (name, _, reason) in cases {
        let row = results.row("planted", name);
        assert!(row["timing"] == "sequential" && row["overhead_pct"].is_f64(), "{row:#}");
        assert!(text(&row["timing_reason"]).contains(reason), "{row:#}");
    }

    let forced = sandbox.measure("--timing lockstep --benchmarks sleeps,group");
    let sleeps = forced.row("planted", "sleeps");
    assert!(sleeps["timing"] == "lockstep" && sleeps["metric"] == "cpu", "{sleeps:#}");
    assert_eq!(forced.row("planted", "group")["timing"], "sequential");
    for words in ["counts only CPU time", "`group` could not be timed in lockstep"] {
        assert!(forced.warnings().contains(words), "{}", forced.warnings());
    }
}

#[test]
fn a_large_cost_that_turns_would_dilute_is_taken_from_undisturbed_runs() {
    let sandbox = sandbox();
    let profiles = "profiles = 'small,large'
        profile.small.cflags = '-DPERCENT=100.01'
        profile.large.cflags = '-DPERCENT=300'";
    sandbox.describe(profiles, BUILD, &[("cold", "command = './busy 40 cold'")]);
    // With one round a pass, too few are played alone to outweigh a single disturbed run.
    let results = sandbox.measure("--seconds 30");
    assert_costs(results.row("small", "cold"), 0.0);
    let large = results.row("large", "cold");
    assert!(large["timing"] == "sequential" && large["overhead_pct"].is_f64(), "{large:#}");
    assert!(text(&large["timing_reason"]).contains("more precise"), "{large:#}");
    let shown = sandbox.run(&format!("show {}", results.id())).ok();
    assert!(shown.contains("than taking turns: cold under large."), "{shown}");

    // Turns add 7 ms to both, so that 200% would read as under 170%.
    let forced = sandbox.measure("--timing lockstep --profiles large");
    let large = forced.row("large", "cold");
    let [found, high] = ["overhead_pct", "high_pct"].map(|name| large[name].as_f64().unwrap());
    assert!(large["timing"] == "lockstep" && found > 170.0 && high > 190.0, "{large:#}");
}

#[test]
fn a_cost_of_one_percent_comes_out_exactly_where_the_figures_have_no_noise() {
    let sandbox = sandbox();
    let profiles = "profiles = 'small'\nprofile.small.cflags = '-DPERCENT=101'";
    let benchmark = "command = './busy 5 google'\nread = 'google-benchmark'\ntiming = 'lockstep'";
    sandbox.describe(profiles, BUILD, &[("google", benchmark)]);
    let results = sandbox.measure("--seconds 600 --jobs 1");
    let row = results.row("small", "google");
    assert!((number(&row["undisturbed_pct"]) - 1.0).abs() < 1e-6, "{row:#}");
    let [low, high] = ["low_pct", "high_pct"].map(|name| row[name].as_f64().unwrap());
    assert!(row["timing"] == "lockstep" && 0.8 < low && high < 1.2, "{row:#}");
}

#[test]
fn a_passing_wait_in_the_untimed_runs_does_not_rule_lockstep_out() {
    let sandbox = prebuilt();
    let naps = "for nap in 1 2 3; do [ ! -d $nap ] && mkdir $nap && sleep 0.05 && break; done";
    let line = format!(
        "versus './busy 60; {naps}; true' './busy 60' --seconds 1 --effort quick --format json"
    );
    let results = Results(sandbox.run(&line).json());
    let reason = text(&results.of("./busy 60")[0]["timing_reason"]);
    assert!(reason.contains("only computes") || reason.contains("more precise"), "{reason}");
}

#[test]
fn a_program_named_like_a_preset_is_not_taken_for_a_spec() {
    let sandbox = prebuilt();
    sandbox.sh("mv busy lua").ok();
    sandbox.run("run lua --source absent").fails(2, "absent");
}

#[test]
fn the_control_runs_its_own_library_though_the_path_is_built_in() {
    let sandbox = Sandbox::with_program();
    let build =
        "cc -O2 -shared -fPIC work.c -o libw.so && cc -O2 main.c -L. -lw -Wl,-rpath,$PWD -o app";
    let command = "command = './app && ldd ./app | grep -q $PWD/libw.so'\ntiming = 'lockstep'";
    sandbox.describe("profiles = 'none'", build, &[("own", command)]);
    let results = sandbox.measure("");
    results.assert_all("control", "timing", "lockstep");
    assert!(!results.warnings().contains("failed"), "{}", results.warnings());
}

#[test]
fn a_sequential_control_has_its_own_copy_too_unless_it_cannot_run_there() {
    let sandbox = sandbox();
    let [free, bound] = ["free", "bound"].map(|name| {
        format!("prepare = 'pwd >> {}'\ntiming = 'sequential'", sandbox.path(name).display())
    });
    let free = format!("command = './busy 1'\n{free}");
    // A hash of the folder's path cannot be rewritten in a second copy.
    let bound = format!("command = 'pwd | cksum | cmp - place && ./busy 1'\n{bound}");
    let build = format!("{BUILD} && pwd | cksum > place");
    sandbox.describe("profiles = 'none'", &build, &[("free", &free), ("bound", &bound)]);
    sandbox.measure("").assert_all("control", "status", "ok");
    let [free, bound] = ["free", "bound"].map(|name| sandbox.read(name));
    let last: std::collections::BTreeSet<_> = free.lines().rev().take(2).collect();
    assert_eq!(last.len(), 2, "{free}");
    let last: std::collections::BTreeSet<_> = bound.lines().rev().take(2).collect();
    assert_eq!(last.len(), 1, "{bound}");
}

#[test]
fn versus_compares_commands_where_they_are_and_is_a_sweep_like_any_other() {
    let sandbox = prebuilt();
    let commands = "'./busy 20' './busy $LONG' './busy 20' ./absent";
    let line = format!(
        "LONG=60 coalmine versus {commands} --timing lockstep --seconds 1 --effort quick --format json"
    );
    let results = Results(sandbox.sh(&line).json());
    let profiles: Vec<_> = results.rows().iter().map(|row| text(&row["profile"])).collect();
    assert_eq!(profiles, ["./busy 20", "control", "./busy $LONG", "./busy 20 #2", "./absent"]);
    results.assert_all("./busy 20", "verdict", "baseline");
    assert_costs(results.of("./busy $LONG")[0], 200.0);
    assert_costs(results.of("./busy 20 #2")[0], 0.0);
    assert_costs(results.of("control")[0], 0.0);
    results.assert_failed("./absent", "run", "crashed", "No such file");
    assert!(results.warnings().contains("One binary is one layout"));

    let id = results.id();
    sandbox.run(&format!("chart {id} -o chart.svg")).ok();
    sandbox.run(&format!("export {id} --archive sweep.gz")).ok();
    sandbox.run("import sweep.gz --db other.db").ok();
    assert!(sandbox.run(&format!("show {id} --db other.db")).ok().contains("./busy $LONG"));
    sandbox.run("versus ./busy").fails(2, "2 values required");
    sandbox.run("versus ./busy ''").fails(2, "one line of");
    sandbox.run("versus ./busy ./busy --precision 0").fails(2, "from 0.05 to 100");
}

#[test]
fn a_benchmark_that_times_itself_takes_turns_unless_its_clock_is_out_of_reach() {
    let sandbox = sandbox();
    let commands = ["./busy 20 clock", "env -i ./busy 20 clock", "./static 20 clock"];
    let [own, child, unreached] = commands.map(|line| format!("command = '{line}'\n{TOOK}"));
    let benchmarks = [("own", &*own), ("child", &child), ("static", &unreached)];
    let build = format!("{BUILD} && cc -O2 -static -pthread busy.c -o static");
    sandbox.describe(PLANTED, &build, &benchmarks);
    let results = sandbox.measure("--timing lockstep");
    for (name, _) in benchmarks {
        let row = results.row("planted", name);
        assert!((number(&row["overhead_pct"]) - 20.0).abs() < 0.01, "{row:#}");
        assert_eq!(row["timing"] == "lockstep", name != "static", "{row:#}");
    }
    let reason = text(&results.row("planted", "static")["timing_reason"]);
    assert!(reason.contains("a clock that coalmine cannot stop"), "{reason}");
}

#[test]
fn a_time_with_too_few_digits_gets_no_interval() {
    let sandbox = sandbox();
    let [coarse, fine] =
        ["0.12", "0.1200"].map(|ms| format!("command = './busy 1; echo took {ms}'\n{TOOK}"));
    sandbox.describe(PLANTED, BUILD, &[("coarse", &coarse), ("fine", &fine)]);
    let results = sandbox.measure("");
    let row = results.row("planted", "coarse");
    assert!(row["low_pct"].is_null() && text(&row["detail"]).contains("too few digits"), "{row:#}");
    assert_eq!(results.row("planted", "fine")["verdict"], "negligible");
}

#[test]
fn versus_sets_up_once() {
    let sandbox = prebuilt();
    let benchmark = "{ name = 'one', setup = 'echo done >> log' }";
    let spec = format!(
        "[program]\nsource = '.'\nversus = ['./busy 1', './busy 2']\nbenchmark = {benchmark}"
    );
    std::fs::write(sandbox.path("spec.toml"), spec).unwrap();
    sandbox.run("run spec.toml --seconds 1 --effort quick").ok();
    assert_eq!(std::fs::read_to_string(sandbox.path("log")).unwrap(), "done\n");
}

/// The state of each process that runs this sandbox's `busy`, or times it.
fn states(sandbox: &Sandbox) -> Vec<char> {
    let own = sandbox.path("busy").display().to_string();
    let state = |entry: std::fs::DirEntry| {
        let line = std::fs::read_to_string(entry.path().join("cmdline")).ok()?;
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        let is_ours = line.contains(&own) && !stat.contains("(coalmine)");
        // A traced process shows its stop in lower case.
        let state = stat.rsplit_once(") ")?.1.chars().next()?.to_ascii_uppercase();
        is_ours.then_some(state)
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(state).collect()
}

#[test]
fn a_killed_coalmine_leaves_no_stopped_process() {
    let sandbox = prebuilt();
    let busy = sandbox.path("busy").display().to_string();
    let commands = format!("'{busy} 100' '{busy} 50 | {busy} 50'");
    let mut running =
        sandbox.spawn("run", &format!("versus {commands} --timing lockstep --seconds 600"));
    let stopped = || states(&sandbox).into_iter().filter(|&state| state == 'T').count();
    eventually("rivals are stopped", || (stopped() >= 4).then_some(()));
    running.signal(libc::SIGKILL);
    running.wait();
    eventually("all have gone", || states(&sandbox).is_empty().then_some(()));
}

#[test]
fn a_round_that_was_suspended_is_run_again_and_nothing_times_out() {
    let sandbox = prebuilt();
    let busy = sandbox.path("busy").display().to_string();
    let benchmark = "name = 'run'\ntimeout = 2\ntiming = 'lockstep'";
    let versus = format!("versus = ['{busy} 60 tell turns', '{busy} 90 tell turns']");
    sandbox.write(
        "spec.toml",
        format!(
            "effort = 'quick'\n[program]\nseconds = 1\n{versus}\n[[program.benchmark]]\n{benchmark}"
        ),
    );
    let mut running = sandbox.spawn("run", "run spec.toml --format json");
    let has_passes = || {
        sandbox
            .jobs()
            .first()
            .is_some_and(|job| job["variants_done"] != 0 || job["progress"].as_f64() >= Some(0.2))
    };
    eventually("the passes begin", || {
        (has_passes() && states(&sandbox).contains(&'T')).then_some(())
    });
    running.signal(libc::SIGSTOP);
    std::thread::sleep(std::time::Duration::from_secs(3));
    running.signal(libc::SIGCONT);
    assert_eq!(running.wait(), Some(0), "{}", sandbox.read("run.err"));
    let results = Results(serde_json::from_str(&sandbox.read("run.out")).unwrap());
    assert_costs(&results.rows()[2], 50.0);
    assert!(!results.warnings().contains("failed"), "{}", results.warnings());
    // A rival in lockstep is resumed again and again, and one that is alone never.
    let turns: Vec<_> =
        sandbox.read("turns").lines().map(|line| line.parse::<u32>().unwrap()).collect();
    assert!(
        turns.contains(&0) && turns.iter().filter(|&&turns| turns > 2).count() >= 6,
        "{turns:?}"
    );
}

#[test]
fn a_generator_says_early_what_precision_it_can_reach() {
    let sandbox = Sandbox::new();
    let flags =
        "run --generator leaf --param n=8 --compilers gcc --profiles ssp-all --effort quick";
    let ran = sandbox.run(&format!("{flags} --precision 0.05% --seconds 1 --format json"));
    assert!(ran.err.contains("±0.05%"), "{}", ran.err);
    assert_eq!(ran.json()["sweep"]["spec"]["precision_pct"], 0.05);
    sandbox.run(&format!("{flags} --seconds 5")).fails(2, "--precision");
    sandbox.run(&format!("{flags} --timing lockstep")).fails(2, "for a program");
}
