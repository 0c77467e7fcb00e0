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
fn a_planted_difference_is_found_in_the_terminal_the_api_and_the_page() {
    let sandbox = Sandbox::with_program();
    let [a, b] = [103, 110].map(|cost| {
        sandbox.describe(
            &format!("profiles = 'costly'\n[profile.costly]\ncflags = '-DCOST={cost}'"),
            "make",
            &[("cost", COST)],
        );
        sandbox.measure("")
    });
    let found = compare(&sandbox, &a, &b);
    let pair = pairs(&found, "costly")[0];
    assert!(
        (pair["difference_pct"].as_f64().unwrap() - 7.0).abs() < 1e-6
            && pair["verdict"] == "slower",
        "{pair:#}"
    );
    assert!(
        text(&found["warnings"][0]["text"]).contains("define a profile of one name differently")
    );
    assert!(sandbox.run(&format!("compare {} {}", b.id(), a.id())).ok().contains("-7.00"));
    let csv = sandbox.run(&format!("compare {} {} --format csv", a.id(), b.id())).ok();
    assert_eq!(csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).count(), 2);

    let daemon = Daemon::start(&sandbox, "");
    assert_eq!(daemon.get(&format!("/sweeps/{}/compare/{}", a.id(), b.id())).json(200), found);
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
