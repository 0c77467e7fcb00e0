//! The REST API and the queue behind it.

use crate::daemon::{Daemon, SMALL};
use crate::lifecycle::{assert_all_end, assert_whole, execute, gated_spec, hanging};
use crate::support::{Sandbox, eventually, text, whole};
use serde_json::{Value, json};

#[test]
fn a_submitted_sweep_gives_what_the_cli_gives() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "");
    let spec = "generator = 'leaf'\ncompilers = 'gcc'\nprofiles = ['ssp-strong+clash']\neffort = 'quick'\n[params]\nn = { from = 1, to = 200 }";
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
fn every_error_is_a_problem_document_that_names_the_field() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "");
    let id = daemon.submit(SMALL);
    daemon.ended(&id);
    assert_eq!(
        daemon
            .post("/sweeps", "generator = 'leaf'\n\nprofiles = ['ssp', 'clahs']")
            .is_problem(422, "profiles.1")["line"],
        3
    );
    daemon.post("/sweeps", "{ not JSON").is_problem(422, "body");
    daemon
        .post("/plans", "generator = 'leaf'\nparams.n = { from = 1, to = 1000000000 }")
        .is_problem(422, "params.n");
    daemon
        .post("/jobs", r#"{"kind": "sweep", "spec": {"generator": "fil"}}"#)
        .is_problem(422, "spec.generator");
    daemon.post("/jobs", r#"{"kind": "swep"}"#).is_problem(422, "kind");
    daemon
        .post("/jobs", &json!({"kind": "explain", "sweep": id}).to_string())
        .is_problem(422, "at");
    daemon
        .api("POST", "/sweeps", &[("Content-Type", "text/plain")], SMALL)
        .is_problem(415, "Content-Type");
    daemon.get("/sweeps/nothing").is_problem(404, "id");
    daemon.get("/sweeps/%ff").is_problem(400, "path");
    daemon.get("/nothing").is_problem(404, "path");
    let wrong_method = daemon.api("DELETE", "/sweeps", &[], "");
    wrong_method.is_problem(405, "method");
    assert!(wrong_method.header("allow").contains("POST"));
    for (path, status, field) in [
        ("variants/999", 404, "variant"),
        ("results?limit=10001", 400, "limit"),
        ("results?profil=ssp", 400, "profil"),
        ("results?profile=ssp", 400, "profile"),
        ("results.csv?verdict=slow", 400, "verdict"),
        ("chart.svg?x=type", 400, "x"),
    ] {
        daemon.get(&format!("/sweeps/{id}/{path}")).is_problem(status, field);
    }
    daemon.post(&format!("/sweeps/{id}/cancel"), "").is_problem(409, "state");
    daemon.post(&format!("/sweeps/{id}/resume"), "").is_problem(409, "state");
    assert_eq!(daemon.get("/jobs").json(200).as_array().unwrap().len(), 1);
}

#[test]
fn a_repeated_post_is_harmless_even_when_the_repeats_race() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "");
    let post = |spec: &str| daemon.api("POST", "/sweeps", &[("Idempotency-Key", "build 17")], spec);
    let ids: Vec<Value> = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| post(SMALL).json(201)["id"].clone()))
            .map(|thread| thread.join().unwrap())
            .into()
    });
    assert!(ids.iter().all(|id| *id == ids[0]));
    post(&SMALL.replace("leaf", "fill")).is_problem(422, "Idempotency-Key");
    assert_eq!(daemon.get("/sweeps").json(200).as_array().unwrap().len(), 1);
}

/// Each event's id and data.
fn events(daemon: &Daemon, id: &str, after: usize) -> Vec<(usize, Value)> {
    let stream = daemon
        .api("GET", &format!("/sweeps/{id}/events"), &[("Last-Event-ID", &after.to_string())], "")
        .body;
    let field = |event: &str, name: &str| {
        event.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned)
    };
    stream
        .split("\n\n")
        .filter_map(|event| {
            Some((
                field(event, "id: ")?.parse().unwrap(),
                serde_json::from_str(&field(event, "data: ")?).unwrap(),
            ))
        })
        .collect()
}

#[test]
fn the_queue_is_first_in_first_out_and_cancel_keeps_finished_chunks() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "--allow-code");
    let first = daemon.submit(&gated_spec(&sandbox));
    let children = hanging(&sandbox);
    let [second, dropped, third] = [(); 3].map(|()| daemon.submit(SMALL));
    assert_eq!(daemon.post(&format!("/jobs/{dropped}/cancel"), "").json(200)["state"], "cancelled");
    let jobs = [&first, &second, &third].map(|id| daemon.job(id));
    assert_eq!(jobs.clone().map(|job| job["position"].clone()), [Value::Null, 1.into(), 2.into()]);
    assert!(jobs.windows(2).all(|pair| pair[0]["seconds_left"].as_f64().unwrap()
        < pair[1]["seconds_left"].as_f64().unwrap()));

    let so_far = daemon.results(&first, "");
    assert!(
        so_far.0["sweep"]["state"] == "running"
            && so_far.rows().len() >= 600
            && !so_far.0["curves"][0].is_null()
    );
    daemon.api("DELETE", &format!("/sweeps/{first}"), &[], "").is_problem(409, "state");
    let watched = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| events(&daemon, &first, 0));
        daemon.post(&format!("/sweeps/{first}/cancel"), "").json(200);
        watcher.join().unwrap()
    });
    assert_all_end(&children);
    assert_eq!(daemon.ended(&first)["variants_done"], so_far.rows().len());

    std::fs::remove_file(sandbox.path("gate")).unwrap();
    daemon.post(&format!("/sweeps/{first}/resume"), "").json(200);
    daemon.ended(&third);
    assert_eq!(daemon.job(&second)["state"], "done");
    // A client that comes back gets just what it lacks.
    let all = [watched.clone(), events(&daemon, &first, watched.len())].concat();
    assert!(
        all.iter().zip(1..).all(|((id, _), expected)| *id == expected)
            && all == events(&daemon, &first, 0)
    );
    let mut states: Vec<&str> = all.iter().map(|(_, data)| text(&data["state"])).collect();
    states.dedup();
    assert_eq!(states, ["queued", "running", "cancelled", "queued", "running", "done"]);
    assert_eq!(
        daemon
            .api(
                "GET",
                &format!("/sweeps/{first}/events"),
                &[("Last-Event-ID", &all.len().to_string())],
                ""
            )
            .status,
        204
    );
    assert_whole(&daemon.results(&first, ""));
    assert_eq!(daemon.job(&dropped)["variants_done"], 0);
}

#[test]
fn limits_are_refused_at_once() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "--allow-code");
    // Only the head is sent, so the answer cannot have waited for the body.
    assert_eq!(
        daemon
            .open(
                "POST /api/v1/sweeps",
                "Content-Type: application/json\r\nContent-Length: 1048577\r\n"
            )
            .1,
        413
    );

    let id = daemon.submit(&gated_spec(&sandbox));
    hanging(&sandbox);
    let follow = || daemon.open(&format!("GET /api/v1/sweeps/{id}/events"), "");
    let mut streams: Vec<_> = (0..64).map(|_| follow()).collect();
    assert!(streams.iter().all(|(_, status)| *status == 200));
    daemon.get(&format!("/sweeps/{id}/events")).is_problem(429, ());
    streams.pop();
    eventually("a stream is free again", || (follow().1 == 200).then_some(()));

    let copies = "WITH RECURSIVE copy (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < 99) \
        INSERT INTO job (id, kind, name, state, variants, ticket) SELECT 'copy' || n, 'sweep', 'waiting', 'queued', 1, 1 + n FROM copy";
    execute(&sandbox, "test.db", copies);
    assert_eq!(daemon.post("/sweeps", SMALL).json(201)["position"], 100);
    let refused = daemon.post("/sweeps", SMALL);
    refused.is_problem(429, ());
    assert_ne!(refused.header("retry-after"), "");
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

#[test]
fn the_description_covers_every_route_and_its_page_needs_no_network() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "--public-read");
    let description = daemon.get("/openapi.json").json(200);
    let per_sweep =
        "/cancel /resume /results /results.csv /variants/{variant} /chart.svg /chart.png /events"
            .split(' ')
            .map(|path| format!("/sweeps/{{id}}{path}"));
    let others = "/sweeps /sweeps/{id} /plans /jobs /jobs/{id} /jobs/{id}/events /jobs/{id}/cancel /generators /profiles /presets /compilers".split(' ');
    let page = daemon.bare("GET", "/api", &[]).body;
    for path in per_sweep.chain(others.map(String::from)) {
        assert!(description["paths"][&path].is_object() && page.contains(&path), "{path}");
    }
    assert!(!page.contains("://") && !page.contains("=\"//"));
    assert_eq!(page.matches(" src=").count(), page.matches(" src=\"/static/").count());
    for name in description
        .to_string()
        .split("#/components/schemas/")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
    {
        assert!(description["components"]["schemas"][name].is_object(), "{name} is not described");
    }
    let preset = &daemon.get("/presets").json(200)[2]["spec"];
    assert_eq!(whole(&daemon.post("/plans", &preset.to_string()).json(200)["points"]), 1000);
    assert_eq!(daemon.get("/generators").json(200)[0]["name"], "leaf");
    assert_eq!(daemon.get("/profiles").json(200)[0]["name"], "none");
}
