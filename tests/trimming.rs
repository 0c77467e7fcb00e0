//! What a trim gives up, and functions that share their code or their addresses.
//!
//! The costs are figures that each program derives from its own code, so no machine's speed changes them.

use crate::program::COST;
use crate::support::{Sandbox, fixture, has, text};
use serde_json::{Value, json};

fn with_source(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("cp -r '{}/{name}' source", fixture("trimming").display())).ok();
    sandbox
}

/// Some fields of each item of a list.
fn fields(list: &Value, names: &[&str]) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| names.iter().map(|name| item[name].clone()).collect::<Value>()).collect()
}

fn stops(bought: &Value, bug: &str) -> Vec<bool> {
    let cells = bought["cells"].as_array().unwrap().iter().filter(|cell| cell["bug"] == bug);
    cells.map(|cell| cell["stopped"] == true).collect::<Vec<_>>()
}

#[test]
fn a_trim_gives_up_only_what_costs_and_says_all_that_it_measured() {
    let sandbox = with_source("buffers");
    let top = "profiles = 'ssp-strong+clash+zero-init'\ncontrol = false";
    sandbox.describe(top, "cc -O2 main.c macro.c -o app", &[("cost", COST)]);
    let id = sandbox.measure("").id().to_owned();
    sandbox.sh("cp -r source patched && sed -i s/checksum/digest/ source/main.c").ok();

    let found = sandbox
        .run(&format!("trim {id} --budget 2% --seconds 1 --patch trim.patch --format json"))
        .json();
    assert_eq!(found["exempt"], json!({"zero-init": ["block in checksum", "by_macro"]}));
    assert_eq!(
        fields(&found["exempted"], &["name", "protections"]),
        json!([["by_macro", ["zero-init"]], ["checksum", ["zero-init"]]])
    );
    let flag = "macro.c with -ftrivial-auto-var-init=uninitialized";
    assert!(found["fits"] == true && text(&found["headline"]).contains(flag), "{found:#}");
    assert!(sandbox.read("trim.patch").contains(flag));
    sandbox.sh("cd patched && git init -q && git apply ../trim.patch").ok();
    let patched = sandbox.read("patched/main.c");
    assert!(patched.contains("char key[48];") && patched.contains("[16384] __attribute__"));
    assert!(sandbox.read("patched/macro.c").ends_with("after all other flags. */\n"));

    let why = sandbox.run(&format!("why {id} checksum --profile none --format json")).json();
    for result in [&found, &why] {
        assert!(text(&result["warnings"][0]["text"]).contains(&format!("sweep {id}: main.c.")));
    }

    let bought =
        sandbox.run(&format!("detect --cost {} --format json", text(&found["final_sweep"]))).json();
    // The baseline, the whole profile and the trimmed one.
    assert_eq!(stops(&bought, "uninitialised-read"), [false, true, false], "{bought:#}");
    assert_eq!(stops(&bought, "char-array-by-many"), [false, true, true]);
}

#[test]
fn a_trim_counts_every_binary_and_goes_on_without_an_exemption_that_does_not_work() {
    if !has("g++") {
        return;
    }
    let sandbox = with_source("header");
    let build = "c++ -O2 app.cc -o app && c++ -O2 tool.cc -o tool";
    sandbox.describe("profiles = 'ssp-all'\ncontrol = false", build, &[("cost", COST)]);
    let id = sandbox.measure("").id().to_owned();
    let found = sandbox.run(&format!("trim {id} --budget 1% --seconds 1 --format json")).json();
    assert_eq!(found["unusable"], json!({"ssp": ["fragile(int)", "insists(int)"]}), "{found:#}");
    // The tool's own `step` keeps its canary.
    assert_eq!(
        fields(&found["exempted"], &["name", "binaries"]),
        json!([
            ["step(int)", ["app"]],
            ["visit<Number>(int)", ["app"]],
            ["visit<Label>(int)", ["tool"]]
        ])
    );
    let exposed = "holds an array or passes on a local's address: visit<Label>(int).";
    assert!(found["fits"] == true && text(&found["headline"]).ends_with(exposed), "{found:#}");
}

fn zeroing<'a>(why: &'a Value, name: &str) -> &'a str {
    let reasons = why["reasons"].as_array().unwrap();
    text(&reasons.iter().find(|one| one["name"] == name).expect(name)["zeroing"]["text"])
}

#[test]
fn functions_that_share_an_address_are_told_apart() {
    if !has("ld.lld") {
        return;
    }
    let sandbox = with_source("twins");
    let build = "cc -O2 -fPIC -shared plugin.c -DNAME=small -DSIZE=8 -DROUNDS=3000000 -o small.so
        cc -O2 -fPIC -shared plugin.c -DNAME=large -DSIZE=16384 -DROUNDS=200000 -o large.so
        cc -O2 -ffunction-sections main.c -fuse-ld=lld -Wl,--icf=all -ldl -o app";
    let benchmarks = [
        ("plugins", "command = './app p'"),
        ("linker", "command = './app l'"),
        ("compiler", "command = './app c'"),
    ];
    sandbox.describe("profiles = 'zero-init'\ncontrol = false", build, &benchmarks);
    let id = sandbox.measure("").id().to_owned();
    for (benchmark, payer) in
        [("plugins", "large"), ("linker", "busy"), ("compiler", "spare or working")]
    {
        let explain = format!("explain {id} --at benchmark={benchmark} --seconds 1 --format json");
        let found = sandbox.run(&explain).json();
        let first = &found["functions"][0];
        let whole = found["measured_pct"]["value"].as_f64().unwrap();
        assert!(
            first["name"] == payer && first["overhead_pct"].as_f64() > Some(0.7 * whole),
            "{found:#}"
        );
        assert!(benchmark == "plugins" || first["calls"] == 200_000, "{found:#}");
    }

    let why = sandbox.run(&format!("why {id} main.c --profile zero-init --format json")).json();
    for name in ["unused", "busy", "spare", "working"] {
        assert!(zeroing(&why, name).starts_with("Yes: the compiler clears `buffer`"), "{why:#}");
    }
    assert!(zeroing(&why, "skips").starts_with(
        "No: `skipped` (char[256], 256 B, main.c:14) stays uninitialised when a `switch` jumps"
    ));
}
