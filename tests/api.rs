//! Jobs of the REST API that need real builds and timing.

use crate::daemon::{Daemon, SMALL};
use crate::support::{Sandbox, eventually, text};
use serde_json::json;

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
