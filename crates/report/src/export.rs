//! Writes all of a sweep's rows, a part at a time, so that no sweep is too large.

use crate::table::{csv_lines, markdown_header, markdown_line};
use crate::{Format, summary, text};
use model::jobs::sweep::Summary;
use model::subject::param::describe;
use model::sweep::row::Row;
use serde_json::Value;

/// The fields of a row that follow its parameters in CSV.
const COLUMNS: &[&str] = &[
    "compiler",
    "opt",
    "profile",
    "baseline",
    "status",
    "detail",
    "flags",
    "frame_bytes",
    "canary",
    "probes",
    "code_bytes",
    "metric",
    "unit",
    "value",
    "ns",
    "baseline_ns",
    "overhead_ns",
    "low_ns",
    "high_ns",
    "overhead_pct",
    "low_pct",
    "high_pct",
    "verdict",
    "baseline_frame_bytes",
    "spec_opt",
    "passes",
];

/// These follow for a program.
const PROGRAM_COLUMNS: &[&str] = &[
    "direction",
    "baseline_value",
    "wall_ns",
    "cpu_ns",
    "peak_bytes",
    "instructions",
    "functions",
    "canary_pct",
    "fortifiable_calls",
    "fortified_pct",
    "timing",
    "timing_reason",
    "turn_ns",
    "lengthening_pct",
    "undisturbed_pct",
    "undisturbed_low_pct",
    "undisturbed_high_pct",
    "cpus",
    "jobs",
];

/// The columns that people read, with their widths in a terminal.
const READABLE: [(&str, usize); 9] = [
    ("point", 22),
    ("compiler", 8),
    ("opt", 3),
    ("profile", 16),
    ("frame", 9),
    ("time", 9),
    ("overhead [95%]", 30),
    ("verdict", 10),
    ("detail", 0),
];

pub struct Export {
    format: Format,
    params: Vec<String>,
    columns: Vec<&'static str>,
    has_rows: bool,
}

impl Export {
    /// Also gives what comes before the rows.
    pub fn begin(summary: &Summary, format: Format) -> (Self, String) {
        let params = summary.sweep.params.clone();
        let columns =
            [COLUMNS, if summary.sweep.spec.is_program() { PROGRAM_COLUMNS } else { &[] }].concat();
        let names = READABLE.map(|(name, _)| name.to_owned());
        let head = match format {
            Format::Json => {
                let object = serde_json::to_string(summary).expect("a summary is JSON");
                format!("{},\"results\":[", object.strip_suffix('}').expect("it is an object"))
            }
            Format::Csv => {
                let mut header = vec!["id".to_owned(), "host".to_owned()];
                header.extend(params.iter().map(|name| format!("params.{name}")));
                header.extend(columns.iter().map(|&name| name.to_owned()));
                csv_lines([header])
            }
            Format::Markdown => {
                format!("{}\n{}", summary::whole(summary, format), markdown_header(&names))
            }
            Format::Table => aligned(&names),
        };
        (Self { format, params, columns, has_rows: false }, head)
    }

    pub fn rows(&mut self, rows: &[Row]) -> String {
        match self.format {
            Format::Json => rows.iter().map(|row| self.json(row)).collect(),
            Format::Csv => csv_lines(rows.iter().map(|row| self.record(row))),
            Format::Markdown => rows.iter().map(|row| markdown_line(&readable(row))).collect(),
            Format::Table => rows.iter().map(|row| aligned(&readable(row))).collect(),
        }
    }

    pub fn end(&self) -> &'static str {
        if self.format == Format::Json { "\n]}\n" } else { "" }
    }

    /// The end of one page of rows, with where the next begins.
    pub fn end_page(&self, next: Option<&str>) -> String {
        if self.format == Format::Json {
            format!("\n],\"next\":{}}}\n", Value::from(next))
        } else {
            String::new()
        }
    }

    fn json(&mut self, row: &Row) -> String {
        let comma = if std::mem::replace(&mut self.has_rows, true) { "," } else { "" };
        format!("{comma}\n{}", serde_json::to_string(row).expect("a row is JSON"))
    }

    fn record(&self, row: &Row) -> Vec<String> {
        let row = serde_json::to_value(row).expect("a row is JSON");
        let params = self.params.iter().map(|name| &row["params"][name]);
        let cells = [&row["id"], &row["host"]]
            .into_iter()
            .chain(params)
            .chain(self.columns.iter().map(|name| &row[name]));
        cells.map(csv_cell).collect()
    }
}

fn csv_cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text::spreadsheet(text),
        other => other.to_string(),
    }
}

/// A row as people read it: point, compiler, level, profile, frame, time, overhead, verdict and detail.
pub fn readable(row: &Row) -> [String; 9] {
    [
        describe(&row.params),
        row.compiler.clone(),
        row.opt.to_string(),
        row.profile.clone(),
        row.frame_bytes.map(|bytes| bytes.to_string()).unwrap_or_default(),
        crate::row::quantity(row.value, &row.unit),
        row.pct().map(|pct| pct.describe("%")).unwrap_or_default(),
        crate::row::outcome(row),
        row.detail.clone().unwrap_or_default(),
    ]
}

fn aligned(cells: &[String; 9]) -> String {
    let padded = cells
        .iter()
        .zip(READABLE)
        .map(|(cell, (_, width))| format!("{:width$}  ", text::plain(cell)));
    padded.collect::<String>().trim_end().to_owned() + "\n"
}
