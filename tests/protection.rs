//! `detect`, `entropy` and `odds`, in the CLI, the API and the dashboard.

use crate::browser::Browser;
use crate::daemon::{Daemon, SMALL};
use crate::support::{Sandbox, compilers, has, text};
use serde_json::{Value, json};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

/// For each compiler, the fewest elements with which an array gets a canary.
fn thresholds(found: &Value, profile: &str, element: &str) -> Value {
    items(&found["thresholds"])
        .filter(|one| one["profile"] == profile && one["type"] == element)
        .map(|one| one["from_elements"].clone())
        .collect()
}

#[test]
fn each_protection_stops_its_bug_and_every_twin_runs_clean() {
    if !["clang", "gcc-multilib", "gcc's sanitizers", "clang's sanitizers"].into_iter().all(has) {
        return;
    }
    let found = Sandbox::new().run("detect --compilers gcc,clang --format json").json();
    for cell in items(&found["cells"]) {
        // There is no C++ library for the Windows ABI here, and the one for 32 bits is seldom installed.
        let is_excused = ["gs", "gs-off", "m32"].contains(&text(&cell["profile"]))
            && cell["detail"].to_string().contains("C++ does not build");
        assert!(
            cell["twin_clean"] == true && (cell["outcome"].is_string() || is_excused),
            "{cell}"
        );
    }
    for score in items(&found["profiles"]) {
        assert!(!score["unsupported"].to_string().contains("do not build"), "{score}");
    }
    let both = ["gcc", "clang"];
    for (bug, profile, compilers, outcome, by) in [
        ("char-array-by-many", "ssp", &both[..], "detected", Some("canary")),
        ("char-array-by-many", "gs", &["clang"], "detected", Some("canary")),
        ("char-array-by-many", "ssp-global", &both, "detected", Some("canary")),
        ("int-array-by-many", "ssp", &both, "missed", None),
        ("int-array-by-many", "ssp-strong", &both, "detected", Some("canary")),
        ("skipped-canary", "ssp-all", &both, "missed", None),
        ("skipped-canary", "ret-stack", &["gcc"], "detected", Some("return stack")),
        ("skipped-canary", "ret-xor", &["gcc"], "crashed", None),
        ("function-pointer", "ret-stack", &["gcc"], "missed", None),
        ("long-strcpy", "fortify2", &both, "detected", Some("fortify")),
        ("guard-page-jump", "none", &both, "missed", None),
        ("guard-page-jump", "clash", &both, "crashed", None),
        ("execute-stack", "none", &both, "crashed", None),
        ("write-got", "none", &both, "missed", None),
        ("write-got", "relro", &both, "crashed", None),
        ("write-after-free", "asan", &both, "detected", Some("asan")),
        ("uninitialised-read", "none", &both, "missed", None),
        ("uninitialised-read", "zero-init", &both, "neutralised", None),
        ("bad-shift", "ubsan", &both, "detected", Some("ubsan")),
    ] {
        for compiler in compilers {
            let cell = items(&found["cells"])
                .find(|cell| {
                    cell["bug"] == bug
                        && cell["profile"] == profile
                        && cell["compiler"] == *compiler
                })
                .unwrap();
            assert!(cell["outcome"] == outcome && by.is_none_or(|by| cell["by"] == by), "{cell}");
        }
    }
    assert_eq!(
        [
            thresholds(&found, "ssp", "char"),
            thresholds(&found, "ssp", "int"),
            thresholds(&found, "ssp-strong", "int")
        ],
        [json!([8, 8]), json!([null, null]), json!([1, 1])]
    );
}

fn with_gcc<'a>(list: &'a Value, profile: &str) -> &'a Value {
    items(list).find(|one| one["profile"] == profile && one["compiler"] == "gcc").unwrap()
}

#[test]
fn the_trade_off_takes_its_costs_from_a_sweep() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.sweep(&format!(
        "--generator leaf --param n=1..8 --profiles ssp,ssp-strong --compilers {}",
        compilers()
    ));
    let found = sandbox.run(&format!("detect --cost {} --format json", sweep.id())).json();
    let strong = with_gcc(&found["profiles"], "ssp-strong");
    let weak = with_gcc(&found["profiles"], "ssp");
    assert_eq!(
        strong["cost"]["overhead_pct"],
        with_gcc(&sweep.0["curves"], "ssp-strong")["mean_pct"]
    );
    assert_eq!((&strong["best"], &weak["cost"]["overhead_pct"]), (&json!(true), &Value::Null));
    sandbox.run(&format!("chart {} -o both.svg", text(&found["id"]))).ok();
    let chart = sandbox.read("both.svg");
    assert!(chart.contains("ssp-strong"));
    sandbox.run(&format!("report {} -o both.html", text(&found["id"]))).ok();
    assert!(sandbox.read("both.html").contains("get a canary"));
    sandbox
        .run(&format!("detect --cost {} --profiles ssp", sweep.id()))
        .fails(2, "leave those out");
    sandbox.run("detect --profiles ssp-strng").fails(2, "ssp-strong");
}

fn entropy(sandbox: &Sandbox, profile: &str) -> Value {
    sandbox.run(&format!("entropy --starts 200 --format json --profile {profile}")).json()
}

fn bits(found: &Value, region: &str) -> f64 {
    found["regions"][region]["bits"].as_f64().unwrap()
}

#[test]
fn entropy_follows_the_profile_and_odds_take_the_measured_bits() {
    let sandbox = Sandbox::new();
    let usual = entropy(&sandbox, "pie");
    let off = entropy(&sandbox, "aslr-off");
    let permuted = entropy(&sandbox, "permute");
    let renewed = entropy(&sandbox, "renew-canary");
    for region in ["stack", "heap", "mmap", "library", "executable", "vdso"] {
        assert!(bits(&usual, region) > 8.0, "{region}");
        assert_eq!(bits(&off, region), 0.0, "{region}");
    }
    assert!(bits(&permuted, "stack") > bits(&usual, "stack") + 4.0);
    assert_eq!(usual["fork"], json!({"shares_canary": true, "shares_layout": true}));
    assert_eq!(renewed["fork"], json!({"shares_canary": false, "shares_layout": true}));
    assert_eq!(usual["canary"]["bits"].as_f64().unwrap().round(), 56.0);
    let fixed = entropy(&sandbox, "ssp-global");
    assert_eq!((bits(&fixed, "executable"), &fixed["canary"]["bits"]), (0.0, &json!(0.0)));
    sandbox.run("entropy --starts 5").fails(2, "from 100");

    let odds = sandbox.run("odds --format json").json();
    assert_eq!(odds["canary_bits"], 56);
    sandbox.run("odds --rate -1").fails(2, "guesses a second");
    sandbox.run("odds --canary-bits 65").fails(2, "from 0 to 64");
}

#[test]
fn the_api_runs_audit_detect_and_entropy() {
    let sandbox = Sandbox::new();
    let audit = r#"{"kind": "audit", "files": ["/bin/sh"]}"#;
    let daemon = Daemon::start(&sandbox, "--allow-code");
    for (request, part) in [
        (audit, "/files/0/nx"),
        (r#"{"kind": "detect", "profiles": ["ssp"], "compilers": ["gcc"]}"#, "/cells/0/twin_clean"),
        (r#"{"kind": "entropy", "starts": 100}"#, "/fork/shares_canary"),
    ] {
        let id = text(&daemon.post("/jobs", request).json(201)["id"]).to_owned();
        assert_eq!(daemon.ended(&id)["result"].pointer(part), Some(&json!(true)), "{request}");
        assert!(daemon.page(&format!("/jobs/{id}")).body.contains("<svg"), "{request}");
        assert!(daemon.get(&format!("/jobs/{id}/chart.svg")).body.starts_with("<svg"));
    }
}

#[test]
fn the_dashboard_leads_from_a_cost_to_what_it_buys() {
    let sandbox = Sandbox::new();
    if !Browser::is_installed() {
        return;
    }
    let daemon = Daemon::start(&sandbox, "");
    let browser = Browser::start(&daemon, 1280);
    let id = daemon.submit(SMALL);
    daemon.ended(&id);
    browser.open(&format!("/sweeps/{id}"));
    browser.click("#buys");
    browser.until_text("main", "What became of each bug");
    browser.click("a[href='/protection']");
    browser.fill("[name=canary_bits]", "24");
    browser.fill("[name=address_bits]", "8");
    browser.click("#odds");
    browser.until_text("main", "43,691");
    assert_eq!(browser.console_errors(), json!([]));
}
