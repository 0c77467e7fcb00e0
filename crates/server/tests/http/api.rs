//! The REST API and the queue behind it.

use crate::client::{Answer, eventually};
use crate::daemon::{Daemon, SMALL, text};
use serde_json::{Value, json};

#[test]
fn every_error_is_a_problem_document_that_names_the_field() {
    let daemon = Daemon::start();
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

fn post_with_key(daemon: &Daemon, spec: &str) -> Answer {
    daemon.api("POST", "/sweeps", &[("Idempotency-Key", "build 17")], spec)
}

#[test]
fn a_repeated_post_is_harmless_even_when_the_repeats_race() {
    let daemon = Daemon::start();
    let ids: Vec<Value> = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| post_with_key(&daemon, SMALL).json(201)["id"].clone()))
            .map(|thread| thread.join().unwrap())
            .into()
    });
    assert!(ids.iter().all(|id| *id == ids[0]));
    post_with_key(&daemon, &SMALL.replace("leaf", "fill")).is_problem(422, "Idempotency-Key");
    assert_eq!(daemon.get("/sweeps").json(200).as_array().unwrap().len(), 1);
}

fn event_field<'a>(event: &'a str, name: &str) -> Option<&'a str> {
    event.lines().find_map(|line| line.strip_prefix(name))
}

/// Each event's id and data.
fn events(daemon: &Daemon, id: &str, after: usize) -> Vec<(usize, Value)> {
    let stream = daemon
        .api("GET", &format!("/sweeps/{id}/events"), &[("Last-Event-ID", &after.to_string())], "")
        .body;
    stream
        .split("\n\n")
        .filter_map(|event| {
            Some((
                event_field(event, "id: ")?.parse().unwrap(),
                serde_json::from_str(event_field(event, "data: ")?).unwrap(),
            ))
        })
        .collect()
}

#[test]
fn the_queue_is_first_in_first_out_and_cancel_keeps_finished_chunks() {
    let daemon = Daemon::start();
    let first = daemon.submit_until_gate();
    let [second, dropped, third] = [(); 3].map(|()| daemon.submit(SMALL));
    assert_eq!(daemon.post(&format!("/jobs/{dropped}/cancel"), "").json(200)["state"], "cancelled");
    let jobs = [&first, &second, &third].map(|id| daemon.job(id));
    assert_eq!(jobs.clone().map(|job| job["position"].clone()), [Value::Null, 1.into(), 2.into()]);
    assert!(jobs.windows(2).all(|pair| pair[0]["seconds_left"].as_f64().unwrap()
        < pair[1]["seconds_left"].as_f64().unwrap()));

    let so_far = daemon.get(&format!("/sweeps/{first}/results")).json(200);
    let rows = so_far["results"].as_array().unwrap().len();
    assert!(
        so_far["sweep"]["state"] == "running" && rows == 201 * 3 && !so_far["curves"][0].is_null()
    );
    daemon.api("DELETE", &format!("/sweeps/{first}"), &[], "").is_problem(409, "state");
    let watched = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| events(&daemon, &first, 0));
        daemon.post(&format!("/sweeps/{first}/cancel"), "").json(200);
        watcher.join().unwrap()
    });
    assert_eq!(daemon.ended(&first)["variants_done"], rows);

    daemon.open_gate();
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
    assert_eq!(
        daemon.get(&format!("/sweeps/{first}/results")).json(200)["results"]
            .as_array()
            .unwrap()
            .len(),
        601 * 3
    );
    assert_eq!(daemon.job(&dropped)["variants_done"], 0);
}

fn follow(daemon: &Daemon, id: &str) -> (std::net::TcpStream, u16) {
    daemon.open(&format!("GET /api/v1/sweeps/{id}/events"), "")
}

#[test]
fn limits_are_refused_at_once() {
    let daemon = Daemon::start();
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

    let id = daemon.submit_until_gate();
    let mut streams: Vec<_> = (0..64).map(|_| follow(&daemon, &id)).collect();
    assert!(streams.iter().all(|(_, status)| *status == 200));
    daemon.get(&format!("/sweeps/{id}/events")).is_problem(429, ());
    streams.pop();
    eventually("a stream is free again", || (follow(&daemon, &id).1 == 200).then_some(()));

    let copies = "WITH RECURSIVE copy (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < 99) \
        INSERT INTO job (id, kind, name, state, variants, ticket) SELECT 'copy' || n, 'sweep', 'waiting', 'queued', 1, 1 + n FROM copy";
    daemon.execute(copies);
    assert_eq!(daemon.post("/sweeps", SMALL).json(201)["position"], 100);
    let refused = daemon.post("/sweeps", SMALL);
    refused.is_problem(429, ());
    assert_ne!(refused.header("retry-after"), "");
}

#[test]
fn the_description_covers_every_route_and_its_page_needs_no_network() {
    let daemon = Daemon::start();
    let description = daemon.get("/openapi.json").json(200);
    let per_sweep =
        "/cancel /resume /results /results.csv /variants/{variant} /chart.svg /chart.png /events"
            .split(' ')
            .map(|path| format!("/sweeps/{{id}}{path}"));
    let others = "/sweeps /sweeps/{id} /plans /jobs /jobs/{id} /jobs/{id}/events /jobs/{id}/cancel /generators /profiles /presets /compilers".split(' ');
    let page = daemon.page("/api").body;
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
    assert_eq!(daemon.post("/plans", &preset.to_string()).json(200)["points"], 1000);
    assert_eq!(daemon.get("/generators").json(200)[0]["name"], "leaf");
    assert_eq!(daemon.get("/profiles").json(200)[0]["name"], "none");
}

#[test]
fn the_description_has_every_kind_of_job_with_its_request() {
    let description = Daemon::start().get("/openapi.json").json(200);
    let schemas = &description["components"]["schemas"];
    let names = json!([
        "sweep", "explain", "study", "split", "trim", "why", "audit", "detect", "entropy", "odds"
    ]);
    assert_eq!(schemas["Kind"]["enum"], names);
    let requests = schemas["JobRequest"]["oneOf"].as_array().unwrap();
    let tags =
        requests.iter().map(|request| request["allOf"][1]["properties"]["kind"]["enum"][0].clone());
    assert_eq!(tags.collect::<Value>(), names);
}

#[test]
fn a_planted_cost_comes_out_of_the_results_the_page_and_the_chart() {
    let daemon = Daemon::start();
    let id = daemon.submit(SMALL);
    assert_eq!(daemon.ended(&id)["state"], "done");
    let results = daemon.get(&format!("/sweeps/{id}/results?profile=ssp-strong")).json(200);
    let rows = results["results"].as_array().unwrap();
    assert!(
        rows.len() == 3
            && rows.iter().all(|row| (row["overhead_pct"].as_f64().unwrap() - 20.0).abs() < 0.5)
    );
    let page = daemon.page(&format!("/sweeps/{id}")).body;
    assert!(page.contains("<svg") && page.contains("slower") && page.contains("+20"));
    assert!(daemon.get(&format!("/sweeps/{id}/chart.svg")).body.contains("ssp-strong"));
}

#[test]
fn every_kind_of_job_is_refused_what_needs_allow_code() {
    let daemon = Daemon::start();
    let own = json!({"generator_source": "void ${subject}(void) {}"});
    for (request, field) in [
        (json!({"kind": "sweep", "spec": own}), "spec.generator_source"),
        (json!({"kind": "split", "spec": own, "profile": "ssp+clash"}), "generator_source"),
        (json!({"kind": "study", "compilers": ["./mycc"]}), "compilers.0"),
        (json!({"kind": "audit", "files": ["notes"]}), "files"),
        (json!({"kind": "detect", "compilers": ["./mycc"]}), "compilers.0"),
        (json!({"kind": "entropy", "compiler": "./mycc"}), "compilers.0"),
    ] {
        daemon.post("/jobs", &request.to_string()).is_problem(403, field);
    }
    assert_eq!(daemon.get("/jobs").json(200), json!([]));
}
