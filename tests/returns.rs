//! The four return-address guards.

use crate::support::{Sandbox, fixture, has, text};

const GUARDS: [&str; 4] = ["ret-xor-fixed", "ret-xor", "ret-crypt", "ret-stack"];

fn with_flows(top: &str, build: &str, benchmarks: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_program();
    sandbox.sh(&format!("cp '{}' source", fixture("guards/flows.c").display())).ok();
    sandbox.describe(&format!("control = false\n{top}"), build, benchmarks);
    sandbox
}

#[test]
fn guarded_programs_survive_threads_signals_forks_jumps_and_callbacks() {
    let benchmark = "command = 'test \"$(./app)\" = \"4 5 1 3.75 6 15 1\"'";
    let sandbox = with_flows(
        &format!("profiles = {GUARDS:?}"),
        "cc -O2 -fexceptions flows.c -o app -pthread",
        &[("flows", benchmark)],
    );
    let compilers = if has("clang-19") { "gcc,clang-19" } else { "gcc" };
    let results = sandbox.measure(&format!("--compilers {compilers}"));
    for guard in GUARDS {
        results.assert_all(guard, "status", "ok");
    }
    let mixed = sandbox.measure("--opt O0 --profiles ret-stack+pie+ssp-all+cet");
    mixed.assert_all("ret-stack+pie+ssp-all+cet", "status", "ok");
}

#[test]
fn a_changed_return_address_is_never_followed_and_the_table_reports_each() {
    for guard in GUARDS {
        let sandbox = with_flows("", "", &[]);
        let keeps = format!(
            "command = './app show; cp app {}'\ncheck_output = false",
            sandbox.path("kept").display()
        );
        sandbox.describe(
            &format!("control = false\nbaseline = '{guard}'\nprofiles = '{guard}'"),
            "cc -O2 flows.c -o app -pthread",
            &[("keep", &keeps)],
        );
        sandbox.measure("");
        let diverted = sandbox.sh("./kept -1");
        assert!(diverted.code != Some(0) && !diverted.out.contains("diverted"), "{guard}");
        let [first, second] =
            [(); 2].map(|()| sandbox.sh("coalmine exec --profile aslr-off -- ./kept show").ok());
        assert_eq!(first == second, guard == "ret-xor-fixed", "{guard}: {first} and {second}");
        if guard == "ret-stack" {
            for bit in -1..64 {
                let said = sandbox.sh(&format!("./kept {bit}")).err;
                assert!(said.contains("return address changed"), "bit {bit}");
            }
        }
    }
    let sandbox = with_flows("", "", &[]);
    assert_eq!(
        sandbox.sh("gcc -O2 source/flows.c -o plain -pthread && ./plain -1").ok(),
        "diverted\n"
    );
}

#[test]
fn lua_gives_the_same_output_under_each_guard() {
    let results = Sandbox::new().measure_lua(&GUARDS.join(","));
    for guard in GUARDS {
        results.assert_all(guard, "status", "ok");
    }
}

#[test]
fn the_recursion_preset_runs_each_guard_ten_thousand_deep() {
    let results = Sandbox::new().sweep("returns --compilers gcc");
    for guard in GUARDS {
        let deepest = *results.of(guard).last().unwrap();
        assert!(
            deepest["params"]["depth"] == 10_000 && deepest["overhead_pct"].is_f64(),
            "{deepest:#}"
        );
    }
}

#[test]
fn a_hook_leaves_the_frame_as_it_was_read() {
    let results = Sandbox::new()
        .sweep("--generator leaf --param n=4,2000 --compilers gcc --profiles ret-xor");
    for (row, baseline) in results.of("ret-xor").iter().zip(results.of("none")) {
        assert_eq!(row["frame_bytes"], baseline["frame_bytes"]);
    }
}

#[test]
fn exceptions_and_compilers_without_the_hooks_are_unsupported() {
    let sandbox = Sandbox::with_program();
    sandbox.write("source/throws.cc", "int main() { try { throw 1; } catch (int) {} }");
    sandbox.describe(
        "profiles = 'ret-xor'",
        "c++ -O2 throws.cc -o app",
        &[("throws", "command = './app'")],
    );
    if has("g++") {
        sandbox.measure_in_vain("").assert_failed(
            "ret-xor",
            "throws",
            "unsupported",
            "C++ exceptions",
        );
    }
    sandbox.write("old-gcc", "#!/bin/sh\ncase \"$*\" in *thunk-extern*) echo unknown argument >&2; exit 1;; esac\nexec gcc \"$@\"");
    sandbox.sh("chmod +x old-gcc").ok();
    let plan = sandbox.run("plan --generator leaf --compilers ./old-gcc --profiles ret-xor,ret-xor+m32,fedora+ret-stack --format json").json();
    let reasons: Vec<&str> = plan["builds"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|build| text(&build["profile"]).contains("ret-"))
        .map(|build| text(&build["unsupported"]))
        .collect();
    assert!(
        ["unknown argument", "x86-64", "exception"]
            .iter()
            .zip(&reasons)
            .all(|(words, reason)| reason.contains(words)),
        "{reasons:?}"
    );
}
