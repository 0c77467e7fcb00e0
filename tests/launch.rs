//! `renew-canary`, `aslr-off` and `permute`, through `exec` and in sweeps.

use crate::support::{Sandbox, eventually, fixture, has, text, whole};
use std::collections::BTreeSet;

const PROFILES: [&str; 4] = ["renew-canary", "aslr-off", "permute", "permute+renew-canary"];

fn with(name: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .sh(&format!("gcc '{}' {flags} -o {name}", fixture(&format!("guards/{name}.c")).display()))
        .ok();
    sandbox
}

fn canaries(sandbox: &Sandbox, profile: &str) -> Vec<String> {
    sandbox
        .run(&format!("exec --profile {profile} -- ./forks"))
        .ok()
        .lines()
        .map(str::to_owned)
        .collect::<Vec<_>>()
}

#[test]
fn each_child_gets_a_canary_of_its_own_and_is_still_protected() {
    let sandbox = with("forks", "-fstack-protector-all -pthread");
    let inherited = canaries(&sandbox, "none");
    let renewed = canaries(&sandbox, "renew-canary");
    assert_eq!(
        (inherited.len(), inherited.iter().collect::<BTreeSet<_>>().len()),
        (7, 1),
        "{inherited:?}"
    );
    // The parent reports first and last.
    assert_eq!(
        (renewed.len(), renewed.iter().collect::<BTreeSet<_>>().len(), &renewed[0]),
        (7, 6, &renewed[6]),
        "{renewed:?}"
    );
    assert!(renewed.iter().all(|canary| canary.ends_with("00")));
    let overrun = sandbox.run("exec --profile renew-canary -- ./forks 32");
    assert!(
        overrun.err.contains("stack smashing") && overrun.out.contains("signal 6"),
        "{}",
        overrun.out
    );
}

#[test]
fn shells_and_interpreters_run_unchanged() {
    let python = "import os, threading\ndef work():\n    child = os.fork()\n    if not child: os._exit(len([0] * 10**6) // 10**5)\n    print(os.waitpid(child, 0)[1] >> 8)\nthread = threading.Thread(target=work)\nthread.start()\nthread.join()";
    let scripts = [
        (
            "bash",
            "f() { echo $(echo a | tr a b; (echo c)); }; f; sleep 5 & kill $!; wait $! 2> /dev/null; echo $?",
            "b c\n143\n",
        ),
        (
            "perl",
            "if (!fork) { print 'x' x 3; exit } wait; print length('y' x 1e7), `echo z`",
            "xxx10000000z\n",
        ),
        ("python3", python, "10\n"),
    ];
    let sandbox = Sandbox::new();
    for (program, script, output) in scripts.into_iter().filter(|(program, ..)| has(program)) {
        sandbox.write("script", script);
        for profile in PROFILES {
            assert_eq!(
                sandbox.run(&format!("exec --profile {profile} -- {program} script")).ok(),
                output,
                "{program} under {profile}"
            );
        }
    }
}

#[test]
fn exec_passes_on_streams_signals_and_the_exit_status() {
    let sandbox = Sandbox::new();
    for profile in PROFILES {
        let exec = format!("coalmine exec --profile {profile} --");
        let ran =
            sandbox.sh(&format!("echo in | {exec} sh -c 'cat; echo \"$0\" >&2; exit 42' 'a b'"));
        assert_eq!((ran.code, &*ran.out, &*ran.err), (Some(42), "in\n", "a b\n"));
        assert_eq!(sandbox.sh(&format!("{exec} sh -c 'kill -USR1 $$'; echo $?")).out, "138\n");
        assert_eq!(sandbox.sh(&format!("{exec} nproc")).ok(), sandbox.sh("nproc").ok());
        sandbox.sh(&format!("{exec} no-such-command")).fails(127, "no-such-command");

        let mut running = sandbox.spawn(profile, &format!("exec --profile {profile} -- sh -c 'trap \"exit 9\" TERM; echo up; while sleep 0.05; do :; done'"));
        eventually("the trap", || {
            (sandbox.path(&format!("{profile}.out")).exists()
                && sandbox.read(&format!("{profile}.out")) == "up\n")
                .then_some(())
        });
        for signal in [libc::SIGSTOP, libc::SIGCONT, libc::SIGTERM] {
            running.signal(signal);
        }
        assert_eq!(running.wait(), Some(9));
    }
    sandbox.run("exec --profile ssp-strong -- true").fails(2, "needs a rebuild");
    sandbox.run("exec --profile permut -- true").fails(2, "did you mean `permute`?");
    sandbox
        .run("exec --profile permute -- coalmine exec --profile permute -- true")
        .fails(125, "traced already");
}

/// The bits that are set in between a quarter and three quarters of the values.
fn random_bits(values: &[u64]) -> usize {
    (0..64)
        .filter(|bit| {
            (values.len() / 4..=3 * values.len() / 4)
                .contains(&values.iter().filter(|value| *value >> bit & 1 == 1).count())
        })
        .count()
}

/// For each of nine regions, its address in 300 runs.
fn regions(sandbox: &Sandbox, profile: &str) -> Vec<Vec<u64>> {
    let printed = sandbox
        .run(&format!(
            "exec --profile {profile} -- sh -ec 'for i in $(seq 300); do ./places; done'"
        ))
        .ok();
    let mut regions = vec![Vec::new(); 9];
    for line in printed.lines() {
        let words: Vec<&str> = line.split(' ').collect();
        for (region, word) in regions.iter_mut().zip(&words[..9]) {
            region.push(u64::from_str_radix(&word[2..], 16).unwrap());
        }
    }
    regions
}

#[test]
fn permuted_regions_are_independent_and_more_random_and_have_room_to_grow() {
    let sandbox = with("places", "-fPIE -pie -lm");
    assert!(
        regions(&sandbox, "aslr-off").iter().all(|region| region
            .iter()
            .collect::<BTreeSet<_>>()
            .len()
            == 1)
    );
    let permuted = regions(&sandbox, "permute");
    assert_eq!(
        permuted.iter().map(|region| random_bits(region)).collect::<Vec<_>>(),
        [43, 43, 35, 35, 35, 35, 35, 35, 35]
    );
    for (index, one) in permuted.iter().enumerate() {
        for other in &permuted[..index] {
            assert!(
                random_bits(
                    &one.iter()
                        .zip(other)
                        .map(|(a, b)| a.wrapping_sub(*b) % (1 << 47))
                        .collect::<Vec<_>>()
                ) >= 35
            );
        }
    }
    for flags in ["-no-pie -fno-pie", "-static", "-static-pie -fPIE"] {
        with("places", &format!("{flags} -lm")).run("exec --profile permute -- ./places").ok();
    }
}

#[test]
fn what_cannot_be_permuted_is_refused_with_the_reason() {
    let sandbox = Sandbox::new();
    let plan = sandbox.run("plan --generator leaf --compilers gcc --profiles permute+asan,permute+m32 --format json").json();
    let warnings = plan["warnings"].to_string();
    assert!(
        warnings.contains("AddressSanitizer needs fixed ranges")
            && warnings.contains("is for x86-64"),
        "{warnings}"
    );
    // A process has one tracer, so this is a host that forbids ptrace.
    let traced = sandbox.run("exec --profile permute -- coalmine plan --generator leaf --compilers gcc --profiles permute --format json").json();
    assert!(traced["warnings"].to_string().contains("forbids ptrace"), "{traced:#}");
    if has("gcc-multilib") {
        let ran = with("places", "-m32 -lm").run("exec --profile permute -- ./places");
        assert!(ran.out.is_empty() && ran.err.contains("32-bit"), "{}", ran.err);
    }
}

/// A benchmark whose figure is what a command prints, plus one.
fn reporting_one_more_than(command: &str) -> String {
    format!(
        "command = \"./app quiet; echo is $((1 + $({command})))\"\nread = {{ regex = 'is (.)', unit = 'x', direction = 'lower' }}"
    )
}

#[test]
fn a_programs_benchmarks_are_launched_under_their_profile() {
    let sandbox = Sandbox::with_program();
    let checks = [
        ("renew-canary", "grep -m1 -c renew.so /proc/self/maps"),
        ("aslr-off", "grep -c 00040000 /proc/self/personality"),
        ("permute", "grep -c 'TracerPid:.[1-9]' /proc/self/status"),
    ];
    let benchmarks = checks.map(|(name, command)| (name, reporting_one_more_than(command)));
    sandbox.describe(
        &format!("profiles = {:?}", &PROFILES[..3]),
        "make",
        &benchmarks.each_ref().map(|(name, lines)| (*name, &**lines)),
    );
    for row in sandbox.measure("").rows() {
        assert_eq!(
            row["value"],
            if row["profile"] == row["params"]["benchmark"] { 2.0 } else { 1.0 },
            "{row:#}"
        );
    }
}

#[test]
fn every_operation_of_the_os_preset_runs_under_each_profile() {
    let sandbox = Sandbox::new();
    let results = sandbox.sweep("os");
    assert_eq!(results.rows().len(), 25 * 5);
    assert!(results.rows().iter().all(|row| row["ns"].is_f64()), "{}", results.warnings());
    sandbox.run(&format!("chart {} -o os.svg", results.id())).ok();
    assert!(sandbox.read("os.svg").contains("udp-bandwidth"));
}

#[test]
fn apache_serves_under_a_renewed_canary_and_permuted_addresses() {
    if !has("/usr/sbin/apache2") || !has("ab") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.shorten("apache", "s/-n 2000/-n 200/");
    let results = sandbox.sweep(
        "spec.toml --benchmarks 10KB-50-clients --seconds 1 --profiles renew-canary,permute,ssp-all",
    );
    for profile in ["renew-canary", "permute"] {
        assert!(results.of(profile)[0]["overhead_pct"].is_f64(), "{}", results.warnings());
    }
    assert!(text(&results.of("ssp-all")[0]["detail"]).contains("needs a rebuild"));
}

#[test]
fn the_pie_preset_gives_time_and_size_in_both_widths() {
    if !has("gcc-multilib") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.shorten("pie", "s/000000; i/0000; i/");
    let results = sandbox.sweep("spec.toml --compilers gcc --seconds 1");
    assert!(
        whole(&results.of("m32+pie")[0]["code_bytes"]) > whole(&results.of("m32")[0]["code_bytes"])
            && whole(&results.of("pie")[0]["code_bytes"]) > 0
    );
    results.assert_all("m32+pie", "baseline", "m32");
    assert!(results.of("pie").iter().all(|row| row["overhead_pct"].is_f64()));
}
