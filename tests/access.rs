//! Who gets in, and what they may ask for.

use crate::daemon::{Daemon, SMALL};
use crate::support::{Sandbox, text};
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

#[test]
fn everything_but_health_and_static_files_needs_the_token() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "");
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

#[test]
fn the_token_is_made_once_and_kept_private() {
    let sandbox = Sandbox::new();
    let first = Daemon::start(&sandbox, "").token.clone();
    assert_eq!(
        sandbox.path("test.db-token").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    assert_eq!((first.len(), &Daemon::start(&sandbox, "").token), (32, &first));
    sandbox
        .sh("chmod 644 test.db-token; coalmine serve --listen 127.0.0.1:0")
        .fails(1, "others can read it");
}

#[test]
fn a_browser_signs_in_by_link_and_other_sites_cannot_use_its_cookie() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "--allow-host lab.example");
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

    let post = |origin: &[(&str, &str)]| {
        daemon
            .try_bare(
                "POST",
                "/api/v1/plans",
                &[origin, &[("Cookie", cookie), ("Content-Type", "application/json")]].concat(),
                SMALL,
            )
            .unwrap()
    };
    post(&[("Origin", &format!("http://{}", daemon.address))]).json(200);
    for origin in [&[("Origin", "http://127.0.0.1:1")][..], &[("Origin", "null")], &[]] {
        post(origin).is_problem(403, "Origin");
    }
    daemon.api("GET", "/sweeps", &[("Host", "rebound.example")], "").is_problem(403, "Host");
    daemon.api("GET", "/sweeps", &[("Host", "lab.example:80")], "").json(200);
    assert_eq!(
        sandbox.read("daemon.err").matches(&daemon.token).count(),
        1,
        "the log must not hold the token"
    );
}

#[test]
fn public_read_opens_reading_alone() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "--public-read");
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
    let sandbox = Sandbox::new();
    let own = sandbox.sweep("--generator fixtures/generators/minimal.c --param n=8 --param type=char --profiles ssp --compilers gcc");
    let daemon = Daemon::start(&sandbox, "");
    for (spec, field) in [
        (json!({"generator_source": "void ${subject}(void) {}"}), "generator_source"),
        (json!({"generator": "fixtures/generators/minimal.c"}), "generator"),
        (json!({"generator": "leaf", "profile": {"ssp": {"cflags": "-DX"}}}), "profile.ssp"),
        (json!({"generator": "leaf", "compilers": ["gcc", "touch marker"]}), "compilers.1"),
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
        .post("/jobs", r#"{"kind": "study", "compilers": "touch marker"}"#)
        .is_problem(403, "compilers.0");
    daemon
        .post("/jobs", &json!({"kind": "explain", "sweep": own.id()}).to_string())
        .is_problem(403, "generator_source");
    daemon.post(&format!("/sweeps/{}/resume", own.id()), "").is_problem(403, "generator_source");
    for generator in daemon.get("/generators").json(200).as_array().unwrap() {
        for param in generator["params"].as_object().unwrap().keys() {
            let spec = json!({"generator": generator["name"], "params": {param: "1]; int more[1"}});
            daemon.post("/plans", &spec.to_string()).is_problem(422, format!("params.{param}"));
        }
    }
    assert!(!sandbox.path("marker").exists() && sandbox.jobs().len() == 1);
}

#[test]
fn compilers_and_measured_code_run_with_limits_and_without_the_token() {
    let sandbox = Sandbox::new();
    let line = "env COALMINE_TOKEN=given-by-hand coalmine serve --allow-code --listen 127.0.0.1:0";
    let daemon = Daemon::adopt(&sandbox, "daemon", sandbox.spawn_line("daemon", line));
    assert!(daemon.token == "given-by-hand" && !sandbox.path("test.db-token").exists());
    let seen = sandbox.path("seen");
    sandbox.write(
        "spy",
        format!("#!/bin/sh\n(env; cat /proc/self/limits) >{}\nexec gcc \"$@\"\n", seen.display()),
    );
    sandbox.sh("chmod +x spy").ok();
    let source = std::fs::read_to_string(sandbox.path("fixtures/generators/greedy.c")).unwrap();
    let spec = json!({"generator_source": source, "compilers": "./spy", "profiles": "none", "effort": "quick", "params": {"n": [1, 2, 3]}});
    let id = daemon.submit(&spec.to_string());
    daemon.ended(&id);
    daemon.results(&id, "").assert_all("none", "status", "ok");
    let seen = sandbox.read("seen");
    let is_limited =
        |name: &str| seen.lines().any(|line| line.starts_with(name) && !line.contains("unlimited"));
    assert!(
        !seen.contains("given-by-hand")
            && is_limited("Max data size")
            && is_limited("Max file size"),
        "{seen}"
    );
}

#[test]
fn the_daemons_threads_keep_off_the_timing_core() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "");
    daemon.get("/sweeps").json(200);
    let allowed = sandbox
        .sh(&format!(
            "for task in /proc/{}/task/*; do taskset -p ${{task##*/}}; done",
            daemon.process.id()
        ))
        .out;
    let masks: Vec<&str> = allowed.lines().map(|line| line.rsplit(' ').next().unwrap()).collect();
    let core = lab::os::cores::timing_core();
    let has_timing_core = |mask: &&str| {
        mask.chars()
            .rev()
            .nth(core / 4)
            .is_some_and(|digit| digit.to_digit(16).unwrap() >> (core % 4) & 1 == 1)
    };
    assert!(
        masks.len() > 2
            && masks.iter().all(|mask| has_timing_core(mask) == (lab::os::cores::count() == 1)),
        "{allowed}"
    );
}
