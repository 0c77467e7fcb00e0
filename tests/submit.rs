//! `submit` and `cancel`.

use crate::daemon::{Daemon, SMALL};
use crate::lifecycle::{assert_whole, gated_spec, hanging};
use crate::support::{Ran, Results, Sandbox, text};

/// Submits from the folder `away`, and waits.
fn submit(sandbox: &Sandbox, daemon: &Daemon, flags: &str) -> Ran {
    let client = format!(
        "cd away && COALMINE_TOKEN={} coalmine submit --db none.db --server {}",
        daemon.token, daemon.address
    );
    sandbox.sh(&format!("{client} --compilers gcc --effort quick --wait {flags}"))
}

#[test]
fn submit_waits_and_answers_as_run_does() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(&sandbox, "--allow-code");
    // From elsewhere, with no database of its own, so the generator has to travel.
    sandbox.sh("mkdir away && cp fixtures/generators/minimal.c away/mine.c && cp fixtures/generators/troubled.c away/").ok();
    let mine = "--generator mine.c --param n=8..40:8 --param type=char";
    let results = Results(submit(&sandbox, &daemon, &format!("{mine} --format json")).json());
    assert_eq!(results.0, sandbox.export(results.id()).0);
    let summary = submit(&sandbox, &daemon, mine).ok();
    assert_eq!(summary, sandbox.run(&format!("show {}", sandbox.jobs()[0]["id"])).ok());
    submit(&sandbox, &daemon, "--generator troubled.c --param n=2")
        .fails(1, "nothing could be measured");
    submit(&sandbox, &daemon, "../fixtures/specs/bad/misspelt-profile.toml")
        .fails(2, "misspelt-profile.toml:4: unknown profile");
    submit(&sandbox, &daemon, "--generator ../fixtures/generators/open-brace.c --param n=1")
        .fails(2, "open-brace.c:2: syntax error");
    assert!(!sandbox.path("away/none.db").exists());
}

#[test]
fn submit_says_why_a_daemon_will_not_have_it() {
    let sandbox = Sandbox::new();
    sandbox.write("small.json", SMALL);
    let daemon = Daemon::start(&sandbox, "");
    let server = format!("--server http://{}/", daemon.address);
    let ids = [(); 2]
        .map(|()| sandbox.run(&format!("submit small.json --idempotency-key once {server}")).ok());
    assert_eq!((&ids[0], &daemon.ended(ids[1].trim())["state"]), (&ids[1], &"done".into()));
    sandbox
        .run(&format!("submit --generator fixtures/generators/minimal.c {server}"))
        .fails(2, "--allow-code");
    sandbox
        .sh(&format!("COALMINE_TOKEN=wrong coalmine submit small.json {server}"))
        .fails(1, "refused the token");
    drop(daemon);
    sandbox.run(&format!("submit small.json {server}")).fails(1, "start `coalmine serve`");
}

#[test]
fn submit_keeps_waiting_while_the_daemon_restarts() {
    let sandbox = Sandbox::with_small_chunks();
    sandbox.write("spec.json", gated_spec(&sandbox));
    let daemon = Daemon::start(&sandbox, "--allow-code");
    let address = daemon.address.clone();
    let mut submit = sandbox
        .spawn("submit", &format!("submit spec.json --wait --format json --server {address}"));
    hanging(&sandbox);
    drop(daemon);
    std::fs::remove_file(sandbox.path("gate")).unwrap();
    let _daemon = sandbox.spawn("again", &format!("serve --allow-code --listen {address}"));
    assert_eq!(submit.wait(), Some(0), "{}", sandbox.read("submit.err"));
    assert_whole(&Results(serde_json::from_str(&sandbox.read("submit.out")).unwrap()));
}

#[test]
fn cancel_reaches_a_daemon_and_a_plain_run_alike() {
    let sandbox = Sandbox::with_small_chunks();
    sandbox.write("spec.json", gated_spec(&sandbox));
    let daemon = Daemon::start(&sandbox, "--allow-code");
    let server = format!("--server {}", daemon.address);
    for (command, way) in [(format!("submit --wait {server}"), &*server), ("run".to_owned(), "")] {
        sandbox.sh("touch gate; rm -f gate.pids").ok();
        let mut waiting = sandbox.spawn("waiting", &format!("{command} spec.json"));
        hanging(&sandbox);
        let id = text(&sandbox.jobs()[0]["id"]).to_owned();
        sandbox.run(&format!("cancel {id} {way}")).ok();
        assert_eq!((waiting.wait(), &daemon.job(&id)["state"]), (Some(1), &"cancelled".into()));
    }
    sandbox.run(&format!("cancel nothing {server}")).fails(2, "there is no");
}
