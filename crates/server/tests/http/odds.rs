//! The odds of guessing secrets of given sizes, for which nothing is measured.

use crate::daemon::{Daemon, items, number, text};
use serde_json::{Value, json};

/// The finished job.
fn odds(daemon: &Daemon, canary_bits: u32, address_bits: u32) -> Value {
    let request = json!({"kind": "odds", "canary_bits": canary_bits, "address_bits": address_bits});
    daemon.ended(text(&daemon.post("/jobs", &request.to_string()).json(201)["id"]))
}

#[test]
fn odds_agree_with_known_factors_and_with_their_simulation() {
    let daemon = Daemon::start();
    let job = odds(&daemon, 24, 8);
    let cases = items(&job["result"]["cases"]);
    let factors: Vec<f64> = cases.iter().map(|case| number(&case["factor"]).round()).collect();
    assert_eq!(factors, [43_691.0, 2.0, 8_388_608.0, 512.0, 2.0]);
    let checks = items(&job["result"]["simulation"]["checks"]);
    assert!(!checks.is_empty() && checks.iter().all(|check| check["agrees"] == true));
    let id = text(&job["id"]);
    assert!(daemon.get(&format!("/jobs/{id}/report.md")).body.contains("43,691"));
    assert!(daemon.page(&format!("/jobs/{id}")).body.contains("<svg"));
    daemon.post("/jobs", r#"{"kind": "odds", "rat": 1}"#).is_problem(422, "rat");
}

#[test]
fn the_fewest_and_the_most_bits_can_be_drawn() {
    let daemon = Daemon::start();
    for bits in [0, 64] {
        let job = odds(&daemon, bits, bits);
        let svg = daemon.get(&format!("/jobs/{}/chart.svg", text(&job["id"]))).body;
        assert!(svg.starts_with("<svg") && !svg.contains("NaN"), "{bits}");
    }
}
