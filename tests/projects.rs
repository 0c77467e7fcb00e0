//! The one command, typed in a project's folder.

use crate::support::{Ran, Results, Sandbox, has, text};

const QUICK: &str = "--compilers gcc --effort quick --seconds 1";

impl Sandbox {
    /// With one of `fixtures/projects` in `source`.
    pub fn with_project(system: &str) -> Self {
        let sandbox = Self::new();
        sandbox
            .sh(&format!(
                "mkdir source && cp fixtures/projects/common/* fixtures/projects/{system}/* source"
            ))
            .ok();
        sandbox
    }

    /// Runs coalmine in `source`, and checks that nothing there has changed.
    pub fn in_source(&self, arguments: &str) -> Ran {
        let before = self.listing("source");
        let ran = self.sh(&format!("cd source && coalmine {arguments}"));
        assert_eq!(self.listing("source"), before);
        ran
    }
}

fn measure(system: &str, tool: &str, program: &str, says: &str) -> Option<Results> {
    if !has("g++") || !has(tool) {
        return None;
    }
    let sandbox = Sandbox::with_project(system);
    let ran = sandbox.in_source(&format!(
        "run {QUICK} --format json --profiles openssf-2025 -- {program} input.txt"
    ));
    assert!(ran.err.contains(says) && ran.err.contains("Still to come: about"), "{ran:#?}");
    let results = Results(ran.json());
    let row = results.row("openssf-2025", "bench");
    assert!(row["overhead_pct"].is_f64() && row["canary"] == true, "{row:#}");
    results.assert_all("none", "canary", false);
    assert!(
        results.warnings().contains("do not reach assembly or other languages: twice.S."),
        "{}",
        results.warnings()
    );
    Some(results)
}

#[test]
fn cmake_with_a_shared_library_a_precompiled_header_and_response_files() {
    measure("cmake", "cmake", "./build/bench", "-DCMAKE_BUILD_TYPE=Release");
}

#[test]
fn meson_with_a_thin_archive_and_lto() {
    measure("meson", "meson", "build/bench", "--buildtype=release");
}

#[test]
fn autotools_with_libtool_whose_script_is_not_timed() {
    let Some(results) = measure("autotools", "libtoolize", "./bench", "autoreconf -fi") else {
        return;
    };
    let warnings = results.warnings();
    assert!(!warnings.contains("bash") && !warnings.contains("not linked"), "{warnings}");
    // The library's function counts too.
    assert!(results.row("none", "bench")["functions"].as_u64() >= Some(3));
}

#[test]
fn make_with_no_level_of_its_own() {
    let Some(results) = measure("make", "make", "\"$PWD/bench\"", "Found Make") else { return };
    assert!(results.warnings().contains("-O2 was used"));
}

#[test]
fn the_printed_spec_is_the_same_sweep() {
    let sandbox = Sandbox::with_program();
    let flags = format!("{QUICK} --seed 1 --profiles ssp-all --source source --build make");
    let reader = r#"--read '{ regex = "cost ([0-9]+)", unit = "ms", direction = "lower" }'"#;
    sandbox.write(
        "spec.toml",
        sandbox.run(&format!("run {flags} {reader} --print-spec -- A='b c' ./app cost")).ok(),
    );
    assert!(sandbox.jobs().is_empty() && sandbox.read("spec.toml").contains("A='b c' ./app cost"));
    let typed = Results(
        sandbox.run(&format!("run {flags} {reader} --format json -- A='b c' ./app cost")).json(),
    );
    typed.assert_all("ssp-all", "value", 100.0);
    assert_eq!(sandbox.measure("").0["sweep"]["spec"], typed.0["sweep"]["spec"]);
}

fn measure_command(sandbox: &Sandbox, command: &str) -> Results {
    let ran =
        sandbox.in_source(&format!("run {QUICK} --format json --profiles ssp-all -- '{command}'"));
    Results(serde_json::from_str(&ran.out).unwrap())
}

#[test]
fn output_is_checked_unless_it_holds_timings_or_varies() {
    let sandbox = Sandbox::with_program();
    let canaries = "./app; grep -c stack_chk app; true";
    measure_command(&sandbox, canaries).assert_failed(
        "ssp-all",
        "app;",
        "wrong-output",
        "differs from the baseline's",
    );
    for command in [format!("{canaries}; echo took 3 ms"), "./app; echo $$".to_owned()] {
        let results = measure_command(&sandbox, &command);
        results.assert_all("ssp-all", "status", "ok");
        assert!(results.warnings().contains("was not checked"));
    }
}

#[test]
fn a_mistake_gets_one_message_after_at_most_one_build_and_nothing_is_stored() {
    let sandbox = Sandbox::with_program();
    let counted = format!("--build 'echo >> {}; make'", sandbox.path("builds").display());
    sandbox.sh("mkdir configured && touch configured/CMakeCache.txt configured/Makefile").ok();
    let cases = [
        ("--source autotools/none -- ./app", "there is no folder"),
        ("--source ../tmp -- ./app", "give the build command with --build"),
        (
            "--build 'echo no compiler; exit 7' -- ./app",
            "exited with status 7\nno compiler\nThe build was",
        ),
        (&format!("{counted} -- ./ap"), "there is no `./ap` after the build, which made ./app."),
        (&format!("{counted} -- app"), "there is no `app`"),
        (&format!("{counted} -- './app; cat absent'"), "absent: No such file"),
        (&format!("{counted} -- true"), "ran nothing that the build made"),
        (&format!("{counted} --read pyperf -- ./app"), "Choose the --read"),
        (&format!("{counted} -- 'absent | cat'"), "absent: not found"),
        ("--source ../configured -- ./app", "is a configured build folder"),
        ("--read pypref -- ./app", "did you mean `pyperf`?"),
        ("--against HEAD -- ./app", "in no git repository"),
        ("--max-overhead ap=2 -- ./app", "did you mean `app`?"),
    ];
    for (arguments, words) in cases {
        let ran = sandbox.in_source(&format!("run {QUICK} {arguments}"));
        ran.fails(2, words);
        assert!(ran.err.matches("error:").count() == 1 && ran.out.is_empty(), "{ran:#?}");
    }
    assert!(sandbox.jobs().is_empty() && sandbox.read("builds").lines().count() == 1);
}

#[test]
fn a_spec_whose_baseline_fails_builds_nothing_else() {
    let sandbox = Sandbox::with_program();
    let build = format!("echo >> {}; make", sandbox.path("builds").display());
    let wrong = "command = './app cost'\nread = { regex = 'price (\\d+)', unit = 's', direction = 'lower' }";
    sandbox.describe("", &build, &[("cost", wrong)]);
    sandbox.measure_in_vain("").assert_failed(
        "ssp-all",
        "cost",
        "wrong-output",
        "its baseline failed: the figure is missing",
    );
    assert_eq!(sandbox.read("builds").lines().count(), 1);

    sandbox.describe("", &build, &[("cost", wrong), ("sum", "command = './app'")]);
    let said = sandbox.run("run spec.toml").err;
    assert!(
        said.contains("`cost` fails under the baseline") && said.contains("for 3 more builds"),
        "{said}"
    );
}

const COMMIT: &str =
    "git add -A && git -c user.name=test -c user.email=test@example.org commit -qm change";

fn costs(plain: u32, guarded: u32) -> String {
    format!("#ifdef __SSP_ALL__\n#define COST {guarded}\n#else\n#define COST {plain}\n#endif\n")
}

/// Its build needs a file that git does not track.
fn run_with_untracked(sandbox: &Sandbox, flags: &str) -> Ran {
    let read = r#"--read '{ regex = "cost ([0-9]+)", unit = "ms", direction = "lower" }'"#;
    sandbox.in_source(&format!("run {QUICK} --profiles ssp-all {read} --build 'test -e untracked && make' {flags} -- ./app cost"))
}

#[test]
fn a_revision_is_a_rival_and_the_gate_judges_the_change() {
    if !has("git") {
        return;
    }
    let sandbox = Sandbox::with_program();
    let header = sandbox.read("source/work.h");
    sandbox.write("source/work.h", header.clone() + &costs(100, 110));
    sandbox
        .sh(&format!(
            "cd source && git init -q && {COMMIT} && touch added.c && {COMMIT} && touch untracked"
        ))
        .ok();
    run_with_untracked(&sandbox, "--against nowhere").fails(2, "git knows no commit `nowhere`");
    run_with_untracked(&sandbox, "--against HEAD~1 --max-overhead 1")
        .fails(0, "with nothing timed: for 2 variants, the change left");

    sandbox.write("source/work.h", header + &costs(102, 153));
    let ran = run_with_untracked(&sandbox, "--against HEAD~1 --max-overhead 10 --format json");
    ran.fails(3, "1 variant above 10%, first gcc ssp-all@now at benchmark=app: +39.1%");
    let results = Results(serde_json::from_str(&ran.out).unwrap());
    let revision = &results.0["sweep"]["revision"];
    let commits = format!("{}\n{}\n", text(&revision["commit"]), text(&revision["head"]));
    assert_eq!(commits, sandbox.sh("git -C source rev-parse HEAD~1 HEAD").ok());
    assert_eq!(revision["is_modified"], true);
    results.assert_all("ssp-all@HEAD~1", "value", 110.0);
    let shown = sandbox.run(&format!("show {} --format markdown", results.id())).ok();
    for words in [
        "under none, the program is slower: +2.00%",
        "hardening is more expensive: +40.0 points",
        "with uncommitted changes",
    ] {
        assert!(shown.contains(words), "{shown}");
    }
    sandbox.run(&format!("export {} --archive one.gz", results.id())).ok();
    sandbox.run("import one.gz --db other.db").ok();
}

/// Lines for a Makefile that generate a header with this cost.
fn rule_for_cost(cost: u32) -> String {
    format!(
        "main.o: main.c cost.h\n\tgcc -O2 -include cost.h -c $<\ncost.h:\n\techo '#define COST {cost}' > $@\n"
    )
}

fn gate(sandbox: &Sandbox, command: &str) -> Ran {
    let read = r#"--read '{ regex = "cost ([0-9]+)", unit = "ms", direction = "lower" }'"#;
    sandbox.in_source(&format!(
        "run {QUICK} --profiles none {read} --against HEAD --max-overhead 2 -- '{command}'"
    ))
}

fn pin_submodule(digit: &str) -> String {
    format!("git update-index --add --cacheinfo 160000,{},lib", digit.repeat(40))
}

#[test]
fn a_change_in_data_or_in_what_the_build_generates_is_timed_and_a_moved_submodule_is_refused() {
    if !has("git") {
        return;
    }
    let sandbox = Sandbox::with_program();
    let makefile = sandbox.read("source/Makefile");
    sandbox.write("source/Makefile", makefile.clone() + &rule_for_cost(100));
    sandbox.write("source/.gitignore", "cost.h\n*.o\n*.a\napp\ninput\n");
    sandbox
        .sh(&format!("cd source && echo cost 100 > data && touch input && git init -q && {COMMIT}"))
        .ok();
    sandbox.write("source/data", "cost 200");
    gate(&sandbox, "./app quiet; cat input data").fails(3, "+100%");
    sandbox.write("source/Makefile", makefile + &rule_for_cost(150));
    sandbox.sh("cd source && make && echo '#error new' > new.h && git add new.h").ok();
    gate(&sandbox, "./app cost").fails(3, "+50.0%");

    sandbox
        .sh(&format!(
            "cd source && mkdir lib && {} && {COMMIT} && {}",
            pin_submodule("1"),
            pin_submodule("2")
        ))
        .ok();
    gate(&sandbox, "./app cost").fails(2, "the submodule lib is at another commit");
}

#[test]
fn a_build_may_ask_git_for_its_version_and_cannot_write_to_the_repository() {
    if !has("git") {
        return;
    }
    let sandbox = Sandbox::with_program();
    sandbox.sh(&format!("cd source && git init -q && {COMMIT} && git tag v1")).ok();
    let build = "test $(git describe --tags --dirty) = v1 && git tag v2 && make";
    sandbox.in_source(&format!("run {QUICK} --profiles ssp-all --build '{build}' -- ./app")).ok();
}
