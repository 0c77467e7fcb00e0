//! What is decided from a program's results: the gate, a split, and who pays.

use crate::daemon::Daemon;
use crate::program::COST;
use crate::support::{Ran, Sandbox, text};
use serde_json::{Value, json};

#[test]
fn the_gate_passes_only_when_every_overhead_is_known_to_be_below_the_limit() {
    let sandbox = Sandbox::with_program();
    let top = "profiles = ['costly', 'clash']\n[profile.costly]\ncflags = '-DCOST=103'\n[profile.broken]\ncflags = '-DCOST=@'";
    sandbox.describe(top, "make", &[("cost", COST)]);
    let id = sandbox.measure("--max-overhead 4%").id().to_owned();
    sandbox
        .run(&format!("show {id} --max-overhead 2"))
        .fails(3, "gcc costly at benchmark=cost: +3.00%");
    sandbox.run(&format!("show {id} --max-overhead 3")).fails(4, "cannot tell");
    sandbox.run("run spec.toml --profiles costly,broken --max-overhead 4").fails(1, "not measured");
    sandbox.run("run spec.toml --profiles costly,broken --max-overhead 2").fails(3, "Gate failed");
    sandbox.run("run spec.toml --max-overhead much").fails(2, "percentage");

    // One comparison is known to within 0.08 points, and four at once only to within 0.14.
    sandbox.run(&format!("show {id} --max-overhead 3.1")).ok();
    sandbox.describe(top, "make", &["a", "b", "c", "d"].map(|name| (name, COST)));
    sandbox.run("run spec.toml --max-overhead 3.1").fails(4, "allow for 4 comparisons");
    sandbox.run("run --generator leaf --profiles ssp-strong --compilers gcc --effort quick --max-overhead 100000").ok();
}

fn gate(sandbox: &Sandbox, id: &str, limit: &str) -> Value {
    let ran = show(sandbox, id, &format!("--max-overhead {limit} --format json"));
    serde_json::from_str::<Value>(&ran.out).unwrap()["gate"].take()
}

fn show(sandbox: &Sandbox, id: &str, flags: &str) -> Ran {
    sandbox.run(&format!("show {id} {flags}"))
}

#[test]
fn a_gate_may_be_on_the_mean_or_on_one_benchmark_and_its_verdict_is_in_the_output() {
    let sandbox = Sandbox::with_program();
    let steady = COST.replace("./app cost", "./app quiet; echo cost 500");
    let top = "profiles = 'costly'\n[profile.costly]\ncflags = '-DCOST=121'";
    sandbox.describe(top, "make", &[("cost", COST), ("steady", &steady)]);
    let id = sandbox.measure("").id().to_owned();
    show(&sandbox, &id, "--max-mean-overhead 11").fails(0, "1 figure below 11%");
    show(&sandbox, &id, "--max-mean-overhead 9").fails(3, "the mean of gcc costly: +10.0%");
    show(&sandbox, &id, "--max-overhead steady=1").fails(0, "1 variant below 1%");
    show(&sandbox, &id, "--max-overhead 1 --max-overhead cost=22")
        .fails(0, "2 variants below their limits");
    show(&sandbox, &id, "--max-overhead 30 --max-overhead cost=20").fails(3, "benchmark=cost");
    show(&sandbox, &id, "--max-overhead cots=20").fails(2, "did you mean `cost`?");

    assert!(show(&sandbox, &id, "--max-overhead 2 --format markdown").out.contains("Gate failed"));
    assert_eq!(gate(&sandbox, &id, "2")["verdict"], "failed");
    let unclear = gate(&sandbox, &id, "21.08");
    assert!(
        unclear["verdict"] == "cannot-tell"
            && text(&unclear["text"]).contains("--seconds")
            && unclear["seconds_needed"].as_f64() > Some(0.0),
        "{unclear}"
    );
    assert!(text(&gate(&sandbox, &id, "21")["text"]).contains("no measuring will tell"));

    let piped = sandbox
        .sh(&format!("(sleep 0.2; coalmine show {id} --max-overhead 2; echo exit $? >&2) | true"));
    assert!(piped.err.ends_with("exit 3\n"), "{piped:?}");
    sandbox
        .run("run spec.toml --profiles clash --max-overhead 2")
        .fails(0, "with nothing timed: for 2 variants, the flags left");
}

#[test]
fn a_programs_control_that_is_called_different_is_warned_of_and_compare_shows_a_slower_baseline() {
    let sandbox = Sandbox::with_program();
    let top = "profiles = 'costly'\n[profile.costly]\ncflags = '-DCOST=300'";
    sandbox.describe(top, "make", &[("cost", COST)]);
    let a = sandbox.measure("");
    assert!(!a.warnings().contains("failing-control"));
    // With one job, only the control runs in a twin of its baseline's copy.
    let uneven = COST.replace(
        "./app cost",
        "test -e ../twin.json && ./app quiet && echo cost 197 || ./app cost",
    );
    sandbox.write(
        "source/work.h",
        sandbox.read("source/work.h") + "#ifndef COST\n#define COST 200\n#endif\n",
    );
    sandbox.describe(top, "make", &[("cost", &format!("{uneven}\ntiming = 'lockstep'"))]);
    let b = sandbox.measure("--jobs 1");
    b.assert_all("control", "verdict", "faster");
    assert!(b.warnings().contains("failing-control"));

    let compared = sandbox.run(&format!("compare {} {} --format markdown", a.id(), b.id())).ok();
    // The control counts as baseline too, so its fault raises the cost a little.
    assert!(
        compared.contains("| 100 ms | 200 ms | 300 ms | 302 ms |")
            && compared.contains("baselines themselves differ"),
        "{compared}"
    );
}

#[test]
fn a_split_names_the_flag_of_a_member_that_costs_and_gives_only_what_to_add() {
    let sandbox = Sandbox::with_program();
    let aliased = "#define COST (100 + 50 * !aliased())\n__attribute__((noinline)) static int clobber(int *a, float *b) { *a = 1; *b = 0; return *a; }\n\
        static inline int aliased(void) { int a, *volatile place = &a; return clobber(place, (float *)place); }\n";
    sandbox.write("source/work.h", sandbox.read("source/work.h") + aliased);
    let top =
        "control = false\n[profile.mine]\nextends = 'relro+pie'\nsettings = { keep-checks = 'on' }";
    sandbox.describe(top, "make", &[("cost", COST)]);
    let said = sandbox.run("split spec.toml --profile mine --budget 5 --format markdown").ok();
    assert!(said.contains("-fno-strict-aliasing is the most expensive: +50.0%"), "{said}");
    assert!(said.contains("CFLAGS += -fPIE\n    LDFLAGS += -pie -Wl,-z,relro,-z,now\n"), "{said}");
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
        members.into_iter().collect::<Vec<_>>(),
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
fn a_split_takes_back_a_member_that_was_not_at_fault_and_counts_the_compilers_defaults() {
    let sandbox = with_bundle();
    sandbox.write(
        "spec.toml",
        sandbox
            .read("spec.toml")
            .replace("'clash'", "'default'")
            .replace("-DA=30 -DB=5 -D C=4", "-DB=3 -DC=3 -DA=2"),
    );
    let split = sandbox.run("split spec.toml --profile mine --budget 1% --format json").json();
    assert_eq!(split["panels"][0]["choice"]["members"], json!(["default", "-DB=3", "-DA=2"]));
}

#[test]
fn a_split_of_a_stored_sweep_keeps_its_source_and_recommends_no_set_that_is_over_the_budget() {
    let sandbox = with_bundle();
    // No member costs alone, and none saves anything when it is left out.
    let any_two = sandbox
        .read("source/work.h")
        .replace("A + B + C + (B && C) * 100", "(!!A + !!B + !!C > 1) * 140");
    sandbox.write("source/work.h", &any_two);
    let id = sandbox.measure("--profiles clash").id().to_owned();
    sandbox.write("source/work.h", any_two.replace("* 140", "* 2"));

    let split = sandbox.run(&format!("split {id} --profile mine --budget 1% --format json")).json();
    let choice = &split["panels"][0]["choice"];
    assert_eq!(pct(&choice["measured"]), "14.0");
    assert_eq!(choice["tried"].as_array().map(Vec::len), Some(4));
    assert_eq!([&choice["members"], &choice["cflags"]], [&json!([]), &Value::Null]);
    let shown = sandbox.run(&format!("show {} --format markdown", text(&split["id"]))).ok();
    assert!(!shown.contains("| yes |") && !shown.contains("CFLAGS"), "{shown}");
    assert!(shown.contains(&format!("has changed since sweep {id}: work.h.")), "{shown}");
}

#[test]
fn the_daemon_runs_a_program_gates_it_and_shows_its_names_as_text() {
    let sandbox = Sandbox::with_program();
    sandbox.describe(
        "profiles = 'costly'\n[profile.costly]\ncflags = '-DCOST=103 -DANSWER=1'",
        "make",
        &[("<b>cost", COST)],
    );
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
        .post("/jobs", &json!({"kind": "split", "spec": spec, "profile": "costly"}).to_string())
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
