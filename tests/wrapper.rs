//! Whatever a build asks of its compiler works through the wrapper as it does without.

use crate::support::{Results, Sandbox, compilers, has};

const SUM: (&str, &str) = ("sum", "command = './app'");
const HARDENED: &str = "ssp-all+pie+relro";

fn measure(sandbox: &Sandbox, build: &str, flags: &str) -> Results {
    sandbox.describe(&format!("profiles = '{HARDENED}'\ncontrol = false"), build, &[SUM]);
    sandbox.measure(flags)
}

/// Every function of the program must get the canary, under each compiler.
#[track_caller]
fn assert_measured(build: &str) -> Results {
    let results = measure(&Sandbox::with_program(), build, &format!("--compilers {}", compilers()));
    for (profile, share) in [("none", 0.0), (HARDENED, 100.0)] {
        results.assert_all(profile, "status", "ok");
        results.assert_all(profile, "canary_pct", share);
    }
    results
}

#[test]
fn an_object_that_went_round_the_wrapper_is_named_and_fails_the_gate() {
    let sandbox = Sandbox::with_program();
    let gcc = sandbox.sh("command -v gcc").ok().trim().to_owned();
    let launcher = r#"echo 'int main(void) { return system("./real"); }' | cc -include stdlib.h -x c - -o app"#;
    let builds = [
        (
            format!(
                "cc -O2 -S work.c && {gcc} -O2 -fno-ident -c work.c && cc -O2 main.c work.o -o app"
            ),
            "work.o did not go",
        ),
        (format!("{gcc} -O2 -S work.c && cc -O2 main.c work.s -o app"), "work.o did not go"),
        (format!("{gcc} main.c work.c -o real && {launcher}"), "did not reach real"),
        (format!("{gcc} -O2 -c work.c && cc -O2 main.c work.o -o app"), "work.o did not go"),
        (
            format!("{gcc} -O2 -c work.c && ar rc libw.a work.o && cc -O2 main.c -L. -lw -o app"),
            "libw.a(work.o)",
        ),
        (
            format!(
                "{gcc} -O2 -flto -c work.c && ar rcT w.a work.o && cc -O2 -flto main.c w.a -o app"
            ),
            "work.o",
        ),
        (
            format!("{gcc} -shared work.c -o w.so && cc -O2 main.c ./w.so -o app"),
            "w.so was not linked",
        ),
        (format!("cc -c work.c -o probe.o && {gcc} main.c work.c -o app"), "app was not linked"),
    ];
    for (build, words) in builds {
        sandbox.describe("profiles = 'ssp-strong'", &build, &[SUM]);
        let ran = sandbox.run("run spec.toml --max-overhead 2 --format json");
        ran.fails(1, "Gate not judged");
        Results(serde_json::from_str(&ran.out).unwrap()).assert_failed(
            "ssp-strong",
            "sum",
            "unsupported",
            words,
        );
    }
}

#[test]
fn a_library_of_the_builds_must_not_give_way_to_the_systems() {
    let sandbox = Sandbox::with_program();
    sandbox.sh("mkdir system && gcc -shared -fPIC source/work.c -o system/libw.so.1").ok();
    let build = format!(
        "mkdir lib && cc -shared -fPIC work.c -Wl,-soname,libw.so.1 -o lib/libw.so.1.2 && ln -s libw.so.1.2 lib/libw.so.1 && \
        cc main.c lib/libw.so.1 -Wl,--enable-new-dtags,-rpath,{} -o app",
        sandbox.path("system").display()
    );
    sandbox.describe(
        "profiles = 'ssp-all'",
        &build,
        &[SUM, ("own", "command = 'LD_LIBRARY_PATH=./lib ./app'")],
    );
    let results = sandbox.measure("");
    results.assert_failed(
        "ssp-all",
        "sum",
        "unsupported",
        "lib/libw.so.1.2; put LD_LIBRARY_PATH=./lib before",
    );
    assert_eq!(results.row("ssp-all", "own")["status"], "ok");
}

#[test]
fn a_build_that_trains_a_profile_finds_it() {
    let build = "cc -O2 -fprofile-generate main.c work.c -o app && ./app && \
        cc -O2 -fprofile-use -Werror=missing-profile main.c work.c -o app";
    measure(&Sandbox::with_program(), build, "").assert_all(HARDENED, "canary_pct", 100.0);
}

#[test]
fn side_files_lie_where_the_compiler_puts_them() {
    let all = ["gcc", "clang", "clang-19"].into_iter().filter(|compiler| has(compiler));
    for compiler in all {
        let sandbox = Sandbox::with_program();
        let here = sandbox.path("").display().to_string();
        let build = "mkdir out && cc -O2 -MMD -g -gsplit-dwarf -fstack-usage -ftest-coverage main.c work.c -Wl,-Map=out/map -o out/app \
            && { find . -type f | sort; cat out/*.d; }";
        sandbox
            .sh(&format!(
                "cp -r source plain && cd plain && ({}) > ../expected",
                build.replace("cc ", &format!("{compiler} "))
            ))
            .ok();
        let command = ("sum", "command = 'out/app'");
        sandbox.describe(
            "profiles = 'none'\ncontrol = false",
            &format!("{build} > {here}/found"),
            &[command],
        );
        sandbox.measure(&format!("--compilers {compiler}"));
        assert_eq!(sandbox.read("found"), sandbox.read("expected"), "{compiler}");
    }
}

#[test]
fn the_time_of_a_build_is_no_difference() {
    let sandbox = Sandbox::with_program();
    sandbox.write("source/when.c", "const char *when = __DATE__ __TIME__;");
    sandbox.describe(
        "profiles = 'clash'",
        "sleep 1; cc -O2 -Werror main.c work.c when.c -o app",
        &[SUM],
    );
    sandbox.measure(&format!("--compilers {}", compilers())).assert_all(
        "clash",
        "verdict",
        "same-code",
    );
}

#[test]
fn every_way_to_ask_for_a_link_is_understood() {
    assert_measured(
        "cc -O2 -fPIC -c work.c && cc --shared work.o -o w.so && cc -O2 main.c ./w.so --output=app",
    );
    assert_measured(
        "cc -O2 -c main.c work.c && cc -no-pie -nostdlib -Wl,-r main.o work.o -o all.o && cc all.o -o app",
    );
    assert_measured(
        "cc -O2 -c main.c work.c && ar rc liball.a main.o work.o && cc -L. -lall -o app",
    );
    let by_hand = "cc -O2 -S work.c && as work.s -o work.o && cc -O2 -c main.c && ld -r main.o work.o -o all && cc all -o app";
    measure(&Sandbox::with_program(), by_hand, "").assert_all(HARDENED, "canary_pct", 100.0);
}

#[test]
fn the_linker_may_have_a_response_file_of_its_own_and_name_the_output() {
    assert_measured(
        "echo '--as-needed -z noexecstack' > words && cc -O2 main.c work.c -Wl,@words,-o,app",
    );
}

#[test]
fn what_a_build_adds_to_a_binary_stays_in_it() {
    let sandbox = Sandbox::with_program();
    let reads = "command = './app quiet; tail -c 8 app'\nread = { regex = 'cost (\\d+)', unit = 's', direction = 'lower' }";
    sandbox.describe(
        "profiles = 'ssp-all'",
        "make && printf 'cost 420' >> app",
        &[("tail", reads)],
    );
    let results = sandbox.measure("");
    results.assert_all("ssp-all", "value", 420.0);
    assert!(results.warnings().contains("changes app after its link"));
}

#[test]
fn a_shared_library_needs_no_fpic() {
    let global = "echo 'static int count; int *counter(void) { return &count; }' > global.c && cc -O2 -c work.c global.c";
    assert_measured(&format!(
        "{global} && cc -shared work.o global.o -o w.so && cc -O2 main.c ./w.so -o app"
    ));
    let whole = "-Wl,--whole-archive w.a -Wl,--no-whole-archive";
    assert_measured(&format!(
        "{global} && ar rc w.a work.o global.o && cc -shared {whole} -o w.so && cc -O2 main.c ./w.so -o app"
    ));
}

#[test]
fn response_files_may_nest_and_be_long() {
    assert_measured(
        "echo '-O2 @inner -o app' > outer && echo \"main.c 'work.c'\" > inner && cc @outer",
    );
    let long = "yes -- -Wl,--defsym=a_name_that_is_long_enough_to_make_the_file_large=0 | head -n 40000 > long";
    let build = format!("{long} && cc -O2 -c main.c work.c && cc main.o work.o @long -o app");
    measure(&Sandbox::with_program(), &build, "").assert_all(HARDENED, "canary_pct", 100.0);
}

#[test]
fn a_source_may_be_piped_in_and_an_argument_may_be_any_bytes() {
    assert_measured("cat main.c work.c | cc -O2 -x c - -o app");
    let build = r#"e=$(printf '\351'); mkdir $e && cd $e && cc -O2 -DWHO=\"$e\" -c ../work.c -o $e.o && cc -O2 ../main.c $e.o -o ../app"#;
    assert_measured(build);
}

#[test]
fn what_a_link_needs_may_be_deleted_after_it() {
    let library = "echo '{ global: guarded; plain; local: *; };' > names && cc -O2 -fPIC -c work.c && ar rc w.a work.o && \
        cc -shared -Wl,--whole-archive,w.a,--no-whole-archive -Wl,--version-script -Wl,names -o w.so";
    assert_measured(&format!("{library} && rm names w.a work.o && cc -O2 main.c ./w.so -o app"));
    let sandbox = Sandbox::with_program();
    sandbox.describe(
        "",
        "cc -c work.c && ar rc libw.a work.o && cc main.c -L. -lw -o app && rm libw.a",
        &[SUM],
    );
    sandbox.measure_in_vain("").assert_failed("none", "sum", "build-failed", "cannot find -lw");
}

#[test]
fn code_without_libc_is_left_alone_and_named() {
    let helper = "echo 'void _start(void) { volatile char a[32]; a[0] = 0; for (;;); }' > bare.c";
    let builds = "cc -O2 -ffreestanding -fno-stack-protector -nostdlib bare.c -o one && \
        cc -O2 -c bare.c && cc -nostdlib -static bare.o -o two";
    let results = assert_measured(&format!("{helper} && {builds} && cc -O2 main.c work.c -o app"));
    assert!(results.warnings().contains("was left alone: one, two."), "{}", results.warnings());
}

#[test]
fn a_builds_own_lto_stays_and_its_own_protections_are_named() {
    let sandbox = Sandbox::with_program();
    let build =
        "cc -O2 -flto -fno-omit-frame-pointer -D_FORTIFY_SOURCE=2 main.c work.c -Wl,-z,now -o app";
    sandbox.describe("profiles = ['lto', 'no-lto']", build, &[SUM]);
    let results = sandbox.measure("");
    results.assert_all("lto", "verdict", "same-code");
    assert!(results.row("no-lto", "sum")["overhead_pct"].is_f64());
    let named = "turns off the build's own -D_FORTIFY_SOURCE=2, -fno-omit-frame-pointer, -z now. To measure on top";
    assert!(results.warnings().contains(named), "{}", results.warnings());
    let on_top = sandbox.measure("--baseline default --profiles default+frame-pointer");
    assert!(!on_top.warnings().contains("turns off"));
}

#[test]
fn links_are_copied_as_they_are() {
    let sandbox = Sandbox::with_program();
    sandbox.sh("cd source && echo '#error old' > old.h && touch new.h && ln -s old.h cur.h && ln -s \"$PWD/cur.h\" conf.h").ok();
    measure(&sandbox, "ln -sf new.h cur.h && cc -O2 -include conf.h main.c work.c -o app", "")
        .assert_all(HARDENED, "status", "ok");
    assert_eq!(sandbox.read("source/cur.h"), "#error old\n");
}

#[test]
fn a_source_may_have_a_name_like_the_caches_but_may_not_be_empty() {
    let sandbox = Sandbox::with_program();
    sandbox.sh("cp -r source cache-lua && mkdir empty").ok();
    measure(&sandbox, "make", "--source cache-lua").assert_all(HARDENED, "status", "ok");
    sandbox.run("run spec.toml --source empty").fails(2, "holds no file to copy");
}

/// Runs a line of shell and then the sweep. Gives the program's figure, and how many builds there have been.
fn measure_after(sandbox: &Sandbox, change: &str) -> (Option<f64>, usize) {
    sandbox.sh(change).ok();
    (
        sandbox.measure("").row("none", "cost")["value"].as_f64(),
        sandbox.read("system/builds").lines().count(),
    )
}

#[test]
fn a_build_is_made_again_when_a_header_or_library_outside_it_changes() {
    let sandbox = Sandbox::with_program();
    let system = sandbox.path("system").display().to_string();
    sandbox
        .sh("mkdir -p system/include system/lib && echo '#define COST 5' > system/include/cost.h")
        .ok();
    let header = format!("#include \"{system}/include/cost.h\"\n");
    sandbox.write("source/work.h", header + &sandbox.read("source/work.h"));
    let build = format!("echo >> {system}/builds; cc -O2 main.c work.c -L{system}/lib -lm -o app");
    sandbox.describe(
        "profiles = 'none'\ncontrol = false",
        &build,
        &[("cost", crate::program::COST)],
    );
    assert_eq!(
        [measure_after(&sandbox, "true"), measure_after(&sandbox, "true")],
        [(Some(5.0), 1); 2]
    );
    assert_eq!(
        measure_after(&sandbox, "echo '#define COST 70' > system/include/cost.h"),
        (Some(70.0), 2)
    );
    assert_eq!(
        measure_after(&sandbox, "echo '/* Empty. */' > system/lib/libm.so"),
        (Some(70.0), 3)
    );
}

#[test]
fn a_protection_that_the_baseline_keeps_is_never_called_free() {
    let sandbox = Sandbox::with_program();
    sandbox.write("source/own.specs", "*cc1_options:\n+ -ftrivial-auto-var-init=zero\n");
    sandbox.write("outside.h", "#pragma GCC optimize(\"no-omit-frame-pointer\")\n");
    let own = format!(
        "#define _FORTIFY_SOURCE 2\n#include \"{}\"\n#include <string.h>\n\
        __attribute__((optimize(\"stack-clash-protection\"))) int copy(const char *text) {{\n\
        char large[9000]; return *(volatile char *)strcpy(large, text) + strlen(large); }}\n",
        sandbox.path("outside.h").display()
    );
    sandbox.write("source/own.c", own);
    sandbox.write("source/fence.c", "void fence(void) { __sync_synchronize(); }");
    sandbox.describe(
        "profiles = ['zero-init', 'fortify2', 'clash', 'frame-pointer', 'ssp-all', 'higher']\n\
        control = false\n[profile.higher]\nextends = 'fortify3'\nbaseline = 'fortify2'",
        "cc -O2 -specs=own.specs -c work.c && cc -O2 fence.c main.c own.c work.o -o app",
        &[SUM],
    );
    let ran = sandbox.run("run spec.toml --max-overhead 1000 --format json");
    ran.fails(1, "Gate not judged");
    let results = Results(serde_json::from_str(&ran.out).unwrap());
    for (profile, words) in [
        ("zero-init", "have zero-init, as the build's own flags for work.c turn it on"),
        ("fortify2", "have fortify, as the machine code of"),
        ("higher", "have fortify, as own.c asks for it"),
        ("clash", "have clash, as the machine code of `copy` has it"),
        ("frame-pointer", "have frame-pointer, as outside.h asks for it"),
    ] {
        results.assert_failed(profile, "sum", "unsupported", words);
    }
    results.assert_all("ssp-all", "status", "ok");
}

#[test]
fn a_source_asks_for_what_the_preprocessor_leaves_of_it() {
    let sandbox = Sandbox::with_program();
    let outer = r#"#undef _FORTIFY_SOURCE
        #include "inner.c"
        #if 0
        #pragma GCC optimize("no-omit-frame-pointer")
        #endif
        #define WIPE(how) __attribute__((zero_call_used_regs(how)))
        WIPE("used-gpr") int wiped(int x) { return x + 1; }
        __attribute__((no_stack_protector)) int bare(int x) { return x + 2; }
        int main(void) { return 0; }"#;
    sandbox.write("source/outer.c", outer);
    sandbox.write("source/inner.c", "#pragma GCC optimize(\"trivial-auto-var-init=zero\")\n");
    sandbox.write("source/unused.c", "#pragma GCC optimize(\"stack-protector-all\")\nint x;");
    sandbox.describe(
        "profiles = ['zero-init', 'zero-regs', 'fortify2', 'frame-pointer', 'ssp-all']\ncontrol = false",
        "cc -c unused.c && cc -O2 -MD outer.c -o app",
        &[("sum", "command = './app'")],
    );
    let results = sandbox.measure("");
    for (profile, words) in [
        ("zero-init", "have zero-init, as inner.c asks for it"),
        ("zero-regs", "have zero-regs, as outer.c asks for it"),
        ("fortify2", "changed nothing, and outer.c turns fortify off"),
    ] {
        results.assert_failed(profile, "sum", "unsupported", words);
    }
    results.assert_all("frame-pointer", "status", "ok");
    results.assert_all("ssp-all", "status", "ok");
    assert!(results.warnings().contains("outer.c turns protector off"), "{}", results.warnings());
}

#[test]
fn what_clang_passes_on_unread_is_turned_off_or_else_found() {
    if !has("clang-19") {
        return;
    }
    let sandbox = Sandbox::with_program();
    let own = "-Xclang -ftrivial-auto-var-init=zero -Xclang -stack-protector -Xclang 2";
    sandbox.describe(
        "profiles = ['zero-init', 'ssp-strong']\ncontrol = false",
        &format!("cc -O2 {own} main.c work.c -o app"),
        &[SUM],
    );
    let results = sandbox.measure("--compilers clang-19");
    assert!(results.row("zero-init", "sum")["overhead_pct"].is_f64());
    assert!(results.warnings().contains("the build's own -ftrivial-auto-var-init=zero"));
    results.assert_failed("ssp-strong", "sum", "unsupported", "its baseline have protector");
}
