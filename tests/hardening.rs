//! The protections for C++ and for whole programs, the dated bundles, `host`, and a user's own flags.

use crate::support::{Results, Sandbox, compilers, has, items, new_gcc, text};
use serde_json::Value;

const BUILD: &str = "cc -O2 -c weigh.c twice.S && c++ -O2 $OWN bench.cc weigh.o twice.o -o bench";

fn measure(top: &str, own_flags: &str, compiler: &str) -> Results {
    let sandbox = Sandbox::with_project("make");
    let top = format!("control = false\n{top}");
    sandbox.describe(
        &top,
        &BUILD.replace("$OWN", own_flags),
        &[("bench", "command = './bench input.txt'")],
    );
    sandbox.measure(&format!("--compilers '{compiler}'"))
}

#[track_caller]
fn assert_timed(results: &Results, profile: &str, baseline: &str) {
    let row = results.row(profile, "bench");
    assert!(row["overhead_pct"].is_f64() && row["baseline"] == baseline, "{row:#}");
}

/// The bugs that a profile stops, each with what stopped it. Every twin must run clean.
fn stopped(profile: &str, compiler: &str) -> Vec<String> {
    let found = Sandbox::new()
        .run(&format!("detect --profiles {profile} --compilers '{compiler}' --format json"))
        .json();
    let cells: Vec<&Value> =
        items(&found["cells"]).iter().filter(|cell| cell["profile"] == profile).collect();
    assert!(!cells.is_empty() && cells.iter().all(|cell| cell["twin_clean"] == true), "{found:#}");
    cells
        .iter()
        .filter(|cell| cell["stopped"] == true)
        .map(|cell| format!("{} {}", text(&cell["bug"]), cell["by"].as_str().unwrap_or("-")))
        .collect()
}

#[track_caller]
fn assert_stops(profile: &str, compiler: &str, bug: &str) {
    let stopped = stopped(profile, compiler);
    assert!(stopped.iter().any(|line| line == bug), "{compiler} {profile}: {stopped:?}");
}

#[test]
fn each_protection_stops_its_bug() {
    for compiler in compilers().split(',') {
        assert_stops("bounds", compiler, "char-array-by-one trap");
        assert_stops("pattern-init", compiler, "uninitialised-read -");
        assert_stops("retpoline", compiler, "steered-call -");
        if has("g++") {
            assert_stops("glibcxx-assertions", compiler, "container-index assertion");
        }
        let none = stopped("none", compiler).join(" ");
        assert!(
            ["container-index", "wrong-function-type", "null-string-view"]
                .iter()
                .all(|bug| !none.contains(bug)),
            "{none}"
        );
    }
}

#[test]
fn none_turns_off_a_projects_own_assertions() {
    if has("g++") {
        let results = measure("profiles = 'glibcxx-assertions'", "-D_GLIBCXX_ASSERTIONS", "gcc");
        assert_timed(&results, "glibcxx-assertions", "none");
        assert!(results.warnings().contains("turns off the build's own -D_GLIBCXX_ASSERTIONS"));
    }
}

#[test]
fn libcxx_modes_are_compared_with_plain_libcxx_and_need_a_library_that_has_them() {
    if !has("libc++ 19") {
        return;
    }
    assert_timed(&measure("profiles = 'libcxx-fast'", "", "clang-19"), "libcxx-fast", "libcxx");
    let fast = stopped("libcxx-fast", "clang-19").join(",");
    assert!(fast.contains("container-index trap") && !fast.contains("null-string-view"), "{fast}");
    assert_stops("libcxx-extensive", "clang-19", "null-string-view trap");
    measure("profiles = ['libcxx-fast', 'ssp-all']", "", "gcc").assert_all(
        "libcxx-fast",
        "status",
        "unsupported",
    );
}

#[test]
fn cfi_has_a_baseline_with_lto_and_works_as_a_users_flags_too() {
    if !has("clang's sanitizers") || !has("g++") {
        return;
    }
    assert_stops("cfi", "clang", "wrong-function-type trap");
    let sandbox = Sandbox::with_program();
    sandbox.write("source/call.c", "int call(int (*volatile to)(void)) { return to(); }");
    let build = "cc -O2 -fPIC -shared work.c call.c -o w.so && cc -O2 main.c ./w.so -o app";
    let top = "profiles = ['cfi', 'mine']\ncontrol = false\n[profile.mine]\ncflags = '-fsanitize=cfi -flto -fvisibility=hidden'";
    sandbox.describe(top, build, &[("bench", "command = './app'")]);
    let results = sandbox.measure("--compilers clang,gcc");
    assert_timed(&results, "cfi", "cfi-off");
    assert_timed(&results, "mine", "none");
    assert_eq!(results.of("cfi")[1]["status"], "unsupported");

    // The llvm-ar on PATH may be an older Clang's.
    if has("clang-19") {
        let build =
            "cc -O2 -flto -c work.c && llvm-ar rcs w.a work.o && cc -O2 -flto main.c w.a -o app";
        sandbox.describe("profiles = 'ssp-all'", build, &[("bench", "command = './app'")]);
        assert_timed(&sandbox.measure("--compilers clang-19"), "ssp-all", "none");
    }
}

#[test]
fn fhardened_is_gccs_own_flag_with_nothing_to_overrule_it() {
    let Some(gcc) = new_gcc() else { return };
    let results = measure(
        "profiles = ['fhardened', 'mine']\n[profile.mine]\ncflags = '-fhardened'",
        "-Werror",
        &gcc,
    );
    for profile in ["fhardened", "mine"] {
        assert_timed(&results, profile, "none");
        let row = results.row(profile, "bench");
        assert!(
            row["canary"] == true && !text(&row["flags"]).contains("stack-protector"),
            "{row:#}"
        );
    }
    assert_stops("fhardened", &gcc, "container-index assertion");
}

#[test]
fn every_part_of_fhardened_is_in_the_program_whatever_its_build_says() {
    let Some(gcc) = new_gcc() else { return };
    let sandbox = Sandbox::with_program();
    let cc = "cc -O2 -fno-stack-protector -U_FORTIFY_SOURCE -fcf-protection=none";
    let build =
        format!("{cc} -fPIC -shared work.c -o w.so && {cc} -fno-pie -no-pie main.c ./w.so -o app");
    let top = "profiles = 'fhardened'\ncontrol = false";
    sandbox.describe(top, &build, &[("sum", "command = './app'")]);
    let results = sandbox.measure(&format!("--compilers {gcc}"));
    let row = results.row("fhardened", "sum");
    assert!(row["canary"] == true && row["fortified_pct"].as_f64() > Some(0.0), "{row:#}");
    assert!(results.warnings().contains("alone would leave a part out"), "{}", results.warnings());
    sandbox.run(&format!("export {} --profiles fhardened --binaries out", results.id())).ok();
    let headers = sandbox.sh("readelf -hd out/*/app out/*/w.so").ok();
    assert_eq!([headers.matches("DYN (").count(), headers.matches("BIND_NOW").count()], [2, 2]);

    let specs = r"printf '*cc1_options:\n+ -fno-stack-protector\n' > own.specs";
    let build = format!("{specs} && cc -O2 -specs=own.specs main.c work.c -o app");
    sandbox.describe(top, &build, &[("sum", "command = './app'")]);
    let results = sandbox.measure_in_vain(&format!("--compilers {gcc}"));
    results.assert_failed("fhardened", "sum", "unsupported", "give protector=off, where");
}

#[test]
fn a_users_profile_may_hold_flags_for_cxx_for_the_linker_and_for_the_programs_files() {
    if has("g++") {
        let top = "profiles = ['cxx', 'link', 'file']\n[profile.cxx]\ncflags = '-std=c++20 -fno-rtti -Wstrict-prototypes -Werror'\n\
            [profile.link]\ncflags = '-Wl,--gc-sections'\n[profile.file]\ncflags = '-imacros input.txt'";
        let results = measure(top, "", compilers());
        for profile in ["cxx", "link", "file"] {
            results.assert_all(profile, "status", "ok");
        }
    }
}

#[test]
fn host_leaves_binding_as_the_compiler_has_it() {
    let sandbox = Sandbox::with_program();
    sandbox.write("dpkg-buildflags", "#!/bin/sh\ntest $2 != LDFLAGS || echo -Wl,-z,relro\n");
    sandbox.write("binds-now", "#!/bin/sh\nexec gcc -Wl,-z,now \"$@\"\n");
    let plan = sandbox
        .sh("chmod +x dpkg-buildflags binds-now && PATH=$PWD:$PATH coalmine plan --generator leaf --compilers ./binds-now --profiles host --format json")
        .json();
    let link = text(&plan["builds"][2]["link"]);
    assert!(link.contains("-z,relro") && !link.contains("lazy"), "{link}");
}

#[test]
fn host_is_this_machines_flags_and_the_stored_spec_has_them() {
    let sandbox = Sandbox::new();
    if has("dpkg-buildflags") {
        let results =
            sandbox.sweep("--generator leaf --compilers gcc --profiles host,host+no-protector");
        results.assert_all("host", "canary", true);
        results.assert_all("host+no-protector", "canary", false);
        assert_eq!(
            results.0["sweep"]["spec"]["profile"]["host"]["settings"]["protector"],
            "strong"
        );
        let unhardened = "#!/bin/sh\nDEB_BUILD_MAINT_OPTIONS=hardening=-all,+pie exec /usr/bin/dpkg-buildflags \"$@\"\n";
        sandbox.write("dpkg-buildflags", unhardened);
        sandbox
            .sh("chmod +x dpkg-buildflags && PATH=$PWD:$PATH coalmine plan --profiles host")
            .fails(2, "dpkg-buildflags names no protection");
    }
    sandbox
        .sh("PATH=$(dirname $(command -v coalmine)) coalmine plan --profiles host")
        .fails(2, "install dpkg-dev");
}
