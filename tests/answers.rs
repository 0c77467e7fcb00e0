//! What results open with, and that they claim only what was checked.

use crate::daemon::Daemon;
use crate::program::COST;
use crate::support::{Sandbox, compilers, items, text};
use serde_json::Value;

fn answers(result: &Value) -> Vec<&str> {
    result["answers"].as_array().unwrap().iter().map(|answer| text(&answer["text"])).collect()
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_same_answers_stand_in_every_format_and_come_first() {
    let sandbox = Sandbox::new();
    let sweep = sandbox
        .sweep("--generator leaf --param n=16,32 --profiles ssp-strong,clash,lto --compilers gcc");
    let id = sweep.id();
    let all = answers(&sweep.0);
    assert!(all[0].starts_with("A canary (ssp-strong), with gcc -O2, "), "{all:#?}");
    assert!(all[1].contains("(clash), with gcc -O2, leaves the code unchanged"), "{all:#?}");
    assert_eq!(all[2], "lto, with gcc -O2, is unsupported.");
    sandbox.run(&format!("report {id} -o report.html")).ok();
    let daemon = Daemon::start(&sandbox, "");
    let page = daemon.page(&format!("/sweeps/{id}")).body;
    let brief = sandbox.run(&format!("show {id}")).ok();
    let table = sandbox.run(&format!("show {id} --all")).ok();
    let markdown = sandbox.run(&format!("show {id} --format markdown")).ok();
    assert!(on_one_line(&brief).starts_with(&format!("leaf {}", all.join(" "))));
    for whole in [table, markdown, sandbox.read("report.html"), page] {
        let whole = on_one_line(&whole).replace("&#39;", "'");
        assert!(all.iter().all(|answer| whole.contains(answer)), "{whole}");
    }
    assert_eq!(answers(&daemon.results(id, "").0), all);
    let odds = sandbox.run("odds --canary-bits 24 --address-bits 8 --rate 10 --format json").json();
    assert!(answers(&odds)[0].contains("384 guesses (38.4 s)"), "{odds:#}");
    assert_eq!(daemon.job(text(&odds["id"]))["result"]["answers"], odds["answers"]);
    assert!(text(&sandbox.jobs()[0]["name"]).contains("a canary of 24 bits"));
}

#[test]
fn a_programs_answer_judges_its_budget_and_its_next_command_runs_as_written() {
    let sandbox = Sandbox::with_program();
    let top = "profiles = 'mine'\ncontrol = false\n[profile.mine]\ncflags = '-DCOST=110 -DOTHER'";
    sandbox.describe(top, "make", &[("cost", COST)]);
    let sweep = sandbox.measure("--budget 2%");
    let all = answers(&sweep.0);
    assert_eq!(all[0], "mine, with gcc, costs 10.0% (9.9–10.1%), which is over the budget of 2%.");
    let command = text(&sweep.0["answers"][1]["command"]);
    assert_eq!(command, format!("coalmine split {} --profile mine --budget 2%", sweep.id()));
    let split = sandbox.sh(&format!("{command} --format json")).json();
    assert!(answers(&split)[0].contains("For 2%, take -DOTHER"), "{split:#}");
    let again = sandbox.run(&format!("run {} --budget 20 --print-spec", sweep.id())).ok();
    assert!(again.contains("budget_pct = 20") && !again.contains("seed"), "{again}");
    sandbox.run("run --generator leaf --budget 1").fails(2, "a budget is for a program");
}

#[test]
fn a_profile_that_crashed_the_program_is_never_best_and_the_bugs_get_the_builds_level() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir source").ok();
    sandbox.write(
        "source/a.c",
        "#include <stdio.h>\n#include <stdlib.h>\nint main(int count, char **words) {\n#ifdef __SSP_ALL__\nif (count > 1) abort();\nputs(\"cost 90\");\n#else\nputs(\"cost 100\");\n#endif\n}",
    );
    let crashes = COST.replace("./app cost", "./app crash");
    let works = COST.replace("./app cost", "./app");
    sandbox.describe(
        "profiles = 'ssp-all'\ncontrol = false",
        "cc -O1 a.c -o app",
        &[("a", &works), ("b", &crashes)],
    );
    let sweep = sandbox.measure("");
    let crashed = "A canary (ssp-all), with gcc, crashed in 1 of 2 benchmarks: `app` was killed by signal 6 (SIGABRT) in `main`. So it has no overall cost.";
    assert!(matches!(&answers(&sweep.0)[..], [only] if only.starts_with(crashed)), "{:#}", sweep.0);
    let found = sandbox.run(&format!("detect --cost {} --format json", sweep.id())).json();
    let own = &found["profiles"][1];
    assert!(
        own["best"] == false && own["cost"]["failure"] == "crashed" && own["opt"] == "O1",
        "{own:#}"
    );
    assert!(
        answers(&found)[0].starts_with("With gcc -O1, ")
            && answers(&found)[0].ends_with("failed under ssp-all.")
    );
}

/// Gives the id of the sweep, even if nothing could be measured.
fn measure_flags(sandbox: &Sandbox, flags: &str, benchmarks: &[(&str, &str)]) -> String {
    let top = format!("profiles = 'mine'\ncontrol = false\n[profile.mine]\ncflags = '{flags}'");
    sandbox.describe(&top, "make", benchmarks);
    let ran = sandbox.run("run spec.toml --format json");
    text(&serde_json::from_str::<Value>(&ran.out).unwrap()["sweep"]["id"]).to_owned()
}

fn compare(sandbox: &Sandbox, a: &str, b: &str) -> Value {
    sandbox.run(&format!("compare {a} {b} --format json")).json()
}

#[test]
fn a_comparison_leads_with_code_or_a_failure_that_came_and_names_what_differs() {
    let sandbox = Sandbox::with_program();
    let same = measure_flags(&sandbox, "-DUNUSED", &[("cost", COST), ("more", COST)]);
    let costly = measure_flags(
        &sandbox,
        "-DCOST=566",
        &[("cost", &COST.replace("app cost'", "app cost # b'"))],
    );
    let broken = measure_flags(&sandbox, "-Dmain=lost", &[("cost", COST)]);

    let found = compare(&sandbox, &same, &costly);
    assert!(
        answers(&found)[0].contains("leaves the code unchanged in A, and has an overhead of 46"),
        "{found:#}"
    );
    assert!(answers(&found)[1].contains("higher in B for 1 "));
    let warnings = found["warnings"].to_string();
    assert!(warnings.contains("The command of cost is `./app cost` in A"), "{warnings}");
    assert!(
        warnings.contains("1 row of A has no match, first gcc mine at benchmark=more"),
        "{warnings}"
    );
    assert!(
        answers(&compare(&sandbox, &costly, &broken))[0]
            .ends_with("in A, and failed to build in B.")
    );

    let [low, high] = ["O0", "O1"].map(|opt| {
        sandbox.sweep(&format!("--generator leaf --profiles ssp-all --compilers gcc --opt {opt}"))
    });
    sandbox
        .run(&format!("compare {} {}", low.id(), high.id()))
        .fails(2, "The levels are O0 in A, and O1 in B");

    // Nothing of the third could be measured, and no file of this audit read.
    sandbox.run("audit missing").fails(2, "missing");
    let home = Daemon::start(&sandbox, "").page("/").body;
    assert_eq!(home.matches("badge failed").count(), 2, "{home}");
    assert_eq!(sandbox.run("list").ok().matches(" failed ").count(), 2);
}

fn explain(sandbox: &Sandbox, id: &str, compiler: &str, profile: &str) -> Value {
    sandbox
        .run(&format!("explain {id} --profile {profile} --compiler {compiler} --format json"))
        .json()
}

/// One side's instructions that have this mark, or all of them if it is empty.
fn assembly(found: &Value, side: &str, mark: &str) -> String {
    let all = found[side]["assembly"]
        .as_array()
        .unwrap_or_else(|| panic!("{}", found["placebo_note"]))
        .iter();
    all.filter(|line| mark.is_empty() || line["mark"] == mark)
        .map(|line| format!("{}\n", text(&line["text"])))
        .collect::<String>()
}

#[test]
fn a_probe_loop_and_zeroing_are_marked_and_taken_out_of_the_placebo() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.sweep(&format!("--generator leaf --param n=40774 --param type=char --profiles clash,zero-init --compilers {}", compilers()));
    for compiler in compilers().split(',') {
        let probed = explain(&sandbox, sweep.id(), compiler, "clash");
        assert!(
            ["sub", "cmp", "jne"]
                .iter()
                .all(|word| assembly(&probed, "protected", "probe").contains(word))
        );
        let placebo = assembly(&probed, "placebo", "");
        assert!(!placebo.contains("jne") && !placebo.contains("cmp"), "{placebo}");
        assert_eq!(
            items(&probed["protected"]["slots"])
                .iter()
                .filter(|slot| slot["kind"] == "array")
                .count(),
            1
        );
        assert_eq!(
            items(&probed["placebo"]["slots"]).last(),
            items(&probed["protected"]["slots"]).last()
        );

        let cleared = explain(&sandbox, sweep.id(), compiler, "zero-init");
        assert!(
            assembly(&cleared, "protected", "zeroing").contains("memset")
                && !assembly(&cleared, "placebo", "").contains("memset")
        );
        assert_eq!(cleared["protected"]["cleared_bytes"], 40_774);
    }
}
