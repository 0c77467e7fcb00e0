//! Archives: what goes out comes in whole, or not at all, and is never run.

use crate::daemon::Daemon;
use crate::program::COST;
use crate::support::{Results, Sandbox};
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

fn assert_travels(sandbox: &Sandbox, original: &Results) {
    let id = original.id();
    let other = Sandbox::new();
    let lines = sandbox.unpacked(id);
    for news in ["is imported", "was here already"] {
        let ran = other.run(&format!("import {}", sandbox.path("sweep.coalmine").display()));
        assert!(ran.err.contains(news) && ran.out.trim() == id, "{ran:#?}");
    }
    assert_eq!(other.jobs().len(), 1);
    let copy = other.export(id);
    for field in ["hosts", "curves", "findings", "results"] {
        assert_eq!(copy.0[field], original.0[field], "{field}");
    }
    assert_eq!(copy.0["sweep"]["spec"], original.0["sweep"]["spec"]);
    assert_eq!(other.unpacked(id)[1..], lines[1..]);
}

#[test]
fn a_sweep_arrives_with_its_samples_and_provenance_and_twice_is_harmless() {
    let sandbox = Sandbox::new();
    assert_travels(
        &sandbox,
        &sandbox.sweep(&format!("{SMALL} --profiles lto --opt O0,O2 --param type=char,int")),
    );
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
fn blank_lines_in_an_archive_change_nothing() {
    let [here, there] = [(); 2].map(|()| Sandbox::new());
    let sweep = here.sweep("--generator leaf --compilers gcc --profiles ssp");
    here.unpacked(sweep.id());
    let archive = here.path("sweep.coalmine");
    there
        .sh(&format!(
            "zcat <'{}' | sed G | gzip >spaced && coalmine import spaced",
            archive.display()
        ))
        .ok();
    assert_eq!(there.export(sweep.id()).rows(), sweep.rows());
}

#[test]
fn a_programs_sweep_arrives_too() {
    let sandbox = Sandbox::with_program();
    sandbox.describe(
        "profiles = 'ssp-all'",
        "make",
        &[("cost", COST), ("broken", "command = 'false'")],
    );
    assert_travels(&sandbox, &sandbox.measure(""));
}

#[test]
fn a_damaged_foreign_or_newer_archive_leaves_nothing() {
    let sandbox = Sandbox::new();
    let lines = sandbox.unpacked(sandbox.sweep(SMALL).id());
    let refused = |words: &str| sandbox.run("import bad --db other.db").fails(2, words);
    let whole = std::fs::read(sandbox.path("sweep.coalmine")).unwrap();
    for length in [whole.len() / 2, whole.len() - 1] {
        sandbox.write("bad", &whole[..length]);
        refused("cut short");
    }
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    sandbox.write("bad", flipped);
    refused("damaged");
    for foreign in ["", "{}", "generator = 'leaf'"] {
        sandbox.write("bad", foreign);
        refused("not a coalmine archive");
    }
    sandbox.pack("bad", &lines[..lines.len() - 1]);
    refused("cut short");
    sandbox.pack("bad", &[&lines[..], &lines[lines.len() - 1..]].concat());
    refused("past its last point");
    sandbox.pack("bad", &[json!({"format": "coalmine-archive", "archive_version": 2})]);
    refused("upgrade");
    sandbox.run("import missing --db other.db").fails(2, "cannot read missing");
    assert_eq!(sandbox.run("list --format json --db other.db").json(), json!([]));

    let id = lines[0]["id"].as_str().unwrap();
    sandbox.run(&format!("export {id} --archive test.db")).fails(2, "must not be replaced");
    sandbox.run(&format!("export {id} --archive part --opt O2")).fails(2, "cannot be used with");
}

/// The JSON pointers of everything in a value, but for the tails of long lists.
fn places(value: &Value, path: &str, found: &mut Vec<String>) {
    found.push(path.to_owned());
    match value {
        Value::Array(items) => items
            .iter()
            .take(3)
            .enumerate()
            .for_each(|(index, item)| places(item, &format!("{path}/{index}"), found)),
        Value::Object(fields) => {
            fields.iter().for_each(|(name, item)| places(item, &format!("{path}/{name}"), found));
        }
        _ => {}
    }
}

#[test]
fn an_edited_archive_is_refused_or_can_be_shown() {
    let sandbox = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(1);
    let original = Value::from(sandbox.unpacked(sandbox.sweep(SMALL).id()));
    let mut pointers = Vec::new();
    places(&original, "", &mut pointers);
    pointers
        .retain(|pointer| !pointer.is_empty() && !original.pointer(pointer).unwrap().is_string());
    let edits = [
        json!(0),
        json!(1),
        json!(7),
        json!(u32::MAX),
        json!(-1),
        json!(1e300),
        json!(1e-300),
        json!([]),
        json!({}),
        json!(null),
    ];
    let mut accepted = 0;
    for round in 0..std::env::var("ROUNDS").map_or(80, |rounds| rounds.parse().unwrap()) {
        let pointer = rng.choice(&pointers).unwrap();
        let edit = rng.choice(&edits).unwrap();
        let mut lines = original.clone();
        lines[0]["id"] = format!("edit{round}").into();
        *lines.pointer_mut(pointer).unwrap() = edit.clone();
        sandbox.pack("edited", lines.as_array().unwrap());
        let ran = sandbox.run("import edited");
        assert!(matches!(ran.code, Some(0 | 2)), "{pointer} = {edit}: {ran:#?}");
        if ran.code == Some(0) {
            accepted += 1;
            for command in ["show ID", "chart ID -o chart.svg", "compare ID ID"] {
                let ran = sandbox.run(&command.replace("ID", &format!("edit{round}")));
                assert!(
                    !ran.err.contains("panicked") && ran.code.is_some(),
                    "{pointer} = {edit}: {ran:#?}"
                );
            }
        }
    }
    assert!(accepted > 0);
    assert_eq!(sandbox.jobs().len(), accepted + 1);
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
