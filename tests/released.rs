//! What a release stored opens, whole, in every later one. Its files are never made again.

use crate::daemon::Daemon;
use crate::support::{Sandbox, fixture, text};
use serde_json::Value;

fn releases() -> Vec<String> {
    let folders = fixture("released").read_dir().unwrap();
    let names: Vec<_> =
        folders.map(|folder| folder.unwrap().path().display().to_string()).collect();
    assert!(!names.is_empty());
    names
}

/// Fields that only repeated others. CHANGELOG.md says what to read in their place.
const DROPPED: [&str; 2] = ["predicted_ns", "predicted_pct"];

/// Everything in `old` is still in `new`, which may have more fields.
#[track_caller]
fn assert_keeps(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !DROPPED.contains(&name.as_str()))
            .for_each(|(name, old)| assert_keeps(&new[name], old, &format!("{path}.{name}"))),
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{path}");
            items.iter().enumerate().for_each(|(index, old)| {
                assert_keeps(&new[index], old, &format!("{path}[{index}]"));
            });
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

/// The sweep of an archive is in the sandbox's database, down to its samples.
fn assert_holds(sandbox: &Sandbox, archive: &str) {
    let lines = sandbox.sh(&format!("zcat <'{archive}'")).ok();
    let mut old: Vec<Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    old[0]["sweep"].as_object_mut().unwrap().remove("imported");
    let id = text(&old[0]["id"]).to_owned();
    assert_keeps(&sandbox.unpacked(&id).into(), &old.into(), &id);
    assert!(sandbox.export(&id).rows().iter().any(|row| row["overhead_pct"].is_f64()));
}

fn archives(release: &str) -> Vec<String> {
    let files = std::fs::read_dir(release).unwrap();
    let paths = files.map(|file| file.unwrap().path().display().to_string());
    let archives: Vec<String> = paths.filter(|path| path.ends_with(".coalmine")).collect();
    assert!(archives.len() >= 2);
    archives
}

#[test]
fn every_released_database_opens_whole() {
    for release in releases() {
        let sandbox = Sandbox::new();
        sandbox
            .sh(&format!(
                "cat '{release}/coalmine.db' >test.db && zcat '{release}/jobs.json.gz' >jobs.json"
            ))
            .ok();
        let printed: Vec<Value> = serde_json::from_str(&sandbox.read("jobs.json")).unwrap();
        let jobs = sandbox.jobs();
        let daemon = Daemon::start(&sandbox, "");
        assert_eq!(jobs.len(), printed.len());
        for (job, old) in jobs.iter().zip(&printed) {
            let id = text(&job["id"]);
            // A sweep's rows may be analysed anew, so its samples are compared below.
            if job["kind"] != "sweep" {
                assert_keeps(&sandbox.run(&format!("export {id}")).json(), old, id);
            }
            sandbox.run(&format!("show {id}")).ok();
            assert_eq!(daemon.get(&format!("/jobs/{id}/report.html")).status, 200);
        }
        for archive in archives(&release) {
            assert_holds(&sandbox, &archive);
        }
    }
}

#[test]
fn every_released_archive_imports_whole() {
    for release in releases() {
        let sandbox = Sandbox::new();
        for archive in archives(&release) {
            sandbox.run(&format!("import '{archive}'")).ok();
            assert_holds(&sandbox, &archive);
        }
    }
}
