//! Profiles mean what they say, whatever the compiler does by default or with a flag.

use crate::support::{Results, Sandbox, compilers, has, text};

#[test]
fn none_is_clean_and_default_is_not_under_a_compiler_that_protects_by_default() {
    let results = Sandbox::new().sweep("--generator strcpy --param n=9000 --profiles default --compilers fixtures/compilers/protects-by-default");
    results.assert_all("none", "canary", false);
    results.assert_all("none", "probes", 0);
    results.assert_all("default", "canary", true);
    results.assert_all("default", "probes", 2);
}

#[test]
fn a_protector_that_cannot_be_turned_off_is_never_measured_as_none() {
    let ran =
        Sandbox::new().run("run --generator leaf --compilers fixtures/compilers/always-protects");
    ran.fails(1, "nothing could be measured");
    assert!(ran.out.contains("protector=strong"), "{}", ran.out);
}

#[test]
fn a_protection_that_a_generator_asks_for_itself_is_never_called_free() {
    let sandbox = Sandbox::new();
    let attribute = r#"optimize("stack-clash-protection", "trivial-auto-var-init=zero")"#;
    let function = "void ${subject}(void) { char array[9000]; KEEP(array); }";
    sandbox.write(
        "own.c",
        format!("#undef _FORTIFY_SOURCE\n__attribute__(({attribute})) {function}\n"),
    );
    let results =
        sandbox.sweep("--generator own.c --compilers gcc --profiles clash,zero-init,fortify2,ssp");
    results.assert_all("fortify2", "status", "unsupported");
    results.assert_all("clash", "status", "unsupported");
    results.assert_all("zero-init", "status", "unsupported");
    results.assert_all("ssp", "status", "ok");
}

#[test]
fn flags_in_the_environment_reach_no_variant() {
    let line = "CFLAGS=-fstack-protector-all CCC_OVERRIDE_OPTIONS=+-fstack-protector-all coalmine run --generator leaf --effort quick --format json";
    let results = Results(
        Sandbox::new().sh(&format!("{line} --profiles default --compilers {}", compilers())).json(),
    );
    results.assert_all("none", "canary", false);
    assert!(results.rows().iter().all(|row| !text(&row["flags"]).contains("protector-all")));
}

#[test]
fn a_dropped_flag_makes_its_profile_unsupported_and_the_rest_goes_on() {
    let results = Sandbox::new().sweep("--generator leaf --profiles clash,cet,ssp-strong,debian --compilers fixtures/compilers/drops-flags");
    for (profile, why) in
        [("clash", "is not supported here"), ("cet", "the machine code shows cet=off")]
    {
        results.assert_all(profile, "status", "unsupported");
        assert!(text(&results.of(profile)[0]["detail"]).contains(why));
    }
    results.assert_all("ssp-strong", "status", "ok");
    results.assert_all("debian", "status", "ok");
    assert!(text(&results.of("debian")[0]["detail"]).contains("without clash"));
    assert!(results.warnings().contains("goes without cet"));
}

#[test]
fn a_profile_that_changes_nothing_is_same_code_and_has_no_overhead() {
    let sandbox = Sandbox::new();
    for (arguments, profile) in [
        ("--generator strcpy --opt O0", "fortify3"),
        ("--generator leaf --opt O0,O2 --param n=3,16,999", "ssp"),
        ("--generator fill --param n=3,16,999", "ssp"),
    ] {
        let results =
            sandbox.sweep(&format!("{arguments} --profiles {profile} --compilers {}", compilers()));
        results.assert_all(profile, "verdict", "same-code");
        results.assert_all(profile, "overhead_pct", ());
        assert!(results.of("control").iter().all(|row| row["overhead_pct"].is_number()));
    }
}

#[test]
fn same_code_is_decided_point_by_point() {
    let arguments = "--generator recursion --param n=0,7,8,100 --opt O0,O2 --profiles ssp";
    for row in Sandbox::new().sweep(&format!("{arguments} --compilers {}", compilers())).of("ssp") {
        let is_guarded = row["params"]["n"].as_i64() >= Some(8);
        assert_eq!(
            (row["canary"] == true, row["verdict"] != "same-code"),
            (is_guarded, is_guarded),
            "{row:#}"
        );
    }
}

#[test]
fn equal_instructions_are_not_same_code_when_data_or_linking_differs() {
    let sandbox = Sandbox::new();
    let profiles = "[profile.longer]\ncflags = '-DROUNDS=500'\n[profile.unused]\ncflags = '-DUNUSED'\n[profile.static]\nldflags = '-static'";
    sandbox.write(
        "spec.toml",
        format!("generator = 'fixtures/generators/data-differs.c'\n{profiles}"),
    );
    let results = sandbox.sweep(&format!(
        "spec.toml --profiles longer,unused,static,relro --compilers {}",
        compilers()
    ));
    results.assert_all("unused", "verdict", "same-code");
    for profile in ["longer", "static", "relro"] {
        assert!(
            results.of(profile).iter().all(|row| row["overhead_pct"].is_number()),
            "{:#?}",
            results.of(profile)
        );
    }
}

#[test]
fn arguments_arrive_intact() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir 'my tools' && cp fixtures/compilers/protects-by-default 'my tools/gcc'").ok();
    let launcher = if has("ccache") { "ccache gcc" } else { "env gcc" };
    sandbox.write(
        "spec.toml",
        format!(
            r#"
        generator = "fixtures/generators/message.c"
        compilers = ["my tools/gcc", "{launcher}"]
        baseline = "quoted"
        profiles = ["listed"]
        [profile.quoted]
        cflags = "'-DMSG=\"a b\"'"
        [profile.listed]
        extends = "ssp"
        cflags = ['-DMSG="a b"']
    "#
        ),
    );
    let results = sandbox.sweep("spec.toml");
    assert_eq!(results.rows().len(), 6);
    results.assert_all("quoted", "status", "ok");
    results.assert_all("listed", "canary", true);
}

#[test]
fn a_users_own_fortify_level_is_not_undone() {
    let sandbox = Sandbox::new();
    sandbox.write("spec.toml", "generator = 'strcpy'\nbaseline = 'fortify2'\nprofiles = 'mine'\n[profile.mine]\ncflags = '-D_FORTIFY_SOURCE=2'");
    sandbox.sweep("spec.toml --compilers gcc").assert_all("mine", "verdict", "same-code");
}

#[test]
fn the_warning_of_upstream_glibc_on_fortify_at_o0_does_not_make_it_unsupported() {
    let sandbox = Sandbox::new();
    let header = "#if _FORTIFY_SOURCE > 0 && !__OPTIMIZE__\n#warning _FORTIFY_SOURCE requires compiling with optimization (-O)\n#endif\n#include_next <features.h>\n";
    sandbox.sh("mkdir upstream").ok();
    sandbox.write("upstream/features.h", header);
    sandbox.write(
        "mycc",
        format!("#!/bin/sh\nexec gcc -isystem '{}' \"$@\"\n", sandbox.path("upstream").display()),
    );
    sandbox.sh("chmod +x mycc").ok();
    let results =
        sandbox.sweep("--generator strcpy --compilers ./mycc --opt O0 --profiles fortify2");
    results.assert_all("fortify2", "verdict", "same-code");
}

#[test]
fn a_profile_that_changes_the_abi_brings_its_own_baseline_and_control() {
    if has("gcc-multilib") {
        let results =
            Sandbox::new().sweep("cookie --compilers gcc --profiles ssp-strong,m32+ssp-strong");
        results.assert_all("m32+ssp-strong", "baseline", "m32");
        results.assert_all("m32+ssp-strong", "canary", true);
        results.assert_all("m32", "verdict", "baseline");
        let baselines: Vec<&str> =
            results.of("control").iter().map(|row| text(&row["baseline"])).collect();
        assert_eq!(baselines, ["none", "m32"]);
    }
}

#[test]
fn every_built_in_profile_is_measured_or_says_why_not() {
    if !["clang", "gcc-multilib", "gcc's sanitizers", "clang's sanitizers", "dpkg-buildflags"]
        .into_iter()
        .all(has)
    {
        return;
    }
    let sandbox = Sandbox::new();
    let listed = sandbox.run("profiles --format json").json();
    let names: Vec<&str> =
        listed.as_array().unwrap().iter().map(|profile| text(&profile["name"])).collect();
    assert_eq!(names.len(), 55);
    let results = sandbox.sweep(&format!(
        "--generator strcpy --param n=16,9000 --compilers gcc,clang --profiles {},m32+pie+ssp",
        names.join(",")
    ));
    let for_programs = ["lto", "cfi", "cfi-off", "libcxx", "libcxx-fast", "libcxx-extensive"];
    for profile in for_programs {
        results.assert_all(profile, "status", "unsupported");
    }
    for row in results.rows() {
        if ["profile", "baseline"].iter().any(|field| for_programs.contains(&text(&row[field]))) {
            continue;
        }
        let may_lack: &[&str] = match text(&row["compiler"]) {
            "gcc" => &["fhardened", "safe-stack", "gs", "gs-off", "control"],
            _ => &[
                "fhardened",
                "ssp-explicit",
                "zero-regs",
                "ret-xor-fixed",
                "ret-xor",
                "ret-crypt",
                "ret-stack",
            ],
        };
        let is_excused = row["status"] == "unsupported"
            && may_lack.contains(&text(&row["profile"]))
            && (row["profile"] != "control" || row["baseline"] == "gs-off")
            && row["detail"].is_string();
        assert!(row["status"] == "ok" || is_excused, "{row:#}");
    }
    for profile in ["ssp", "ssp-global", "openssf", "sanitized", "m32+pie+ssp"] {
        results.assert_all(profile, "canary", true);
    }
}

#[test]
fn our_own_c_compiles_without_a_warning() {
    let sandbox = Sandbox::new();
    let runtime = format!("{}/crates/lab/runtime", env!("CARGO_MANIFEST_DIR"));
    let probe = model::subject::generator::Generator::parse(
        "probe.c",
        &std::fs::read_to_string(format!("{runtime}/probe.c")).unwrap(),
    )
    .unwrap();
    let sources: Vec<_> = (0..)
        .zip(model::subject::generator::Generator::built_in().chain([probe]))
        .map(|(number, generator)| {
            let point =
                model::subject::grid::Grid::new(&generator, &Default::default()).unwrap().point(0);
            lab::harness::unit::Source::render(&generator, number, &point).unwrap()
        })
        .collect();
    sandbox.write("unit.c", lab::harness::unit::text(&sources.iter().collect::<Vec<_>>()));
    let abis = if has("gcc-multilib") { "-m64 -m32" } else { "-m64" };
    for compiler in compilers().split(',') {
        let compile = format!(
            "{compiler} $abi $opt -Wall -Wextra -Werror -DCOALMINE_SAFE_STACK -I{runtime} -I{runtime}/x86 -c unit.c {runtime}/runner.c"
        );
        sandbox
            .sh(&format!(
                "for abi in {abis}; do for opt in -O0 -O2; do {compile} || exit; done; done"
            ))
            .ok();
    }
}

/// A script that adds its arguments to the file `calls`, and ends with this line.
fn logging_compiler(sandbox: &Sandbox, last: &str) -> String {
    format!("#!/bin/sh\necho \"$*\" >> {}\n{last}\n", sandbox.path("calls").display())
}

/// How often the compiler was asked about `ssp-all`, and whether it supports that.
fn plan_with_mycc(sandbox: &Sandbox) -> (usize, bool) {
    sandbox.write("calls", "");
    let plan = sandbox.sh("chmod +x mycc && coalmine plan --generator leaf --compilers ./mycc --profiles ssp-all --format json").json();
    (
        sandbox.read("calls").matches("-fstack-protector-all").count(),
        plan["unsupported_variants"] == 0,
    )
}

#[test]
fn what_a_compiler_can_do_is_asked_once_and_again_when_it_changes() {
    let sandbox = Sandbox::new();
    sandbox.write("mycc", logging_compiler(&sandbox, "exec gcc \"$@\""));
    assert!(matches!(plan_with_mycc(&sandbox), (1.., true)));
    assert_eq!(plan_with_mycc(&sandbox), (0, true));
    sandbox.write("mycc", logging_compiler(&sandbox, "exec gcc \"$@\" -fno-stack-protector"));
    assert!(matches!(plan_with_mycc(&sandbox), (1.., false)));
}
