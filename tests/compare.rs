//! Two sweeps, side by side.

use crate::browser::Browser;
use crate::daemon::Daemon;
use crate::program::COST;
use crate::support::{Results, Sandbox, text};
use serde_json::{Value, json};

fn compare(sandbox: &Sandbox, a: &Results, b: &Results) -> Value {
    sandbox.run(&format!("compare {} {} --format json", a.id(), b.id())).json()
}

fn pairs<'a>(comparison: &'a Value, profile: &str) -> Vec<&'a Value> {
    comparison["results"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|pair| pair["profile"] == profile)
        .collect()
}

#[test]
fn rows_match_by_point_profile_and_level_and_the_interval_is_unpaired() {
    let sandbox = Sandbox::new();
    let sweep =
        |flags: &str| sandbox.sweep(&format!("--generator leaf --profiles ssp-all {flags}"));
    let a = sweep("--compilers gcc --param n=10,20,30 --opt O0,O2");
    let b = sweep("--compilers 'env gcc' --param n=20,30,40");
    let found = compare(&sandbox, &a, &b);
    let matched = pairs(&found, "ssp-all");
    assert_eq!(
        matched.iter().map(|pair| json!([pair["params"]["n"], pair["opt"]])).collect::<Vec<_>>(),
        [json!([20, "O2"]), json!([30, "O2"])]
    );
    assert_eq!((&found["a"]["unmatched"], &found["b"]["unmatched"]), (&json!(8), &json!(2)));
    for pair in matched {
        let number = |value: &Value| value.as_f64().unwrap();
        // The lower side may be cut off at -100%.
        let half = |of: &Value| {
            number(&of["high_pct"])
                - number(of.get("overhead_pct").unwrap_or(&of["difference_pct"]))
        };
        let own = |results: &Results, side: &str| {
            results.rows().iter().find(|row| row["id"] == pair[side]["id"]).unwrap().clone()
        };
        let a = own(&a, "a");
        let b = own(&b, "b");
        assert!(a["params"] == pair["params"] && b["params"] == pair["params"]);
        assert!(
            (number(&pair["difference_pct"])
                - (number(&b["overhead_pct"]) - number(&a["overhead_pct"])))
            .abs()
                < 1e-9
        );
        // Pooling degrees of freedom narrows the sum of squares a little, and never widens it.
        let share = half(pair) / half(&a).hypot(half(&b));
        assert!((0.7..=1.0001).contains(&share), "{pair:#}");
    }

    let both = sweep("--compilers 'gcc,env gcc' --param n=20");
    let found = compare(&sandbox, &b, &both);
    let [pair] = pairs(&found, "ssp-all")[..] else { panic!("{found:#}") };
    assert_eq!(pair["a"]["compiler"], pair["b"]["compiler"]);

    let csv = sandbox.run(&format!("compare {} {} --format csv", a.id(), b.id())).ok();
    assert_eq!(csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).count(), 4);
    let apart = sweep("--compilers gcc --param n=99");
    sandbox.run(&format!("compare {} {}", a.id(), apart.id())).fails(2, "no row in common");
}

#[test]
fn a_planted_difference_is_found_in_the_terminal_the_api_and_the_page() {
    let sandbox = Sandbox::with_program();
    let [a, b] = [103, 110].map(|cost| {
        sandbox.describe(
            &format!("profiles = 'dear'\n[profile.dear]\ncflags = '-DCOST={cost}'"),
            "make",
            &[("cost", COST)],
        );
        sandbox.measure("")
    });
    let found = compare(&sandbox, &a, &b);
    let pair = pairs(&found, "dear")[0];
    assert!(
        (pair["difference_pct"].as_f64().unwrap() - 7.0).abs() < 1e-6
            && pair["verdict"] == "slower",
        "{pair:#}"
    );
    assert!(
        text(&found["warnings"][0]["text"]).contains("define a profile of one name differently")
    );
    assert!(sandbox.run(&format!("compare {} {}", b.id(), a.id())).ok().contains("-7.00"));

    let daemon = Daemon::start(&sandbox, "");
    assert_eq!(daemon.get(&format!("/sweeps/{}/compare/{}", a.id(), b.id())).json(200), found);
    assert_eq!(daemon.get(&format!("/sweeps/{}/compare/nothing", a.id())).status, 404);
    if Browser::is_installed() {
        let browser = Browser::start(&daemon, 1200);
        browser.open("/compare");
        browser.click(&format!("#a option[value='{}']", a.id()));
        browser.click(&format!("#b option[value='{}']", b.id()));
        browser.click("#compare");
        browser.until_text("#comparison", "+7.00");
        assert_eq!(browser.console_errors(), json!([]));
    }
}

#[test]
fn a_sweep_from_another_host_is_compared_with_one_from_this() {
    let [here, there] = [(); 2].map(|()| Sandbox::new());
    let flags = "--generator leaf --param n=10,20 --profiles ssp-all --compilers gcc";
    let ours = here.sweep(flags);
    let theirs = there.sweep(flags);
    let mut lines = there.unpacked(theirs.id());
    for line in &mut lines {
        if let Some(host) = line.pointer_mut("/host") {
            (host["name"], host["cpu"]) = (json!("elsewhere"), json!("Another CPU"));
        }
    }
    here.pack("theirs", &lines);
    here.run("import theirs").ok();
    let found = compare(&here, &ours, &theirs);
    assert_eq!(
        (&found["a"]["hosts"], &found["b"]["hosts"][0]["cpu"]),
        (&ours.0["hosts"], &json!("Another CPU"))
    );
    assert!(
        pairs(&found, "ssp-all").iter().map(|pair| pair["difference_pct"].is_f64()).eq([true; 2])
    );
    let shown = here.run(&format!("compare {} {}", ours.id(), theirs.id())).ok();
    assert!(
        shown.contains("elsewhere") && shown.contains(text(&ours.0["hosts"][0]["name"])),
        "{shown}"
    );
    here.run(&format!("explain {} --at n=10", theirs.id())).fails(2, "imported");
}
