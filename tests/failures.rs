//! A variant's failure is its own, and is reported with its reason.

use crate::support::{Results, Sandbox, compilers, text, whole};

#[test]
fn a_point_that_fails_to_build_crashes_or_hangs_fails_alone() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "spec.toml",
        "generator = 'fixtures/generators/troubled.c'\ntimeout = 1\ncontrol = false",
    );
    let results = sandbox.sweep("spec.toml --param n=1..20 --profiles ssp --compilers gcc");
    assert_eq!(results.rows().len(), 40);
    for row in results.rows() {
        let (status, words) = match whole(&row["params"]["n"]) {
            2 => ("build-failed", "troubled.c:13:2: error: #error this point does not compile"),
            3 => ("crashed", "about to crash"),
            4 => ("timed-out", "did not return within 1 s"),
            5 => ("build-failed", "undefined reference to `defined_nowhere'"),
            6 => ("crashed", "exited with status 3"),
            _ => ("ok", ""),
        };
        assert_eq!(row["status"], status, "{row:#}");
        assert!(row["detail"].as_str().unwrap_or_default().contains(words), "{row:#}");
        assert_eq!(row["ns"].is_number(), status == "ok");
    }
    assert!(results.warnings().contains("4 variants crashed"));
}

#[test]
fn an_array_that_never_escapes_is_optimized_away() {
    let arguments = "--generator fixtures/generators/never-escapes.c --param n=2,5000 --opt O0,O2 --profiles ssp-strong";
    for row in Sandbox::new().sweep(&format!("{arguments} --compilers {}", compilers())).rows() {
        assert_eq!(
            row["status"],
            if row["opt"] == "O0" { "ok" } else { "optimized-away" },
            "{row:#}"
        );
        assert!(row["opt"] == "O0" || text(&row["detail"]).contains("KEEP"));
    }
}

#[test]
fn a_function_that_is_empty_on_purpose_is_measured() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.c", "void ${subject}(void) {}");
    let results = sandbox.sweep("--generator empty.c --profiles ssp-all --compilers gcc");
    results.assert_all("none", "frame_bytes", 8);
    results.assert_all("ssp-all", "status", "ok");
}

#[test]
fn the_largest_frame_is_measured_whatever_the_soft_stack_limit() {
    let line = "ulimit -Ss 1024; coalmine run --generator leaf --param n=67108864 --param type=char --profiles clash --compilers gcc --effort quick --format json";
    let results = Results(Sandbox::new().sh(line).json());
    results.assert_all("clash", "status", "ok");
    results.assert_all("clash", "probes", 16383);
}

#[test]
fn a_frame_past_the_hard_stack_limit_is_refused_by_name() {
    let line = "ulimit -s 16384; coalmine run --generator leaf --param n=4,8000000 --profiles clash --compilers gcc --effort quick --format json";
    let results = Results(Sandbox::new().sh(line).json());
    let rows = results.of("none");
    assert_eq!((text(&rows[0]["status"]), text(&rows[1]["status"])), ("ok", "unsupported"));
    assert!(text(&rows[1]["detail"]).contains("hard stack limit of 16 MiB"));
}

#[test]
fn a_sweep_in_which_nothing_builds_exits_1_and_shows_the_error() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.c", "void ${subject}(void) {\n    int a[${n}]\n}\n");
    let ran = sandbox.run("run --generator broken.c --param n=1..3 --profiles ssp --compilers gcc");
    ran.fails(1, "nothing could be measured");
    assert!(ran.out.contains("broken.c:3:1: error"), "{}", ran.out);
}
