//! The REST API and the queue behind it.

use crate::daemon::{Daemon, SMALL};
use crate::support::{Sandbox, eventually, text};
use serde_json::json;

#[test]
fn a_submitted_sweep_gives_what_the_cli_gives() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "");
    let spec = "generator = 'leaf'\ncompilers = 'gcc'\nprofiles = ['ssp-strong+clash']\neffort = 'quick'\nseed = 1\n[params]\nn = { from = 1, to = 200 }";
    assert_eq!(daemon.post("/plans", spec).json(200)["variants"], 600);
    let created = daemon.post("/sweeps", spec);
    let id = text(&created.json(201)["id"]).to_owned();
    assert_eq!(created.header("location"), format!("/api/v1/sweeps/{id}"));
    assert_eq!(daemon.ended(&id)["state"], "done");

    let results = daemon.results(&id, "");
    assert_eq!(results.0, sandbox.export(&id).0);
    assert_eq!(daemon.get(&format!("/sweeps/{id}")).json(200), results.0["sweep"]);
    assert_eq!(
        daemon.get(&format!("/sweeps/{id}/results.csv")).body,
        sandbox.run(&format!("export {id} --format csv")).ok()
    );
    assert!(
        daemon
            .get(&format!("/sweeps/{id}/chart.svg?unit=ns&theme=dark"))
            .body
            .contains("overhead per call")
    );
    assert_eq!(daemon.get(&format!("/sweeps/{id}/chart.png")).header("content-type"), "image/png");

    let mut paged = Vec::new();
    let mut after = String::new();
    loop {
        let page = daemon.results(&id, &format!("?limit=150{after}"));
        paged.extend_from_slice(page.rows());
        let Some(next) = page.0["next"].as_str() else { break };
        after = format!("&after={next}");
    }
    assert_eq!(paged, results.rows());
    let picked = daemon.results(&id, "?profile=ssp-strong+clash,none&at=n=7&opt=O2&status=ok");
    assert_eq!(picked.rows().len(), 2);
    assert_eq!(daemon.results(&id, "?verdict=baseline").rows().len(), 200);
    let variant =
        daemon.get(&format!("/sweeps/{id}/variants/{}", text(&picked.rows()[1]["id"]))).json(200);
    assert!(
        text(&variant["source"]).contains("slots[7]")
            && text(&variant["commands"]["compile"]).contains("-fstack-clash-protection")
    );
    assert_eq!(variant["samples"]["ns"].as_array().unwrap().len(), 32);

    assert_eq!(daemon.api("DELETE", &format!("/sweeps/{id}"), &[], "").status, 204);
    assert_eq!(daemon.get("/sweeps").json(200), json!([]));
}

#[test]
fn an_explanation_is_a_job_like_any_other() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "");
    let sweep = daemon.post("/jobs", &format!(r#"{{"kind": "sweep", "spec": {SMALL}}}"#)).json(201)
        ["id"]
        .clone();
    daemon.ended(text(&sweep));
    let job = daemon
        .post("/jobs", &json!({"kind": "explain", "sweep": sweep, "at": {"n": 2}}).to_string())
        .json(201);
    let study = daemon.post("/jobs", r#"{"kind": "study", "compilers": ["gcc"]}"#).json(201);
    assert!(daemon.ended(text(&job["id"]))["result"]["total"]["overhead_pct"].is_number());
    eventually("the study has begun a sweep", || {
        (daemon.get("/sweeps").json(200)[0]["parent"] == study["id"]).then_some(())
    });
    daemon.post(&format!("/jobs/{}/cancel", text(&study["id"])), "").json(200);
    assert_eq!(daemon.ended(text(&study["id"]))["state"], "cancelled");
    let page = daemon.bare(
        "GET",
        &format!("/jobs/{}", text(&job["id"])),
        &[("Authorization", &format!("Bearer {}", daemon.token))],
    );
    assert!(page.body.contains("marked guard"));
}
