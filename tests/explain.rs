//! `explain`, its placebo, and `study`.

use crate::inspection::{disassemble, rebuild};
use crate::support::{Results, Sandbox, compilers, has, items, number, text};
use machine_code::x86::placebo;
use serde_json::Value;

/// What one side's frame holds, from the top.
fn slot_kinds<'a>(found: &'a Value, side: &str) -> Vec<&'a str> {
    items(&found[side]["slots"])
        .iter()
        .map(|slot| text(&slot["kind"]))
        .filter(|kind| *kind != "other")
        .collect()
}

#[test]
fn an_explanation_adds_up_and_shows_its_evidence() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.sweep(
        "--generator fill --param n=99,100 --opt O0,O2 --profiles ssp-strong --compilers gcc",
    );
    let found = sandbox
        .run(&format!(
            "explain {} --at n=100 --profile ssp-strong --opt O0 --format json",
            sweep.id()
        ))
        .json();
    assert!(
        (number(&found["check"]["overhead_pct"]) + number(&found["rest"]["overhead_pct"])
            - number(&found["total"]["overhead_pct"]))
        .abs()
            < 1e-9
    );
    for part in ["total", "check", "rest"] {
        assert!(
            number(&found[part]["low_pct"]) < number(&found[part]["overhead_pct"])
                && number(&found[part]["overhead_pct"]) < number(&found[part]["high_pct"])
        );
    }
    assert!(
        text(&found["placebo_note"]).contains("where the protected code aborts"),
        "{}",
        found["placebo_note"]
    );
    assert_eq!(
        (
            items(&found["protected"]["by_code_offset"]).len(),
            items(&found["placebo"]["by_stack_offset"]).len()
        ),
        (64, 64)
    );
    // The protector moves the loop counter from above the array to below it.
    assert_eq!(
        slot_kinds(&found, "baseline"),
        ["return-address", "saved-register", "value", "array"]
    );
    assert_eq!(
        slot_kinds(&found, "protected"),
        ["return-address", "saved-register", "canary", "array", "value"]
    );
    if has("valgrind") {
        // Five guard instructions and a cleared register; GCC also swaps `pop` for `leave`.
        let protected = number(&found["protected"]["counts"]["instructions"]);
        let baseline = number(&found["baseline"]["counts"]["instructions"]);
        assert!((protected - baseline - 6.0).abs() <= 1.5, "{protected} against {baseline}");
        assert!(
            found["baseline"]["counts"]["simulated"]
                == text(&found["counts_note"]).contains("simulated")
        );
    }

    let id = text(&found["id"]);
    let shown = sandbox.run(&format!("show {id}")).ok();
    assert!(
        shown.split_whitespace().collect::<Vec<_>>().join(" ").starts_with(&format!(
            "gcc -O0 ssp-strong against none, at n=100 type=int {}",
            text(&found["conclusion"])
        )) && shown.contains("%fs:0x28"),
        "{shown}"
    );
    sandbox.sh(&format!("coalmine delete {} && coalmine chart {id} -o chart.svg && coalmine report {id} -o report.html", sweep.id())).ok();
    assert!(
        sandbox.read("chart.svg").contains("code offset")
            && sandbox.read("report.html").contains("marked guard")
    );
}

#[test]
fn explain_refuses_what_it_cannot_explain_and_says_how_to_choose() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.sweep("--generator leaf --param n=10,20 --opt O0,O2 --profiles ssp,ssp-strong,lto --compilers gcc");
    for (flags, words) in [
        ("--at n=10 --profile ssp-strong", "--opt O0 or --opt O2"),
        ("--at n=11 --profile ssp-strong", "its points are n=10,20"),
        ("--at m=10", "did you mean `n`?"),
        ("--at n=10 --opt O2 --profile ssp", "leaves the code as the baseline's"),
        ("--at n=10 --opt O2 --profile none", "is the baseline"),
        ("--at n=10 --opt O2 --profile lto", "is unsupported"),
    ] {
        sandbox.run(&format!("explain {} {flags}", sweep.id())).fails(2, words);
    }
    assert_eq!(sandbox.jobs().len(), 1);
}

/// How objdump shows a read of the canary, and a probe of the stack.
const GUARDS: [&str; 3] = ["%fs:", "%gs:", "__stack_chk_guard"];
const PROBES: [&str; 4] =
    ["orq    $0x0", "orl    $0x0", "movq   $0x0,(%rsp)", "movl   $0x0,(%esp)"];

fn instructions(listing: &str) -> Vec<String> {
    let lines = listing.lines().filter(|line| line.contains(":\t") && !line.contains("R_"));
    lines.map(str::to_owned).collect()
}

#[test]
fn every_form_of_guard_and_probe_is_disarmed_and_nothing_else_is() {
    let sandbox = Sandbox::new();
    let narrow = if has("gcc-multilib") { ",m32+ssp-strong+clash,m32+pie+ssp-strong" } else { "" };
    sandbox.write("spec.toml", "control = false");
    let profiles = format!("ssp-strong,ssp-global,pie+ssp-global,ssp-strong+clash+cet{narrow}");
    let results = sandbox.sweep(&format!("spec.toml --generator fill-read --param n=3000 --opt O0,O2 --profiles {profiles} --compilers {}", compilers()));
    let protected: Vec<&Value> =
        profiles.split(',').flat_map(|profile| results.of(profile)).collect();
    assert_eq!(protected.len(), profiles.split(',').count() * compilers().split(',').count() * 2);
    for row in protected {
        assert!(row["status"] == "ok" && row["canary"] == true, "{row:#}");
        rebuild(&sandbox, &results, row);
        let before = disassemble(&sandbox, ".text");
        assert!(GUARDS.iter().any(|guard| before.contains(guard)), "{before}");
        if text(&row["profile"]).contains("clash") {
            assert!(PROBES.iter().any(|probe| before.contains(probe)), "{before}");
        }
        assert_eq!(before.contains("endbr"), text(&row["profile"]).contains("cet"), "{before}");
        let made = placebo::make(&std::fs::read(sandbox.path("unit.o")).unwrap(), &[], &[])
            .unwrap_or_else(|why| panic!("{why}: {row:#}\n{before}"));
        sandbox.write("unit.o", &made.bytes);
        let after = disassemble(&sandbox, ".text");
        assert!(
            GUARDS.iter().chain(&PROBES).chain(&["endbr"]).all(|word| !after.contains(word)),
            "{after}"
        );
        let changed: Vec<(String, String)> = instructions(&before)
            .into_iter()
            .zip(instructions(&after))
            .filter(|(before, after)| before != after)
            .collect();
        assert!(
            (4..=10).contains(&changed.len())
                && changed.iter().all(|(_, after)| ["nop", "xchg   %ax,%ax", "jmp"]
                    .iter()
                    .any(|inert| after.contains(inert))),
            "{changed:#?}"
        );
        // It still computes slots[1500] + slots[2999], with a guard that is not what the frame holds.
        let abi = if text(&row["flags"]).contains("-m32") { "-m32" } else { "-m64" };
        sandbox.write("main.c", "long __stack_chk_guard = 7; int subject_0(void); int main(void) { return subject_0() != 4499; }");
        sandbox.sh(&format!("gcc {abi} -no-pie main.c unit.o -o program && ./program")).ok();
    }
}

/// Holds a hypothesis to the rows of its sweep, whatever this machine's times are. The engine's
/// tests hold the verdicts to planted times.
fn assert_follows_from(hypothesis: &Value, sweep: &Results) {
    assert!(sweep.rows().iter().all(|row| row["status"] == "ok"), "{hypothesis:#}");
    let arms = hypothesis["arms"].as_array().unwrap();
    assert_eq!(arms.len(), if hypothesis["name"] == "paging" { 2 } else { 1 });
    let mut extremes = Vec::new();
    for (arm, profile) in arms.iter().zip(["ssp-strong", "ssp-strong-with-probes"]) {
        let rows = sweep.of(profile);
        let levels = arm["levels"].as_array().unwrap();
        assert!(levels.len() > 1 && levels.len() == rows.len(), "{arm:#}");
        let (mut lowest, mut highest) = (f64::INFINITY, f64::NEG_INFINITY);
        for level in levels {
            let (factor, value) = level["params"].as_object().unwrap().iter().next().unwrap();
            let row = rows.iter().find(|row| row["params"][factor] == *value).unwrap();
            let pct = row["overhead_pct"].as_f64().unwrap();
            assert_eq!(level["pct"]["value"], pct, "{level:#}");
            (lowest, highest) = (lowest.min(pct), highest.max(pct));
        }
        extremes.push((lowest, highest));
    }
    let (lowest, highest) = extremes[hypothesis["arm"].as_u64().unwrap() as usize];
    let effect = hypothesis["effect_points"]["value"].as_f64().unwrap();
    assert!((effect - (highest - lowest)).abs() < 1e-9, "{hypothesis:#}");
    if hypothesis["outcome"] == "supported" {
        assert!(lowest <= -1.0 && effect >= 1.0, "no speed-up comes and goes: {hypothesis:#}");
    }
}

#[test]
fn a_study_judges_seven_hypotheses_from_sweeps_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.run("study -o nowhere/study.html").fails(2, "there is no folder nowhere");
    let study =
        sandbox.run("study --compilers gcc --effort quick -o study.html --format json").json();
    let hypotheses = study["hypotheses"].as_array().unwrap();
    let names: Vec<&str> = hypotheses.iter().map(|hypothesis| text(&hypothesis["name"])).collect();
    assert_eq!(
        names,
        [
            "paging",
            "alignment",
            "argument passing",
            "inlining",
            "caching",
            "code placement",
            "order of locals"
        ]
    );
    for hypothesis in hypotheses {
        assert_follows_from(hypothesis, &sandbox.export(text(&hypothesis["sweep"])));
    }
    let supported =
        hypotheses.iter().filter(|hypothesis| hypothesis["outcome"] == "supported").count();
    assert_eq!(
        study["pairs"].as_array().unwrap().len(),
        supported * supported.saturating_sub(1) / 2
    );
    let paging = sandbox.export(text(&hypotheses[0]["sweep"]));
    assert!(paging.of("ssp-strong-with-probes").iter().any(|row| row["probes"].as_i64() > Some(0)));
    let experiments = hypotheses.len() + study["pairs"].as_array().unwrap().len();
    assert_eq!(sandbox.read("study.html").matches("<svg").count(), experiments);
    sandbox.run(&format!("delete {}", study["id"])).ok();
    assert_eq!(sandbox.jobs(), Vec::<Value>::new());
}

/// Each build's code and section header, with one parameter of `factors` set.
fn listings(sandbox: &Sandbox, param: &str) -> Vec<String> {
    let results = sandbox.sweep(&format!(
        "--generator factors --param {param} --opt O0 --profiles ssp-strong --compilers {}",
        compilers()
    ));
    let mut listings = Vec::new();
    for row in [results.of("none"), results.of("ssp-strong")].concat() {
        let has_canary = row["profile"] != "none" && !param.ends_with("never");
        assert_eq!(row["canary"] == true, has_canary, "{row:#}");
        rebuild(sandbox, &results, row);
        let header = sandbox.sh("objdump -h unit.o | grep ' .text'").ok();
        listings.push(disassemble(sandbox, ".text") + &header);
    }
    listings
}

#[test]
fn each_factor_changes_what_it_names() {
    let sandbox = Sandbox::new();
    assert!(
        listings(&sandbox, "offset=20")
            .iter()
            .all(|code| code.contains("014 <subject_0>:") && code.contains("2**6"))
    );
    assert!(
        listings(&sandbox, "shift=4")
            .iter()
            .all(|code| code.contains("and    $0xffffffffffffffc0,%rsp"))
    );
    assert!(
        listings(&sandbox, "inlining=never").iter().all(|code| code.contains("<subject_0_work>"))
    );
    assert!(
        listings(&sandbox, "inlining=always").iter().all(|code| !code.contains("<subject_0_work>"))
    );
}
