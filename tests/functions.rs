//! Which of a program's functions pay, why they are protected, and exempting them.
//!
//! A sampled cost here is many times the baseline's whole run, so no machine's speed changes what comes first.

use crate::daemon::Daemon;
use crate::program::COST;
use crate::support::{Sandbox, compilers, fixture, has, items, text};
use serde_json::{Value, json};

pub const BUILD: &str = "cc -O2 -c main.c parts.c frames.c && cc main.o parts.o frames.o -o app";

pub fn with_functions() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("cp -r '{}' source", fixture("functions").display())).ok();
    sandbox
}

fn explain(sandbox: &Sandbox, flags: &str) -> Value {
    let found = sandbox.run(&format!("explain {flags} --seconds 1 --format json")).json();
    let parts = items(&found["functions"]).iter().chain(items(&found["unplaced"]));
    let sum: f64 = parts.map(|part| part["overhead_pct"].as_f64().unwrap()).sum();
    assert!((sum - found["measured_pct"]["value"].as_f64().unwrap()).abs() < 1e-6, "{found:#}");
    found
}

#[test]
fn the_function_that_pays_comes_first_even_in_a_stripped_shared_library() {
    let sandbox = with_functions();
    let build = "cc -O2 -shared -fPIC -s parts.c frames.c -o libp.so && cc -O2 main.c -L. -lp -Wl,-rpath,$PWD -s -o app";
    sandbox.describe(
        "profiles = 'zero-init'\ncontrol = false",
        build,
        &[
            ("loop", "command = './app z; true'"),
            ("grows", "command = './app g'"),
            ("short", "command = './app'"),
        ],
    );
    let id = sandbox.measure("").id().to_owned();
    sandbox.run(&format!("explain {id}")).fails(2, "--at benchmark=loop or");

    let found = explain(&sandbox, &format!("{id} --at benchmark=loop"));
    let first = &found["functions"][0];
    let facts =
        ["name", "file", "line", "binary", "calls", "changes"].map(|field| first[field].clone());
    assert_eq!(
        json!(facts),
        json!(["clears_in_a_loop", "parts.c", 16, "libp.so", 1500, ["16,384 B zeroed"]])
    );
    // The time is memset's.
    assert!(
        first["overhead_pct"].as_f64()
            > Some(0.8 * found["measured_pct"]["value"].as_f64().unwrap()),
        "{found:#}"
    );
    assert!(
        found["warnings"].to_string().contains("without -s or strip")
            && !items(&found["curve"]).is_empty()
    );
    sandbox.run(&format!("report {} -o report.html", text(&found["id"]))).ok();
    assert!(sandbox.read("report.html").contains("memset <b>zeroing</b>"));

    let first = &explain(&sandbox, &format!("{id} --at benchmark=grows"))["functions"][0];
    assert_eq!(
        (&first["name"], &first["changes"]),
        (&json!("grows"), &json!(["zeroing at run time"]))
    );
    sandbox.run(&format!("explain {id} --at benchmark=short --seconds 1")).fails(1, "too short to sample, as a run spends under a millisecond in the program's own code; give it more work");
}

#[test]
fn a_function_that_only_one_side_inlines_is_not_called_a_cost() {
    let sandbox = with_functions();
    sandbox.describe(
        "profiles = 'apart'\ncontrol = false\n[profile.apart]\ncflags = '-DOUTLINE'",
        BUILD,
        &[("mix", "command = './app i'")],
    );
    let found = explain(&sandbox, sandbox.measure("").id());
    let [only] = items(&found["functions"]) else { panic!("{found:#}") };
    assert_eq!((&only["name"], &only["inlined_on_one_side"]), (&json!("caller"), &json!(["mix"])));
    assert!(
        only["baseline_pct"].as_f64() > Some(50.0)
            && !found["unplaced"].to_string().contains("one side"),
        "{found:#}"
    );
}

#[test]
fn cxx_functions_have_their_names_and_their_checks() {
    if !has("g++") {
        return;
    }
    let sandbox = with_functions();
    sandbox.describe(
        "profiles = 'glibcxx-assertions'\ncontrol = false",
        "c++ -O3 grid.cc -o app",
        &[("sum", "command = './app'")],
    );
    let id = sandbox.measure("").id().to_owned();
    let found = explain(&sandbox, &id);
    let sum = items(&found["functions"])
        .iter()
        .find(|one| one["name"] == "shapes::Grid::sum(int) const")
        .unwrap();
    assert_eq!((&sum["line"], &sum["changes"]), (&json!(11), &json!(["1 check"])));
    assert_eq!(
        sandbox.run(&format!("why {id} Grid::sum --format json")).json()["reasons"][0]["name"],
        sum["name"]
    );
    let twice = sandbox.run(&format!("why {id} twice --profile none --format json")).json();
    assert_eq!(
        items(&twice["reasons"]).iter().map(|one| text(&one["name"])).collect::<Vec<_>>(),
        ["twice<double>(double)", "twice<int>(int)"]
    );
}

/// What each function of a build has, as a letter for its canary, its probes and its zeroing.
fn protections(why: &Value, compiler: &str, profile: &str, names: &str) -> String {
    let mut all = Vec::new();
    for name in names.split(' ') {
        let mut reasons = items(&why["reasons"]).iter();
        let one = reasons
            .find(|one| {
                one["name"] == name && one["compiler"] == compiler && one["profile"] == profile
            })
            .unwrap();
        let letters = ["canary", "probes", "zeroing"]
            .map(|what| if one[what]["present"] == true { &what[..1] } else { "-" });
        all.push(letters.concat());
    }
    all.join(" ")
}

fn reason(sandbox: &Sandbox, id: &str, compiler: &str, name: &str, profile: &str) -> Value {
    sandbox
        .run(&format!("why {id} {name} --compiler {compiler} --profile {profile} --format json"))
        .json()["reasons"][0]
        .clone()
}

#[test]
fn why_names_the_variable_and_exemptions_show_in_the_machine_code() {
    let sandbox = with_functions();
    let top = "profiles = ['ssp', 'whole', 'less']\ncontrol = false
        [profile.whole]\nextends = 'ssp-strong+clash+zero-init+fortify2'
        [profile.less]\nextends = 'whole'
        exempt = { ssp = ['holds_array', 'frames.c', 'plain'], clash = 'big_frame', zero-init = ['step', 'parts.c:grows'], fortify = ['copies'] }";
    sandbox.describe(top, BUILD, &[("once", "command = './app'")]);
    let results = sandbox.measure(&format!("--compilers {}", compilers()));
    results.assert_all("less", "status", "ok");
    assert!(
        results.warnings().contains("`plain` has no canary")
            && results.warnings().contains("all of frames.c goes without fortify")
    );
    let id = results.id();
    let all = sandbox.run(&format!("why {id} '*' --format json")).json();
    assert!(
        text(&all["headline"])
            .ends_with("Nothing in the machine code contradicts the compiler's account."),
        "{all:#}"
    );
    let names =
        "hot holds_array holds_ints takes_address grows clears_in_a_loop big_frame other_big_frame";
    for compiler in compilers().split(',') {
        assert_eq!(protections(&all, compiler, "ssp", names), "--- c-- --- --- c-- c-- c-- c--");
        assert_eq!(protections(&all, compiler, "whole", names), "--- c-z c-z c-- cpz cpz cpz cpz");
        // Clang has no attribute for probes, so the whole file goes without.
        assert_eq!(
            protections(&all, compiler, "less", names),
            format!("--- --z c-z c-- cp- cp- --z -{}z", if compiler == "gcc" { 'p' } else { '-' })
        );

        let page = json!([{"name": "page", "type": "char[16384]", "bytes": 16384, "file": "parts.c", "line": 12, "inlined_from": "step"}]);
        let step = reason(&sandbox, id, compiler, "step", "whole");
        assert_eq!(step["inlined_into"], "clears_in_a_loop");
        for what in ["canary", "probes", "zeroing"] {
            assert_eq!(step[what]["variables"], page, "{step:#}");
        }
        assert_eq!(
            reason(&sandbox, id, compiler, "takes_address", "whole")["canary"]["text"]
                .as_str()
                .map(|text| text.replace("long int", "long"))
                .unwrap(),
            "Yes: the address of `local` (long, 8 B, parts.c:52) is taken."
        );
        assert_eq!(
            reason(&sandbox, id, compiler, "copies_some", "whole")["zeroing"]["variables"][0]["name"],
            "copy"
        );
        assert_eq!(
            reason(&sandbox, id, compiler, "passes_a_parameter", "whole")["canary"]["variables"][0]
                ["name"],
            "value"
        );
        assert!(
            text(&reason(&sandbox, id, compiler, "holds_ints", "ssp")["canary"]["text"])
                .contains("only arrays of 8 characters or more")
        );
    }
    sandbox
        .run(&format!("why {id} hold_ints --compiler gcc --profile ssp"))
        .fails(2, "did you mean `holds_ints`?");
}

#[test]
fn zeroing_is_found_in_volatile_locals_and_where_the_compiler_makes_no_remark() {
    let sandbox = with_functions();
    let top = "profiles = ['zero-init', 'less']\ncontrol = false
        [profile.less]\nextends = 'zero-init'
        exempt = { zero-init = ['volatile_array', 'constructed'] }";
    sandbox.describe(top, "c++ -O2 cleared.cc -o app", &[("once", "command = './app'")]);
    let results = sandbox.measure(&format!("--compilers {}", compilers()));
    results.assert_all("less", "status", "ok");
    let why = sandbox.run(&format!("why {} '*' --format json", results.id())).json();
    let names =
        "volatile_array volatile_struct volatile_scalar constructed half_cleared clears_its_own";
    for compiler in compilers().split(',') {
        assert_eq!(protections(&why, compiler, "zero-init", names), "--z --z --z --z --z ---");
        assert_eq!(protections(&why, compiler, "less", names), "--- --z --z --- --z ---");
    }
}

#[test]
fn a_profile_that_exempts_all_that_it_changes_is_the_baseline() {
    let sandbox = with_functions();
    let top = "profiles = ['files', 'calls']\ncontrol = false
        [profile.files]\nextends = 'ssp-all'\nexempt = { ssp = ['main.c', 'parts.c', './frames.c'] }
        [profile.calls]\nextends = 'retpoline'\nexempt = { retpoline = 'calls_back' }";
    sandbox.describe(top, BUILD, &[("once", "command = './app'")]);
    let results = sandbox.measure("");
    for profile in ["files", "calls"] {
        results.assert_all(profile, "verdict", "same-code");
    }
}

fn describe_exempting(sandbox: &Sandbox, exempt: &str) {
    sandbox.describe(
        &format!("profiles = 'less'\n[profile.less]\nextends = 'ssp-strong'\nexempt = {exempt}"),
        BUILD,
        &[("once", "command = './app'")],
    );
}

#[test]
fn a_name_that_cannot_be_exempted_is_refused_with_the_way_out() {
    let sandbox = with_functions();
    describe_exempting(&sandbox, "{ ssp = ['frame.c'] }");
    sandbox.run("run spec.toml").fails(
        2,
        "exempt.ssp: the program has no function or file `frame.c`; did you mean `frames.c`?",
    );
    describe_exempting(&sandbox, "{ sp = ['hot'] }");
    sandbox.run("run spec.toml").fails(2, "did you mean `ssp`?");
    describe_exempting(&sandbox, "{ ssp = ['step'] }");
    sandbox.measure_in_vain("").assert_failed(
        "less",
        "once",
        "unsupported",
        "belongs to clears_in_a_loop; exempt that",
    );

    sandbox.describe(
        "profiles = 'ssp-all'",
        &BUILD.replace("&&", "&& strip -g *.o &&"),
        &[("once", "command = './app'")],
    );
    let id = sandbox.measure("").id().to_owned();
    sandbox.run(&format!("why {id} hot")).fails(1, "have it strip only the linked program");
    sandbox.run(&format!("explain {id}")).fails(1, "have it strip only the linked program");
}

fn trim(sandbox: &Sandbox, id: &str, budget: &str) -> Value {
    sandbox.run(&format!("trim {id} --profile ssp-all --budget {budget} --seconds 1 --patch trim.patch --format json")).json()
}

fn pct(cost: &Value) -> String {
    format!("{:.1}", cost["pct"]["value"].as_f64().unwrap())
}

#[test]
fn a_trim_exempts_exposed_functions_last_and_its_patch_applies() {
    let sandbox = with_functions();
    // A patch must keep the bytes of a file as people save it.
    sandbox.sh(r"sed -i 's/$/\r/; s|^APART int caller|/* \xe9 */ &|' source/parts.c").ok();
    sandbox.describe("profiles = ['ssp-all', 'pie']\ncontrol = false", BUILD, &[("cost", COST)]);
    let id = sandbox.measure("").id().to_owned();
    sandbox.run(&format!("trim {id} --budget 1%")).fails(2, "--profile ssp-all or --profile pie");
    sandbox
        .run(&format!("trim {id} --profile ssp-all --budget -1"))
        .fails(2, "a percentage of 0 or more");
    assert!(
        trim(&sandbox, &id, "20%")["outcome"] == "unneeded" && !sandbox.path("trim.patch").exists()
    );

    let found = trim(&sandbox, &id, "8%");
    assert_eq!([pct(&found["before"]), pct(&found["after"])], ["13.0", "3.0"], "{found:#}");
    assert!(
        found["fits"] == true
            && items(&found["exempted"]).iter().all(|one| one["exposure"].is_null()),
        "{found:#}"
    );
    let kept = &found["kept"][0];
    assert_eq!(
        kept["before"].as_u64().unwrap() - kept["after"].as_u64().unwrap(),
        items(&found["exempted"]).len() as u64
    );
    sandbox.sh("cp -r source patched && cd patched && git init -q && git apply ../trim.patch").ok();
    assert_eq!(sandbox.sh("cd patched && gcc -O2 -fstack-protector-all main.c parts.c frames.c && ./a.out cost").ok(), "cost 1030\n");

    let daemon = Daemon::start(&sandbox, "--allow-code");
    let asked = daemon
        .post(
            "/jobs",
            &json!({"kind": "trim", "sweep": id, "profile": "ssp-all", "budget": 1, "seconds": 1})
                .to_string(),
        )
        .json(201);
    let job = text(&asked["id"]);
    let found = &daemon.ended(job)["result"];
    assert!(text(&found["headline"]).contains("One of the exempted holds an array"), "{found:#}");
    assert!(
        daemon
            .get(&format!("/jobs/{job}/patch"))
            .body
            .contains("+__attribute__((no_stack_protector)) APART int holds_array")
    );
    assert!(
        daemon
            .get(&format!("/jobs/{job}/report.md"))
            .body
            .contains("| holds\\_array | parts.c:39 | canary | holds an array: ")
    );
    assert!(daemon.page(&format!("/jobs/{job}")).body.contains("id=\"patch\""));
}

#[test]
fn a_cost_that_no_exemption_removes_is_said_to_need_the_flag_dropped() {
    let sandbox = with_functions();
    sandbox.sh("sed -i 's/1000 + /COSTLY + /; 1i #ifndef COSTLY\\n#define COSTLY 1000\\n#endif' source/main.c").ok();
    sandbox.describe("profiles = 'costly'\ncontrol = false\n[profile.costly]\nextends = 'ssp-all'\ncflags = '-DCOSTLY=1050'", BUILD, &[("cost", COST)]);
    let said = sandbox
        .run(&format!(
            "trim {} --budget 1 --seconds 1 --patch trim.patch",
            sandbox.measure("").id()
        ))
        .ok();
    assert!(
        said.replace('\n', " ").contains("nothing short of dropping a flag brings that within 1%")
            && !sandbox.path("trim.patch").exists(),
        "{said}"
    );
}

#[test]
fn a_frame_pointer_that_a_function_needs_is_no_protection_to_exempt() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir source").ok();
    sandbox.write(
        "source/main.c",
        r#"#include <stdio.h>
        #ifndef LENGTH
        #define LENGTH 8
        #define COST 100
        #endif
        __attribute__((noinline)) int sized(int n) { volatile char a[LENGTH]; return a[0] = n; }
        int main(int n, char **words) {
            for (int i = 0; i < 3000000; i++) sized(n);
            printf("cost %d\n", COST);
        }"#,
    );
    let profiles = "profiles = ['costly', 'spared']\ncontrol = false
        [profile.costly]\ncflags = '-DLENGTH=n -DCOST=120'
        [profile.spared]\nextends = 'frame-pointer'\ncflags = '-DLENGTH=n -DCOST=110'
        exempt = { frame-pointer = ['main.c'] }";
    sandbox.describe(profiles, "cc -O2 main.c -o app", &[("cost", COST)]);
    let results = sandbox.measure("");
    results.assert_all("spared", "status", "ok");
    let trim =
        format!("trim {} --profile costly --budget 1 --seconds 1 --format json", results.id());
    let found = sandbox.run(&trim).json();
    assert_eq!([&found["outcome"], &found["exempt"]], [&json!("nothing-fits"), &json!({})]);
}
