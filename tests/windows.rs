//! `gs`, and its baseline `gs-off`.

use crate::support::{Sandbox, has, text, whole};

#[test]
fn gs_runs_every_generator_against_the_same_abi_without_a_cookie() {
    if !has("clang") {
        return;
    }
    let sandbox = Sandbox::new();
    for generator in
        "leaf strcpy two-stores fill fill-read empty-loop dummy args recursion alloca factors"
            .split(' ')
    {
        let results = sandbox
            .sweep(&format!("--generator {generator} --compilers clang --opt O0,O2 --profiles gs"));
        for (profile, canary) in [("gs", true), ("gs-off", false)] {
            results.assert_all(profile, "status", "ok");
            results.assert_all(profile, "baseline", "gs-off");
            results.assert_all(profile, "canary", canary);
        }
    }
}

#[test]
fn both_sides_probe_each_page_of_a_large_frame() {
    if !has("clang") {
        return;
    }
    for generator in ["leaf --param type=char", "alloca"] {
        let results = Sandbox::new().sweep(&format!("--generator {generator} --param n=1000,5000,100000 --compilers clang --opt O0,O2 --profiles gs"));
        for row in results.of("gs").into_iter().chain(results.of("gs-off")) {
            let n = whole(&row["params"]["n"]);
            assert!((n..n + 160).contains(&whole(&row["frame_bytes"])), "{row:#}");
            assert_eq!(
                whole(&row["probes"]),
                if n < 4096 && generator != "alloca" { 0 } else { n / 4096 + 1 },
                "{row:#}"
            );
        }
    }
}

#[test]
fn chkstk_touches_its_pages_and_the_cookie_catches_an_overrun() {
    if !has("clang") {
        return;
    }
    let sandbox = Sandbox::new();
    let overrun = "void ${subject}(void) { char a[16]; volatile int size = ${n}; KEEP(a); __builtin_memset(a, 1, size); KEEP(a); }";
    sandbox.write("overrun.c", overrun);
    let results = sandbox.run("run --generator overrun.c --param n=16,40 --compilers clang --profiles gs --effort quick --format json").json();
    let rows: Vec<_> = results["results"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["profile"] == "gs")
        .collect();
    assert!(
        rows[0]["status"] == "ok" && text(&rows[1]["detail"]).contains("stack smashing"),
        "{rows:#?}"
    );

    let runtime = concat!(env!("CARGO_MANIFEST_DIR"), "/crates/lab/runtime");
    let line = format!(
        "gcc -I'{runtime}/x86/returns' '{runtime}/x86/windows/checks.S' '{runtime}/secrets.c' '{}' -o pages && ./pages",
        crate::support::fixture("guards/pages.c").display()
    );
    assert_eq!(sandbox.sh(&line).ok(), "0 100\n");
}

#[test]
fn the_placebo_takes_the_cookie_out() {
    if !has("clang") {
        return;
    }
    let sandbox = Sandbox::new();
    let id = sandbox
        .sweep("--generator leaf --param n=2000 --compilers clang --opt O0,O2 --profiles gs")
        .id()
        .to_owned();
    for opt in ["O0", "O2"] {
        let found =
            sandbox.run(&format!("explain {id} --profile gs --opt {opt} --format json")).ok();
        assert_eq!(found.matches(r#""mark": "guard""#).count(), 6, "{found}");
        assert_eq!(found.matches(r#""mark": "probe""#).count(), 3, "{found}");
    }
}

#[test]
fn gs_is_unsupported_by_gcc_and_for_programs_and_calls_no_libc_in_the_wrong_abi() {
    let sandbox = Sandbox::with_program();
    let cookie = sandbox.sweep("cookie --compilers gcc --profiles ssp-strong,gs");
    assert!(text(&cookie.of("gs")[0]["detail"]).contains("only Clang"));
    sandbox.describe("profiles = 'gs'", "make", &[("sum", "command = './app'")]);
    sandbox.measure_in_vain("").assert_failed("gs", "sum", "unsupported", "generators only");
    if has("clang") {
        sandbox.write("calls.c", "int puts(const char *);\nvoid ${subject}(void) { puts(\"a\"); }");
        let results = sandbox.sweep("--generator calls.c --compilers clang --profiles gs,ssp-all");
        assert!(text(&results.of("gs")[0]["detail"]).contains("puts.ms_abi"));
    }
}
