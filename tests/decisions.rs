//! What is decided from a program's results: the gate, a split, and who pays.

use crate::daemon::Daemon;
use crate::program::COST;
use crate::support::{Sandbox, compilers, text};
use serde_json::{Value, json};

#[test]
fn the_gate_passes_only_when_every_overhead_is_known_to_be_below_the_limit() {
    let sandbox = Sandbox::with_program();
    let top = "profiles = ['dear', 'clash']\n[profile.dear]\ncflags = '-DCOST=103'\n[profile.broken]\ncflags = '-DCOST=@'";
    sandbox.describe(top, "make", &[("cost", COST)]);
    let id = sandbox.measure("--max-overhead 4%").id().to_owned();
    sandbox
        .run(&format!("show {id} --max-overhead 2"))
        .fails(3, "gcc dear at benchmark=cost: +3.00%");
    sandbox.run(&format!("show {id} --max-overhead 3")).fails(4, "cannot tell");
    sandbox.run("run spec.toml --profiles dear,broken --max-overhead 4").fails(1, "not measured");
    sandbox.run("run spec.toml --profiles dear,broken --max-overhead 2").fails(3, "Gate failed");
    sandbox.run("run spec.toml --max-overhead much").fails(2, "percentage");

    // One comparison is known to within 0.08 points, and four at once only to within 0.14.
    sandbox.run(&format!("show {id} --max-overhead 3.1")).ok();
    sandbox.describe(top, "make", &["a", "b", "c", "d"].map(|name| (name, COST)));
    sandbox.run("run spec.toml --max-overhead 3.1").fails(4, "allow for 4 comparisons");
    sandbox.run("run --generator leaf --profiles ssp-strong --compilers gcc --effort quick --max-overhead 100000").ok();
}

/// Each of three macros adds its value to the cost, and the last two together add 100 more.
fn with_bundle() -> Sandbox {
    let sandbox = Sandbox::with_program();
    let costs = "#ifndef A\n#define A 0\n#endif\n#ifndef B\n#define B 0\n#endif\n#ifndef C\n#define C 0\n#endif\n#define COST (1000 + A + B + C + (B && C) * 100)\n";
    sandbox.write("source/work.h", sandbox.read("source/work.h") + costs);
    sandbox.describe(
        "control = false\n[profile.mine]\nextends = 'clash'\ncflags = '-DA=30 -DB=5 -D C=4'",
        "make",
        &[("cost", COST)],
    );
    sandbox
}

fn pct(cost: &Value) -> String {
    cost["pct"]["value"]
        .as_f64()
        .map_or(format!("same: {}", cost["is_same_code"]), |pct| format!("{pct:.1}"))
}

#[test]
fn a_split_measures_each_member_alone_and_left_out_and_then_the_set_that_fits() {
    let sandbox = with_bundle();
    sandbox.run("split spec.toml --profile clash").fails(2, "1 member");
    sandbox
        .run("split spec.toml --profile mine --priority clahs")
        .fails(2, "did you mean `clash`?");
    let split = sandbox
        .run("split spec.toml --profile mine --budget 1% --priority '-D C=4' --format json")
        .json();
    let panel = &split["panels"][0];
    let members = panel["members"].as_array().unwrap().iter().map(|member| {
        format!("{} {} {}", text(&member["name"]), pct(&member["alone"]), pct(&member["left_out"]))
    });
    assert_eq!(
        Vec::from_iter(members),
        ["-D C=4 0.4 -9.1", "clash same: true same: true", "-DA=30 3.0 -2.6", "-DB=5 0.5 -9.2"]
    );
    assert_eq!(pct(&panel["whole"]), "13.9");
    // B seemed to fit, until the set was measured.
    assert_eq!(panel["choice"]["members"], json!(["-D C=4", "clash"]));
    assert_eq!(
        (pct(&panel["choice"]["measured"]), &panel["choice"]["fits"]),
        ("0.4".to_owned(), &json!(true))
    );
    sandbox.run(&format!("report {} -o split.html", text(&split["id"]))).ok();
    assert!(
        sandbox.read("split.html").contains("<svg")
            && sandbox.read("split.html").contains("For 1%, take -D C=4, clash")
    );
}

#[test]
fn the_functions_that_pay_are_named_with_their_exact_calls() {
    let sandbox = Sandbox::with_program();
    let build =
        "cc -O2 -shared -fPIC work.c -o libw.so && cc -O2 main.c -L. -lw -Wl,-rpath,$PWD -s -o app";
    sandbox.describe(
        "profiles = ['ssp-strong', 'ssp-all+cet']\ncontrol = false",
        build,
        &[("sum", "command = './app; ./app'")],
    );
    let id = sandbox.measure(&format!("--compilers {}", compilers())).id().to_owned();
    for compiler in compilers().split(',') {
        let calls = |profile: &str| {
            let found = sandbox
                .run(&format!(
                    "explain {id} --profile {profile} --compiler {compiler} --format json"
                ))
                .json();
            let functions = found["functions"].as_array().unwrap();
            let total: f64 = functions
                .iter()
                .map(|one| {
                    one["calls"].as_f64().unwrap() * one["ns_per_call"]["value"].as_f64().unwrap()
                })
                .sum();
            assert!(
                (total - found["predicted_ns"]["value"].as_f64().unwrap()).abs() < 1e-6
                    && found["measured_pct"].is_object()
            );
            std::collections::BTreeSet::from_iter(
                functions.iter().map(|one| format!("{} {}", text(&one["name"]), one["calls"])),
            )
        };
        assert_eq!(calls("ssp-strong"), ["guarded 2000".to_owned()].into());
        assert_eq!(
            calls("ssp-all+cet"),
            ["guarded 2000", "plain 600", "main 2"].map(String::from).into()
        );
    }
}

#[test]
fn the_daemon_runs_programs_only_when_it_may_run_code_and_shows_them_as_text() {
    let sandbox = Sandbox::with_program();
    sandbox.describe(
        "profiles = 'dear'\n[profile.dear]\ncflags = '-DCOST=103 -DANSWER=1'",
        "make",
        &[("<b>cost", COST)],
    );
    let strict = Daemon::start(&sandbox, "");
    strict.post("/sweeps", r#"{"program": {"source": ".", "build": "true", "benchmark": {"name": "a", "command": "true"}}}"#).is_problem(403, "program");
    drop(strict);

    let daemon = Daemon::start(&sandbox, "--allow-code");
    let submit = format!(
        "COALMINE_TOKEN={} coalmine submit spec.toml --server http://{} --max-overhead 2",
        daemon.token, daemon.address
    );
    let ran = sandbox.sh(&submit);
    ran.fails(3, "Gate failed");
    assert!(ran.out.contains("geometric mean"), "{}", ran.out);
    let id = text(&sandbox.jobs()[0]["id"]).to_owned();
    let spec = &daemon.results(&id, "").0["sweep"]["spec"];
    let split = daemon
        .post("/jobs", &json!({"kind": "split", "spec": spec, "profile": "dear"}).to_string())
        .json(201);
    assert_eq!(pct(&daemon.ended(text(&split["id"]))["result"]["panels"][0]["whole"]), "3.0");
    for path in [
        format!("/sweeps/{id}"),
        format!("/sweeps/{id}/variants/2"),
        format!("/api/v1/sweeps/{id}/chart.svg"),
        format!("/api/v1/jobs/{id}/report.html"),
    ] {
        let page = daemon.page(&path);
        assert!(
            page.status == 200 && page.body.contains("+3.00%") && !page.body.contains("<b>cost"),
            "{path}: {}",
            page.body
        );
    }
    assert!(daemon.page(&format!("/sweeps/new?from={id}")).body.contains("3 variants"));
    assert!(daemon.page(&format!("/jobs/{}", text(&split["id"]))).body.contains("added alone"));
}
