//! Who gets in, and what they may ask for.

use crate::client::Answer;
use crate::daemon::{Daemon, OWN_GENERATOR, SMALL, text};
use serde_json::json;

#[test]
fn everything_but_health_and_static_files_needs_the_token() {
    let daemon = Daemon::start();
    let description = daemon.get("/openapi.json").json(200);
    let wrong = format!("Bearer {}x", daemon.token);
    for (path, methods) in description["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            let path = format!("/api/v1{}", path.replace(['{', '}'], ""));
            daemon.bare(&method, &path, &[]).is_problem(401, "Authorization");
            daemon
                .bare(&method, &path, &[("Authorization", &wrong)])
                .is_problem(401, "Authorization");
        }
    }
    for path in [
        "/",
        "/api",
        "/sweeps/any",
        "/api/v1/openapi.json",
        &format!("/api/v1/sweeps?token={}", daemon.token),
    ] {
        assert_eq!(daemon.bare("GET", path, &[]).status, 401, "{path}");
    }
    assert_eq!(
        ["/healthz", "/static/style.css"].map(|path| daemon.bare("GET", path, &[]).status),
        [200; 2]
    );
    assert!(daemon.bare("GET", "/", &[("Accept", "text/html")]).body.contains("<h1>Unauthorized"));
}

fn post_with_cookie(daemon: &Daemon, cookie: &str, origin: Option<&str>) -> Answer {
    let mut headers = vec![("Cookie", cookie), ("Content-Type", "application/json")];
    headers.extend(origin.map(|origin| ("Origin", origin)));
    daemon.try_bare("POST", "/api/v1/plans", &headers, SMALL).unwrap()
}

#[test]
fn a_browser_signs_in_by_link_and_other_sites_cannot_use_its_cookie() {
    let daemon = Daemon::with_settings(|settings| settings.hosts.push("lab.example".to_owned()));
    daemon.bare("GET", "/?token=wrong", &[]).is_problem(401, "token");
    let signed_in = daemon.bare("GET", &format!("//elsewhere.example?token={}", daemon.token), &[]);
    assert_eq!((signed_in.status, signed_in.header("location")), (303, "/elsewhere.example"));
    let (cookie, attributes) = signed_in.header("set-cookie").split_once(';').unwrap();
    assert!(
        attributes.contains("HttpOnly")
            && attributes.contains("SameSite")
            && !cookie.contains(&daemon.token)
    );
    let home = daemon.bare("GET", "/", &[("Cookie", cookie)]);
    assert!(
        home.status == 200
            && home.header("content-security-policy").starts_with("default-src 'none'")
    );
    assert!(!home.header("content-security-policy").contains("unsafe"));

    let own_origin = format!("http://{}", daemon.address);
    post_with_cookie(&daemon, cookie, Some(&own_origin)).json(200);
    for origin in [Some("http://127.0.0.1:1"), Some("null"), None] {
        post_with_cookie(&daemon, cookie, origin).is_problem(403, "Origin");
    }
    daemon.api("GET", "/sweeps", &[("Host", "rebound.example")], "").is_problem(403, "Host");
    daemon.api("GET", "/sweeps", &[("Host", "lab.example:80")], "").json(200);
}

#[test]
fn public_read_opens_reading_alone() {
    let daemon = Daemon::with_settings(|settings| settings.public_read = true);
    let id = daemon.submit(SMALL);
    daemon.bare("GET", &format!("/api/v1/sweeps/{id}/results"), &[]).json(200);
    for (method, path) in [
        ("POST", "/plans".to_owned()),
        ("POST", format!("/sweeps/{id}/cancel")),
        ("DELETE", format!("/sweeps/{id}")),
    ] {
        daemon.bare(method, &format!("/api/v1{path}"), &[]).is_problem(401, "Authorization");
    }
}

#[test]
fn without_allow_code_nothing_of_the_senders_is_run() {
    let daemon = Daemon::start();
    let own = daemon.store_sweep(OWN_GENERATOR);
    let folder = tempfile::tempdir().unwrap();
    let marker = folder.path().join("marker");
    let touch = format!("touch {}", marker.display());
    for (spec, field) in [
        (json!({"generator_source": "void ${subject}(void) {}"}), "generator_source"),
        (json!({"generator": "fixtures/generators/minimal.c"}), "generator"),
        (json!({"generator": "leaf", "profile": {"ssp": {"cflags": "-DX"}}}), "profile.ssp"),
        (json!({"generator": "leaf", "compilers": ["gcc", touch]}), "compilers.1"),
        (
            json!({"program": {"source": ".", "build": "true", "benchmark": {"name": "a", "command": "true"}}}),
            "program",
        ),
        (json!({"generator": "leaf", "compilers": "gcc -DX"}), "compilers.0"),
        (
            json!({"generator": "leaf", "compilers": "fixtures/compilers/drops-flags"}),
            "compilers.0",
        ),
    ] {
        for path in ["/sweeps", "/plans"] {
            assert!(
                text(&daemon.post(path, &spec.to_string()).is_problem(403, field)["detail"])
                    .contains("--allow-code")
            );
        }
        daemon
            .post("/jobs", &json!({"kind": "sweep", "spec": spec}).to_string())
            .is_problem(403, format!("spec.{field}"));
    }
    daemon
        .post("/jobs", &json!({"kind": "study", "compilers": touch}).to_string())
        .is_problem(403, "compilers.0");
    daemon
        .post("/jobs", &json!({"kind": "explain", "sweep": own}).to_string())
        .is_problem(403, "generator_source");
    daemon.post(&format!("/sweeps/{own}/resume"), "").is_problem(403, "generator_source");
    for generator in daemon.get("/generators").json(200).as_array().unwrap() {
        for param in generator["params"].as_object().unwrap().keys() {
            let spec = json!({"generator": generator["name"], "params": {param: "1]; int more[1"}});
            daemon.post("/plans", &spec.to_string()).is_problem(422, format!("params.{param}"));
        }
    }
    assert!(!marker.exists() && daemon.job_count() == 1);
}
