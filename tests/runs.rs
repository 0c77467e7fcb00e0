//! A run counts only if its rivals did the same work. `fixtures/runs/work.c` has the bad habits.

use crate::program::COST;
use crate::support::{Results, Sandbox, fixture, has, text};

pub const BUILD: &str = "cc -O2 work.c -o work";
const ALONE: &str = "profiles = 'ssp-all'\ncontrol = false";

pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("cp -r '{}' source", fixture("runs").display())).ok();
    sandbox
}

/// Writes a spec whose benchmarks are each a name and a command.
pub fn describe(sandbox: &Sandbox, top: &str, build: &str, commands: &[(&str, &str)]) {
    let lines: Vec<String> =
        commands.iter().map(|(_, command)| format!("command = '''{command}\n'''")).collect();
    let benchmarks: Vec<(&str, &str)> =
        commands.iter().zip(&lines).map(|((name, _), lines)| (*name, lines.as_str())).collect();
    sandbox.describe(top, build, &benchmarks);
}

fn versus(sandbox: &Sandbox, commands: &str) -> Results {
    let ran = sandbox.run(&format!("versus {commands} --seconds 1 --effort quick --format json"));
    Results(ran.json())
}

#[test]
fn a_failure_that_a_command_hides_fails_its_run() {
    let sandbox = sandbox();
    sandbox.write("source/quiet.sh", "exec 2>/dev/null\nx=$(./work copy 'just too long')\nexit 0");
    let commands = [
        ("pipe", "./work copy 'just too long' | cat > /dev/null"),
        ("script", "sh quiet.sh"),
        ("caught", "CATCH=1 ./work copy 'just too long' 2>&-"),
        ("cut", "./work cut; true"),
        ("file", "./work result > result.txt"),
        ("later", "./work; (sleep 600; ./work) &"),
        ("death", "./work death || true"),
        ("path", "./work; pwd"),
        ("status", "./work status || true"),
        ("error", "./work fail | cat"),
        ("absent", "./work; nosuch; true"),
        ("meant", "./work fail || true; grep -q absent work.c || true; yes | head -n 1"),
    ];
    let top = "profiles = 'checked'\ncontrol = false
        profile.checked = { extends = 'fortify2', cflags = '-DSTATUS=4' }";
    describe(&sandbox, top, BUILD, &commands);
    let results = sandbox.measure("");
    for name in ["pipe", "script", "caught"] {
        let words = "FORTIFY's check of `strcpy` fired in `copy_name`";
        results.assert_failed("checked", name, "crashed", words);
    }
    results.assert_failed("checked", "status", "crashed", "`work` exited with status 4, unlike");
    results.assert_failed("none", "error", "crashed", "status 3, and the command went on");
    results.assert_failed("none", "absent", "crashed", "nosuch: not found");
    results.assert_failed("checked", "cut", "crashed", "SIGTERM");
    results.assert_failed("checked", "file", "wrong-output", "leaves 0 bytes in result.txt");
    results.assert_failed("none", "later", "unsupported", "left `sh` running");
    for name in ["meant", "death", "path"] {
        assert!(results.row("checked", name)["overhead_pct"].is_f64(), "{name}");
    }
    sandbox.run(&format!("show {} --max-overhead 1000", results.id())).fails(1, "not measured");
}

#[test]
fn versus_waits_for_the_background_and_refuses_what_did_not_run() {
    let sandbox = Sandbox::new();
    let commands = "true 'sleep 0.05 &' 'setsid -f sleep 0.05' 'sleep 600 &' './nosuch | cat' \
        'ls /nosuch | cat' 'sh -c \"kill -SEGV \\$\\$\" | cat'";
    let results = versus(&sandbox, commands);
    for waited in ["sleep 0.05 &", "setsid -f sleep 0.05"] {
        let row = results.of(waited)[0];
        assert!(row["wall_ns"].as_f64().unwrap() >= 50e6, "{row:#}");
    }
    results.assert_failed("sleep 600 &", "run", "unsupported", "left `sleep` running");
    results.assert_failed("./nosuch | cat", "run", "crashed", "not found");
    results.assert_failed("ls /nosuch | cat", "run", "crashed", "`ls` exited with status 2");
    let last = results.rows().last().unwrap();
    assert!(text(&last["detail"]).contains("SIGSEGV"), "{last:#}");

    sandbox.write("old.sh", "ls /nosuch; true");
    let results =
        versus(&sandbox, "'sh old.sh' 'sh old.sh || true' 'ls /' 'cd . || exit; ls /nosuch | cat'");
    assert_eq!(results.of("sh old.sh || true")[0]["status"], "ok");
    results.assert_failed("ls /", "run", "unsupported", "under its baseline `ls` exited");
    assert_eq!(results.rows().last().unwrap()["status"], "crashed");
}

#[test]
fn the_time_of_workers_that_nobody_waits_for_counts() {
    let sandbox = sandbox();
    let benchmarks = [
        ("unwaited", "command = './work unwaited'\nmetric = 'cpu'"),
        ("background", "command = './work 20 &'\nmetric = 'cpu'"),
    ];
    let top = "profiles = 'more'\ncontrol = false\nprofile.more.cflags = '-DROUNDS=5'";
    sandbox.describe(top, BUILD, &benchmarks);
    let results = sandbox.measure("--timing sequential");
    for (name, _) in benchmarks {
        let row = results.row("more", name);
        assert!(row["overhead_pct"].as_f64().unwrap() > 60.0, "{row:#}");
    }
}

#[test]
fn work_that_stops_by_any_clock_gets_no_verdict_until_its_figure_is_read() {
    let sandbox = sandbox();
    let mut benchmarks = vec![("amount", "command = './work 30'".to_owned())];
    for clock in ["wall", "cpu", "user"] {
        benchmarks
            .push((clock, format!("command = './work timed {clock}'\noutput_may_vary = true")));
    }
    benchmarks.push(("sized", "command = './work sized'".to_owned()));
    let all: Vec<_> = benchmarks.iter().map(|(name, lines)| (*name, lines.as_str())).collect();
    sandbox.describe(ALONE, BUILD, &all);
    let results = sandbox.measure("");
    assert!(results.row("ssp-all", "amount")["overhead_pct"].is_f64());
    for clock in ["wall", "cpu", "user", "sized"] {
        results.assert_failed("ssp-all", clock, "unsupported", "runs for a set time");
    }
    let answer = text(&results.0["answers"][0]["text"]);
    assert!(
        answer.contains("has no verdict in 4 of 5 benchmarks, as the benchmark runs"),
        "{answer}"
    );

    let detail = text(&results.row("none", "cpu")["detail"]);
    let read = &detail[detail.find("--read").unwrap()..];
    let flags = "--compilers gcc --profiles ssp-all --seconds 1 --source source";
    let results = sandbox.sweep(&format!("{flags} --build '{BUILD}' {read} -- ./work timed cpu"));
    let row = results.of("ssp-all")[0];
    assert!(row["unit"] == "rounds" && row["direction"] == "higher", "{row:#}");
}

#[test]
fn every_run_starts_from_the_same_files() {
    let sandbox = sandbox();
    sandbox.sh("mkdir -p source/data/deep && echo 1 > source/data/deep/history").ok();
    let [count, seen, outside] = ["count", "seen", "outside"].map(|name| sandbox.path(name));
    let (count, seen) = (count.display(), seen.display());
    // Only a timed run writes this file, so no untimed one shows where.
    let late = format!("ls data >> {seen}; [ $(./work count {count}) != 2 ] || touch data/late");
    let grows = format!("./work; echo >> {0}; cat {0} > /dev/null", outside.display());
    let commands = [
        ("history", "./work; echo 1 >> data/deep/history; cat data/deep/history"),
        ("consumes", "./work && rm coarse.c && mkdir made $TMPDIR/made"),
        ("late", &*late),
        ("outside", &*grows),
    ];
    describe(&sandbox, "profiles = 'ssp-all'", BUILD, &commands);
    let results = sandbox.measure("--timing sequential");
    for name in ["history", "consumes", "late"] {
        assert!(results.row("ssp-all", name)["overhead_pct"].is_f64(), "{name}");
    }
    results.assert_failed("none", "outside", "unsupported", "reads more than the one before");
    // The pass in which it was written is void, and the four that count never see it.
    let seen = sandbox.read("seen");
    assert!(seen.ends_with(&"deep\n".repeat(4 * 3)), "{seen}");
}

#[test]
fn a_coarse_cpu_clock_takes_no_turns_and_gives_no_cpu_time() {
    let sandbox = sandbox();
    sandbox.sh("cc -shared -fPIC source/coarse.c -o coarse.so").ok();
    let benchmarks =
        [("wall", "command = './work 30'"), ("cpu", "command = './work 1'\nmetric = 'cpu'")];
    sandbox.describe(ALONE, BUILD, &benchmarks);
    let line = "LD_PRELOAD=$PWD/coarse.so coalmine run spec.toml --format json --timing lockstep";
    let results = Results(sandbox.sh(line).json());
    let row = results.row("ssp-all", "wall");
    assert!(text(&row["timing_reason"]).contains("ticks only every 10ms"), "{row:#}");
    results.assert_failed("ssp-all", "cpu", "unsupported", "ticks only every 10ms");
}

#[test]
fn only_the_rival_under_permute_runs_apart_and_a_program_that_drops_aslr_is_named() {
    if !has("user namespaces") {
        return;
    }
    let sandbox = sandbox();
    let commands = [("plain", "./work 30"), ("fixed", "./work fixed")];
    describe(&sandbox, "profiles = 'ssp-all,permute,aslr-off'", BUILD, &commands);
    let results = sandbox.measure("--timing lockstep");
    assert_eq!(results.row("ssp-all", "plain")["timing"], "lockstep");
    let row = results.row("permute", "plain");
    assert!(row["overhead_pct"].is_f64() && row["timing"] == "sequential", "{row:#}");
    assert!(text(&row["timing_reason"]).contains("launcher of `permute`"), "{row:#}");
    for profile in ["permute", "aslr-off"] {
        results.assert_failed(profile, "fixed", "unsupported", "`work` turns ASLR off itself");
    }
}

#[test]
fn a_servers_sweep_says_that_the_host_was_busy_even_where_its_verdicts_are_clear() {
    let sandbox = Sandbox::with_program();
    let lines = format!("{}\nserver = './server'", COST.replace("./app", "sleep 0.1; ./app"));
    let build = "make && cc server.c -o server";
    sandbox.describe(ALONE, build, &[("served", &lines)]);
    let load = "sh -c 'for _ in $(seq 3000); do for _ in $(seq 10000); do :; done; done'";
    let _load = ["a", "b"].map(|name| sandbox.spawn_line(name, load));
    let results = sandbox.measure("");
    assert_eq!(results.row("ssp-all", "served")["verdict"], "negligible");
    assert!(results.warnings().contains("The host was busy"), "{}", results.warnings());
}

#[test]
fn a_plan_claims_no_timing() {
    let plan = Sandbox::new().run("plan --generator leaf --compilers gcc --profiles cet").ok();
    assert!(plan.contains("CET") && !plan.contains("were timed"), "{plan}");
}
