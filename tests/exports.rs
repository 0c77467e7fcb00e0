//! Exports are whole and exact, and users' text stays text in them.

use crate::support::{Results, Sandbox};

pub const ODD_SPEC: &str = r#"
name = "<script>alert(1)</script> & | *co*"
generator = "fixtures/generators/troubled.c"
compilers = "gcc"
profiles = ["=1<b>|"]
[params]
n = [1, 2]
[profile."=1<b>|"]
extends = "ssp"
cflags = ['-DLIST=a,b', '-DTEXT="quoted"']
"#;

pub fn odd_sweep(sandbox: &Sandbox) -> Results {
    sandbox.write("odd.toml", ODD_SPEC);
    sandbox.sweep("odd.toml")
}

#[test]
fn csv_is_rectangular_exact_and_inert_in_a_spreadsheet() {
    let sandbox = Sandbox::new();
    let results = odd_sweep(&sandbox);
    let csv = sandbox.run(&format!("export {} --format csv", results.id())).ok();
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let header = reader.headers().unwrap().clone();
    let records: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!((records.len(), header.len()), (6, results.rows()[0].as_object().unwrap().len()));
    for (record, row) in records.iter().zip(results.rows()) {
        for (name, cell) in header.iter().zip(record) {
            match row.pointer(&format!("/{}", name.replace('.', "/"))).unwrap() {
                serde_json::Value::Null => assert_eq!(cell, ""),
                serde_json::Value::Number(number) => assert_eq!(cell.parse().ok(), number.as_f64()),
                serde_json::Value::String(text) if text.starts_with(['-', '=']) => {
                    assert_eq!(cell, format!("'{text}"));
                }
                serde_json::Value::String(text) => assert_eq!(cell, text),
                other => assert_eq!(cell, other.to_string()),
            }
        }
    }
    assert!(csv.contains("build-failed") && csv.contains("-DLIST=a,b"));
}

#[test]
fn markdown_keeps_names_and_logs_inside_their_cells() {
    let sandbox = Sandbox::new();
    let markdown =
        sandbox.run(&format!("export {} --format markdown", odd_sweep(&sandbox).id())).ok();
    assert!(markdown.starts_with(r"## \<script\>alert(1)\</script\> \& \| \*co\*"));
    let rows: Vec<&str> = markdown.lines().filter(|line| line.starts_with("| n=")).collect();
    assert_eq!(rows.len(), 6);
    assert!(
        rows.iter().all(|row| row.matches('|').count() - row.matches(r"\|").count() == 10),
        "{markdown}"
    );
}

#[test]
fn an_export_can_be_filtered_and_survives_a_reader_that_leaves() {
    let sandbox = Sandbox::new();
    let results =
        sandbox.sweep("--generator leaf --param n=1..150 --param type=char,int --compilers gcc");
    let id = results.id();
    assert_eq!(results.rows().len(), 1500);
    let some =
        Results(sandbox.run(&format!("export {id} --profiles ssp,none --at type=char,n=9")).json());
    assert_eq!(some.rows().len(), 2);
    sandbox.run(&format!("export {id} --profiles spp")).fails(2, "did you mean `ssp`?");
    assert_eq!(sandbox.sh(&format!("coalmine export {id} | head -c 1")).err, "");
}
