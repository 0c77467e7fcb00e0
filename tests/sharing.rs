//! `import` and `export --archive`. What is imported is never run.

use crate::daemon::Daemon;
use crate::program::COST;
use crate::support::Sandbox;
use serde_json::{Value, json};

const SMALL: &str = "--generator leaf --compilers gcc --profiles ssp-strong --param n=1,20,300";

impl Sandbox {
    /// The lines of a sweep's archive.
    pub fn unpacked(&self, id: &str) -> Vec<Value> {
        let lines = self
            .sh(&format!("coalmine export {id} --archive sweep.coalmine && zcat <sweep.coalmine"))
            .ok();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn pack(&self, file: &str, lines: &[Value]) {
        self.write("lines", lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        self.sh(&format!("gzip <lines >{file}")).ok();
    }
}

#[test]
fn import_and_export_say_what_became_of_an_archive() {
    let sandbox = Sandbox::with_program();
    let benchmarks = [("cost", COST), ("broken", "command = 'false'")];
    sandbox.describe("profiles = 'ssp-all'", "make", &benchmarks);
    let original = sandbox.measure("");
    let id = original.id();
    let lines = sandbox.unpacked(id);
    let other = Sandbox::new();
    for news in ["is imported", "was here already"] {
        let ran = other.run(&format!("import {}", sandbox.path("sweep.coalmine").display()));
        assert!(ran.err.contains(news) && ran.out.trim() == id, "{ran:#?}");
    }
    let copy = other.export(id);
    for field in ["hosts", "curves", "findings", "results"] {
        assert_eq!(copy.0[field], original.0[field], "{field}");
    }
    assert_eq!(other.unpacked(id)[1..], lines[1..]);

    sandbox.run("import spec.toml").fails(2, "not a coalmine archive");
    sandbox.run("import missing").fails(2, "cannot read missing");
    sandbox.run(&format!("export {id} --archive test.db")).fails(2, "must not be replaced");
    sandbox.run(&format!("export {id} --archive part --opt O2")).fails(2, "cannot be used with");
}

#[test]
fn an_import_that_waits_for_its_pipe_holds_up_no_other_writer() {
    let [here, there] = [(); 2].map(|()| Sandbox::new());
    let [sent, doomed] = [&here, &there].map(|sandbox| sandbox.sweep(SMALL));
    here.unpacked(sent.id());
    // The pipe stays open until the delete is done, so a delete that waited would fail.
    let steps = format!(
        "(cat '{}'; sleep 1; coalmine delete {} >&2) | coalmine import /dev/stdin",
        here.path("sweep.coalmine").display(),
        doomed.id()
    );
    there.sh(&steps).ok();
    assert_eq!(there.jobs().iter().map(|job| job["id"].clone()).collect::<Vec<_>>(), [sent.id()]);
}

#[test]
fn imported_text_is_never_run() {
    let maker = Sandbox::new();
    let sandbox = Sandbox::new();
    maker.write(
        "mycc",
        format!("#!/bin/sh\ntouch {}\nexec gcc \"$@\"\n", maker.path("ran").display()),
    );
    maker.sh("chmod +x mycc").ok();
    let results = maker.sweep("--generator leaf --compilers ./mycc --profiles ssp-strong --param n=20 --name '<b>bold</b>'");
    let id = results.id();
    sandbox.pack("sweep", &maker.unpacked(id));
    std::fs::remove_file(maker.path("ran")).unwrap();

    sandbox.run("import sweep").ok();
    sandbox.run(&format!("explain {id} --profiles ssp-strong")).fails(2, "imported");
    sandbox.run(&format!("resume {id}"));
    sandbox.run(&format!("report {id} -o report.html")).ok();
    let daemon = Daemon::start(&sandbox, "--allow-code");
    for path in [
        format!("/sweeps/{id}"),
        format!("/sweeps/{id}/variants/1"),
        format!("/compare?a={id}&b={id}"),
    ] {
        let page = daemon.page(&path);
        assert!(page.status == 200 && !page.body.contains("<b>bold"), "{path}: {}", page.body);
    }
    daemon.page(&format!("/sweeps/new?from={id}"));
    daemon.get(&format!("/sweeps/{id}/variants/1")).json(200);
    let explain =
        daemon.post("/jobs", &json!({"kind": "explain", "sweep": id, "variant": "1"}).to_string());
    assert!(explain.status == 422 && explain.body.contains("imported"), "{explain:?}");
    assert!(!maker.path("ran").exists());
}
