//! What the daemon has accepted is never lost.

use crate::daemon::{Daemon, SMALL};
use crate::lifecycle::{assert_all_end, assert_whole, gated_spec, hanging};
use crate::support::{Results, Sandbox, eventually, has, text, whole};
use std::time::Duration;

/// Ten small chunks.
const LONG: &str = r#"{"generator": "leaf", "compilers": "gcc", "profiles": "ssp-strong", "control": false, "effort": "quick", "seed": 1, "params": {"n": {"from": 1, "to": 30}}}"#;

/// Submits the sweep that follows `count` accepted ones, and gives its id unless a kill cut the
/// request off. The next daemon then gets the same request under the same key.
fn submit_next(daemon: &Daemon, count: usize) -> Option<String> {
    let spec = if count == 1 { LONG } else { SMALL };
    let key = count.to_string();
    let answer = daemon.try_api("POST", "/sweeps", &[("Idempotency-Key", &key)], spec).ok()?;
    Some(text(&answer.json(201)["id"]).to_owned())
}

#[test]
fn accepted_sweeps_survive_kills_at_many_moments() {
    let sandbox = Sandbox::with_small_chunks();
    let mut rng = fastrand::Rng::with_seed(1);
    // Some kills fall on the very first start.
    for _ in 0..4 {
        let _killed = sandbox.spawn("early", "serve --listen 127.0.0.1:0");
        std::thread::sleep(Duration::from_millis(rng.u64(..60)));
    }
    // One kill is sure to fall between two chunks, however fast the machine is.
    let daemon = Daemon::start(&sandbox, "--allow-code");
    let mut accepted = vec![daemon.submit(&gated_spec(&sandbox))];
    hanging(&sandbox);
    let mut seen = vec![daemon.results(&accepted[0], "")];
    assert_eq!(seen[0].rows().len(), 3 * 3);
    drop(daemon);
    std::fs::remove_file(sandbox.path("gate")).unwrap();

    for round in 0..16 {
        let daemon = Daemon::start(&sandbox, "--allow-code");
        let pause = Duration::from_millis(rng.u64(..if round % 2 == 0 { 300 } else { 1200 }));
        seen.extend(accepted.iter().map(|id| daemon.results(id, "")));
        let count = accepted.len();
        std::thread::scope(|scope| {
            let request = (count < 5).then(|| scope.spawn(|| submit_next(&daemon, count)));
            std::thread::sleep(pause);
            daemon.process.signal(libc::SIGKILL);
            accepted.extend(request.and_then(|request| request.join().unwrap()));
        });
    }
    let daemon = Daemon::start(&sandbox, "--allow-code");
    accepted.push(submit_next(&daemon, accepted.len()).unwrap());
    assert_eq!(daemon.get("/sweeps").json(200).as_array().unwrap().len(), accepted.len());
    for id in &accepted {
        daemon.ended(id);
        assert_whole(&daemon.results(id, ""));
    }
    // A variant that was measured again would have another time.
    for earlier in &seen {
        let last = daemon.results(earlier.id(), "");
        for row in earlier.rows() {
            let kept = last.rows().iter().find(|kept| kept["id"] == row["id"]).unwrap();
            assert!(row["ns"].is_f64() && kept["ns"] == row["ns"], "{row:#} became {kept:#}");
        }
    }
    assert_eq!(sandbox.scratch_folders(), 0);
}

#[test]
fn sigterm_stops_cleanly_and_the_sweep_keeps_its_place() {
    let sandbox = Sandbox::with_small_chunks();
    let mut daemon = Daemon::start(&sandbox, "--allow-code");
    let [first, second] = [daemon.submit(&gated_spec(&sandbox)), daemon.submit(SMALL)];
    let children = hanging(&sandbox);
    let _watcher = daemon.open(&format!("GET /api/v1/sweeps/{first}/events"), "");
    daemon.process.signal(libc::SIGTERM);
    assert_eq!(daemon.process.wait(), Some(0));
    assert_all_end(&children);
    assert_eq!(sandbox.scratch_folders(), 0);
    let places: Vec<_> = sandbox
        .jobs()
        .iter()
        .map(|job| (text(&job["id"]).to_owned(), whole(&job["position"])))
        .collect();
    assert_eq!(places, [(second, 2), (first.clone(), 1)]);

    std::fs::remove_file(sandbox.path("gate")).unwrap();
    let daemon = Daemon::start(&sandbox, "--allow-code");
    daemon.ended(&first);
    assert_whole(&daemon.results(&first, ""));
}

#[test]
fn a_sweep_that_keeps_failing_is_marked_failed_and_the_queue_moves_on() {
    let sandbox = Sandbox::with_small_chunks();
    sandbox.sh("cp fixtures/compilers/protects-by-default mycc").ok();
    let daemon = Daemon::start(&sandbox, "--allow-code");
    let blocker = daemon.submit(&gated_spec(&sandbox));
    hanging(&sandbox);
    // One compiler vanishes before its sweep starts. The other takes away the room to build in.
    sandbox.write("filler", format!("#!/bin/sh\ncase \"$*\" in *-c*) [ -e {} ] && echo 'No space left on device' && exit 1;; esac\nexec gcc \"$@\"\n", sandbox.path("full").display()));
    sandbox.sh("chmod +x filler").ok();
    let [gone, full, sound] = ["./mycc", "./filler", "gcc"]
        .map(|compiler| daemon.submit(&SMALL.replace("gcc", compiler)));
    sandbox.sh("rm mycc && touch full").ok();
    daemon.post(&format!("/sweeps/{blocker}/cancel"), "").json(200);
    assert_eq!(daemon.ended(&sound)["state"], "done");
    for (id, reason) in [(&gone, "no longer runs"), (&full, "set TMPDIR")] {
        let job = daemon.job(id);
        assert!(job["state"] == "failed" && text(&job["error"]).contains(reason), "{job:#}");
    }
    assert_eq!(sandbox.read("daemon.err").matches("trying again").count(), 2);
    sandbox.sh("rm full").ok();
    daemon.post(&format!("/sweeps/{full}/resume"), "").json(200);
    assert_eq!(daemon.ended(&full)["state"], "done");
}

#[test]
fn a_full_disk_loses_nothing_and_the_sweep_goes_on_when_there_is_room() {
    if !has("user namespaces") {
        return;
    }
    let sandbox = Sandbox::with_small_chunks();
    // A small file system that only this daemon sees, and that goes away with it.
    let line = "unshare -Urm sh -c 'mkdir disk && mount -t tmpfs -o size=16m tmpfs disk && exec coalmine serve --allow-code --db disk/small.db --listen 127.0.0.1:0'";
    let daemon = Daemon::adopt(&sandbox, "daemon", sandbox.spawn_line("daemon", line));
    let id = daemon.submit(&gated_spec(&sandbox));
    hanging(&sandbox);
    let ballast = format!("/proc/{}/cwd/disk/ballast", daemon.process.id());
    assert!(std::fs::write(&ballast, vec![1; 20 << 20]).is_err());
    std::fs::remove_file(sandbox.path("gate")).unwrap();
    eventually("it meets the full disk", || {
        sandbox.read("daemon.err").contains("waiting for disk space").then_some(())
    });
    assert_eq!(daemon.results(&id, "").0["sweep"]["state"], "running");
    let large = serde_json::json!({"generator_source": format!("void ${{subject}}(void) {{}} //{}", "x".repeat(900_000)), "compilers": "gcc", "profiles": "none"});
    daemon.post("/sweeps", &large.to_string()).is_problem(507, ());

    std::fs::remove_file(ballast).unwrap();
    daemon.ended(&id);
    assert_whole(&daemon.results(&id, ""));
    assert_eq!(daemon.get("/sweeps").json(200).as_array().unwrap().len(), 1);
}

#[test]
fn the_cli_and_two_daemons_share_one_database_from_its_first_moment() {
    let sandbox = Sandbox::with_small_chunks();
    sandbox.write("long.json", LONG.replace("30", "9"));
    let starting =
        ["one", "two"].map(|name| (name, sandbox.spawn(name, "serve --listen 127.0.0.1:0")));
    let mut run = sandbox.spawn("run", "run long.json --format json");
    let daemons = starting.map(|(name, process)| Daemon::adopt(&sandbox, name, process));
    assert_eq!(daemons[0].token, daemons[1].token);
    let ids = [0, 1].map(|index| daemons[index].submit(SMALL));
    assert_eq!(run.wait(), Some(0), "{}", sandbox.read("run.err"));
    let own = Results(serde_json::from_str(&sandbox.read("run.out")).unwrap());
    for id in [own.id(), &ids[0], &ids[1]] {
        daemons[1].ended(id);
        assert_whole(&daemons[0].results(id, ""));
    }
}
