//! Exports are whole and exact, and users' text stays text in them.

use crate::daemon::{Daemon, items, text};
use engine::executor::fake::Fake;
use model::sweep::variant::Status;
use serde_json::{Value, json};

const ODD_SPEC: &str = r#"profiles = ["=1<b>|"]
name = "<script>alert(1)</script> & | *co*"
generator = "leaf"
params.n = [1, 2]
[profile."=1<b>|"]
extends = "ssp"
cflags = ['-DLIST=a,b', '-DTEXT="quoted"']
"#;

/// A sweep whose names would break HTML, Markdown and CSV. Its second point has a compiler's error.
pub fn odd_sweep() -> (Daemon, String) {
    let daemon = Daemon::with_executor(Fake::new(|call| {
        if call.n() == 2 { Err(Status::BuildFailed) } else { Ok(100.0) }
    }));
    let id = daemon.store_sweep(ODD_SPEC);
    daemon.execute(
        "UPDATE job_data SET analysis_version = 0;
        UPDATE variant SET detail = 'a.c:13:2: error: #error \"this\", | does not compile
   13 | #error this point does not compile
      |  ^~~~~' WHERE status = 'build-failed'",
    );
    (daemon, id)
}

#[test]
fn csv_is_rectangular_exact_and_inert_in_a_spreadsheet() {
    let (daemon, id) = odd_sweep();
    let rows = daemon.rows(&id, "");
    let csv = daemon.get(&format!("/sweeps/{id}/results.csv")).body;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let header = reader.headers().unwrap().clone();
    let records: Vec<_> = reader.records().map(Result::unwrap).collect();
    // The field `params` becomes one column for each of the two parameters.
    assert_eq!((records.len(), header.len()), (6, rows[0].as_object().unwrap().len() + 1));
    for (record, row) in records.iter().zip(&rows) {
        for (name, cell) in header.iter().zip(record) {
            match row.pointer(&format!("/{}", name.replace('.', "/"))).unwrap() {
                Value::Null => assert_eq!(cell, ""),
                Value::Number(number) => assert_eq!(cell.parse().ok(), number.as_f64()),
                Value::String(text) if text.starts_with(['-', '=']) => {
                    assert_eq!(cell, format!("'{text}"));
                }
                Value::String(text) => assert_eq!(cell, text),
                other => assert_eq!(cell, other.to_string()),
            }
        }
    }
    assert!(csv.contains("build-failed") && csv.contains("-DLIST=a,b"));
    assert!(csv.contains("does not compile"));
}

#[test]
fn markdown_keeps_names_and_logs_inside_their_cells() {
    let (daemon, id) = odd_sweep();
    let markdown = daemon.get(&format!("/sweeps/{id}/results.md")).body;
    assert!(markdown.contains("does not compile"), "{markdown}");
    assert!(markdown.starts_with(r"## \<script\>alert(1)\</script\> \& \| \*co\*"));
    let rows: Vec<&str> = markdown.lines().filter(|line| line.starts_with("| n=")).collect();
    assert_eq!(rows.len(), 6);
    assert!(
        rows.iter().all(|row| row.matches('|').count() - row.matches(r"\|").count() == 10),
        "{markdown}"
    );
}

#[test]
fn every_row_comes_whole_in_pages_or_by_a_filter_until_its_sweep_is_deleted() {
    let daemon = Daemon::with_executor(Fake::planting("ssp-strong+clash", 5.0));
    let spec = "generator = 'leaf'\ncompilers = 'gcc'\nprofiles = ['ssp-strong+clash']\neffort = 'quick'\nseed = 1\n[params]\nn = { from = 1, to = 200 }";
    assert_eq!(daemon.post("/plans", spec).json(200)["variants"], 600);
    let created = daemon.post("/sweeps", spec);
    let id = text(&created.json(201)["id"]).to_owned();
    assert_eq!(created.header("location"), format!("/api/v1/sweeps/{id}"));
    assert_eq!(daemon.ended(&id)["state"], "done");
    let results = daemon.get(&format!("/sweeps/{id}/results")).json(200);
    assert_eq!(items(&results["results"]).len(), 600);
    assert_eq!(daemon.get(&format!("/sweeps/{id}")).json(200), results["sweep"]);

    let mut paged = Vec::new();
    let mut after = String::new();
    loop {
        let page = daemon.get(&format!("/sweeps/{id}/results?limit=150{after}")).json(200);
        paged.extend_from_slice(items(&page["results"]));
        let Some(next) = page["next"].as_str() else { break };
        after = format!("&after={next}");
    }
    assert_eq!(paged, items(&results["results"]));

    let picked = daemon.rows(&id, "?profile=ssp-strong+clash,none&at=n=7&opt=O2&status=ok");
    assert_eq!(picked.len(), 2);
    assert_eq!(daemon.rows(&id, "?verdict=baseline").len(), 200);
    let variant = daemon.variant(&id, &picked[1]["id"]);
    assert!(text(&variant["source"]).contains("slots[7]"));
    assert!(text(&variant["commands"]["compile"]).contains("-fstack-clash-protection"));
    assert_eq!(items(&variant["samples"]["ns"]).len(), 32);

    assert_eq!(daemon.api("DELETE", &format!("/sweeps/{id}"), &[], "").status, 204);
    assert_eq!(daemon.get("/sweeps").json(200), json!([]));
}
