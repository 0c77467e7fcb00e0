//! Programs are built with their profile's flags, whatever their build system does.

use crate::support::{Results, Sandbox, compilers, has, number, text, whole};
use std::collections::BTreeSet;

const SUM: (&str, &str) = ("sum", "command = './app'");

fn level(app: &str) -> String {
    format!(
        "command = '{app} level'\nread = {{ regex = 'level (\\d)', unit = 'level', direction = 'lower' }}"
    )
}

fn assert_protected(results: &Results, level: f64) {
    for (profile, share) in [("none", 0.0), ("ssp-all+pie+relro", 100.0)] {
        results.assert_all(profile, "status", "ok");
        results.assert_all(profile, "canary_pct", share);
        results.assert_all(profile, "functions", 3);
        results.assert_all(profile, "value", level);
    }
}

#[test]
fn a_makefile_that_names_gcc_and_has_stale_objects_gets_the_flags_and_is_left_untouched() {
    let sandbox = Sandbox::with_program();
    sandbox.sh("make -C source && mkdir outside && echo kept > outside/file && ln -s \"$PWD/outside\" source/link").ok();
    let before = sandbox.listing("source outside");
    sandbox.describe(
        "profiles = ['ssp-strong', 'fortify2', 'clash']",
        "make && echo changed > link/file",
        &[SUM],
    );
    let results = sandbox.measure(&format!("--compilers {}", compilers()));
    assert_eq!(sandbox.listing("source outside"), before);
    let export =
        format!("coalmine export {} --compilers gcc --binaries out --profiles", results.id());
    sandbox.sh(&format!("coalmine audit $({export} ssp-strong) --require canary")).ok();
    sandbox
        .sh(&format!("coalmine audit $({export} none) --require canary"))
        .fails(3, "out/gcc-none/");
    results.assert_all("none", "canary", false);
    results.assert_all("none", "fortified_pct", 0.0);
    results.assert_all("ssp-strong", "canary_pct", 100.0 / 3.0);
    results.assert_all("clash", "verdict", "same-code");
    assert!(results.of("fortify2").iter().all(|row| row["fortified_pct"].as_f64() > Some(0.0)));
    for row in results.of("control").into_iter().chain(results.of("ssp-strong")) {
        assert!(
            row["low_pct"].as_f64() < row["high_pct"].as_f64() && row["passes"] == 4,
            "{row:#}"
        );
        assert!(row["cpu_ns"].as_f64() > Some(0.0) && whole(&row["code_bytes"]) > 100);
        assert!((100_000..8_000_000).contains(&whole(&row["peak_bytes"])), "{row:#}");
        assert_eq!(
            [text(&row["opt"]), text(&row["metric"]), text(&row["unit"])],
            ["own", "time", "ns"]
        );
    }
}

#[test]
fn each_build_system_keeps_its_own_level_and_its_shared_libraries() {
    let systems = [
        (
            "cmake",
            "cmake -B out -DCMAKE_BUILD_TYPE=MinSizeRel && cmake --build out",
            "out/app",
            3.0,
        ),
        ("meson", "meson setup out && meson compile -C out", "out/app", 2.0),
        (
            "autoreconf",
            "cd autotools && autoreconf -i && ./configure && make && strip app",
            "autotools/app",
            2.0,
        ),
        (
            "gcc",
            "$CC $CFLAGS -O2 -shared -fPIC work.c -o libw.so && $CC -O2 main.c -L. -lw -Wl,-rpath,$PWD -o a && mv a app",
            "./app",
            2.0,
        ),
        (
            "ccache",
            "ccache gcc -O2 -c main.c && ccache gcc -O2 -c work.c && gcc -static -s *.o -o app && rm *.o",
            "./app",
            2.0,
        ),
    ];
    for (_, build, app, own) in systems.into_iter().filter(|(tool, ..)| has(tool)) {
        let sandbox = Sandbox::with_program();
        sandbox.describe(
            "profiles = 'ssp-all+pie+relro'\ncontrol = false",
            build,
            &[("level", &level(app))],
        );
        assert_protected(&sandbox.measure(""), own);
    }
}

#[test]
fn a_level_in_the_spec_overrules_the_builds_own() {
    let sandbox = Sandbox::with_program();
    sandbox.describe(
        "profiles = 'ssp-all+pie+relro'\nopt = 'O0'",
        "make",
        &[("level", &level("./app"))],
    );
    assert_protected(&sandbox.measure(""), 1.0);
}

#[test]
fn a_build_that_the_flags_cannot_reach_says_so() {
    let sandbox = Sandbox::with_program();
    let gcc = sandbox.sh("command -v gcc").ok();
    sandbox.describe(
        "profiles = 'ssp-all'",
        &format!("{} main.c work.c -o app", gcc.trim()),
        &[SUM],
    );
    sandbox.measure_in_vain("").assert_failed(
        "ssp-all",
        "sum",
        "unsupported",
        "the flags did not apply",
    );

    sandbox.sh("cd source && gcc -c work.c -o blob.o").ok();
    sandbox.describe(
        "profiles = 'ssp-all'",
        "cc main.c blob.o -o app",
        &[SUM, ("other", "command = 'true'")],
    );
    let results = sandbox.measure("");
    results.assert_failed("ssp-all", "other", "unsupported", "ran nothing that the build made");
    assert!(
        results.warnings().contains("blob.o came compiled")
            && results.warnings().contains("no optimisation")
    );
}

#[test]
fn a_failed_build_shows_the_end_of_its_log_and_the_others_go_on() {
    let sandbox = Sandbox::with_program();
    sandbox.describe(
        "profiles = ['broken', 'ssp-all']\n[profile.broken]\ncflags = '-DANSWER=no_such_name'",
        "seq 1000; make",
        &[SUM],
    );
    let results = sandbox.measure("");
    results.assert_failed("broken", "sum", "build-failed", "no_such_name");
    results.assert_all("ssp-all", "status", "ok");
    assert!(sandbox.run(&format!("show {}", results.id())).ok().contains("no_such_name"));
}

#[test]
fn builds_are_cached_by_content_and_linked_in_many_layouts() {
    let sandbox = Sandbox::with_program();
    let here = sandbox.path("").display().to_string();
    let place = format!(
        "setup = 'test ! -e mark && touch mark'\ncommand = 'echo $(./app place) ${{#COALMINE_PADDING}} >> {here}/places'"
    );
    sandbox.describe(
        "profiles = 'ssp-all'",
        &format!("echo >> {here}/builds; make"),
        &[("place", &place)],
    );
    sandbox.measure("");
    assert_eq!(sandbox.read("builds").lines().count(), 2);
    for column in 0..2 {
        let places = sandbox.read("places");
        assert!(
            places.lines().map(|line| line.split(' ').nth(column)).collect::<BTreeSet<_>>().len()
                >= 8,
            "{places}"
        );
    }
    sandbox.sh("touch source/main.c").ok();
    sandbox.measure("").assert_all("ssp-all", "status", "ok");
    assert_eq!(sandbox.read("builds").lines().count(), 2);
    sandbox.sh("echo >> source/main.c").ok();
    sandbox.measure("");
    assert_eq!(sandbox.read("builds").lines().count(), 4);
}

#[test]
fn a_stopped_sweep_resumes_with_the_source_that_it_began_with() {
    let sandbox = Sandbox::with_program();
    let here = sandbox.path("").display().to_string();
    let stalls = format!(
        "command = './app; test -z \"$COALMINE_PADDING\" -o -e {here}/go || {{ touch {here}/stalled; sleep 600; }}'\ntiming = 'sequential'"
    );
    // With a control, the survey would make such a run too, to try the control's own copy.
    sandbox.describe("profiles = 'ssp-all'\ncontrol = false", "make", &[("sum", &stalls)]);
    let mut running = sandbox.spawn("run", "run spec.toml");
    crate::support::eventually("a timed run", || sandbox.path("stalled").exists().then_some(()));
    running.signal(libc::SIGINT);
    assert_eq!(running.wait(), Some(1));
    sandbox.sh("touch go && echo broken > source/main.c && rm -r $(dirname cache/*/tree)").ok();
    let results = Results(
        sandbox.run(&format!("resume {} --format json", text(&sandbox.jobs()[0]["id"]))).json(),
    );
    results.assert_all("ssp-all", "passes", 4);
}

#[test]
fn lua_is_built_from_its_source_crate_and_measured() {
    let sandbox = Sandbox::new();
    let results = sandbox.measure_lua("openssf");
    assert_eq!(results.of("openssf").len(), 4);
    for row in results.of("openssf") {
        assert!(
            (10.0..40.0).contains(&number(&row["canary_pct"]))
                && number(&row["fortified_pct"]) > 10.0
                && row["overhead_pct"].is_f64(),
            "{row:#}"
        );
    }
    let markdown = sandbox.run(&format!("show {} --format markdown", results.id())).ok();
    assert!(
        markdown.contains("| strings | ")
            && markdown.contains("gcc openssf |")
            && markdown.contains("geometric mean"),
        "{markdown}"
    );
    sandbox.run(&format!("chart {} -o forest.svg", results.id())).ok();
    assert!(
        ["errors", "geometric mean", "control"]
            .iter()
            .all(|word| sandbox.read("forest.svg").contains(word))
    );
}
