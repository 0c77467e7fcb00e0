//! `serve`: its token, its flags and the limits of what it starts.

use crate::daemon::Daemon;
use crate::support::Sandbox;
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

#[test]
fn the_token_is_made_once_and_kept_private_and_flags_open_the_daemon() {
    let sandbox = Sandbox::new();
    let closed = Daemon::start(&sandbox, "");
    assert_eq!(closed.bare("GET", "/api/v1/sweeps", &[]).status, 401);
    let first = closed.token.clone();
    drop(closed);
    assert_eq!(
        sandbox.path("test.db-token").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    let daemon = Daemon::start(&sandbox, "--public-read --allow-host lab.example");
    assert_eq!((first.len(), &daemon.token), (32, &first));
    daemon.bare("GET", "/api/v1/sweeps", &[("Host", "lab.example:80")]).json(200);
    assert_eq!(daemon.bare("GET", &format!("/?token={first}"), &[]).status, 303);
    daemon.get("/sweeps").json(200);
    assert_eq!(sandbox.read("daemon.err").matches(&first).count(), 1, "the log holds the token");
    sandbox
        .sh("chmod 644 test.db-token; coalmine serve --listen 127.0.0.1:0")
        .fails(1, "others can read it");
}

fn is_limited(limits: &str, name: &str) -> bool {
    limits.lines().any(|line| line.starts_with(name) && !line.contains("unlimited"))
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
    assert!(
        !seen.contains("given-by-hand")
            && is_limited(&seen, "Max data size")
            && is_limited(&seen, "Max file size"),
        "{seen}"
    );
}

/// The mask is in hexadecimal, as `taskset` prints it.
fn has_core(mask: &str, core: usize) -> bool {
    mask.chars()
        .rev()
        .nth(core / 4)
        .is_some_and(|digit| digit.to_digit(16).unwrap() >> (core % 4) & 1 == 1)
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
    let core = lab::os::cores::Cores::of_machine().timing_core();
    assert!(
        masks.len() > 2
            && masks.iter().all(|mask| has_core(mask, core) == (lab::os::cores::count() == 1)),
        "{allowed}"
    );
}
