//! A program's sweep as tables.

use crate::article::{self, Article, Block};
use crate::chart::View;
use crate::row::{is_on_curve, label, outcome, point_label, quantity};
use crate::table::{Table, or_empty};
use crate::{suite, summary, text};
use indexmap::{IndexMap, IndexSet};
use model::jobs::sweep::Summary;
use model::profile::CONTROL;
use model::subject::program::BENCHMARK;
use model::subject::suite::PROGRAM;
use model::sweep::finding::CurveSummary;
use model::sweep::row::{Row, Verdict};
use model::sweep::variant::Status;
use model::units;

/// Each build's geometric mean, beside what the profile did to the first benchmark's binaries.
pub fn means(summary: &Summary, rows: &[Row]) -> Table {
    Table::new(
        ["build", "geometric mean [95%]", "canaries", "fortified", "code", "verdicts"],
        summary.conclusions.curves.iter().map(|curve| mean_line(curve, rows)),
    )
}

fn mean_line(curve: &CurveSummary, rows: &[Row]) -> [String; 6] {
    let row = rows.iter().find(|row| is_on_curve(row, curve) && row.code_bytes.is_some());
    let fields = row.and_then(|row| row.program.as_ref());
    [
        text::shortened(&curve.curve.to_string(), 60),
        match curve.mean_pct {
            Some(mean) if curve.is_whole() => mean.describe("%"),
            _ => String::new(),
        },
        or_empty(fields.and_then(|fields| share(fields.canary_pct, fields.functions))),
        or_empty(fields.and_then(|fields| share(fields.fortified_pct, fields.fortifiable_calls))),
        or_empty(row.and_then(|row| code_growth(row, rows))),
        curve.tally(),
    ]
}

fn share(pct: Option<f64>, total: Option<u32>) -> Option<String> {
    Some(format!("{:.0}% of {}", pct?, units::count(total?.into())))
}

/// How much more code a row has than its baseline.
fn code_growth(row: &Row, rows: &[Row]) -> Option<String> {
    let baseline = rows.iter().find(|other| {
        (&other.compiler, other.spec_opt, &other.profile, &other.params)
            == (&row.compiler, row.spec_opt, &row.baseline, &row.params)
    })?;
    let ratio = row.code_bytes?.0 as f64 / baseline.code_bytes?.0 as f64;
    Some(format!("{:+.1}%", 100.0 * (ratio - 1.0)))
}

fn is_lockstep(row: &Row) -> bool {
    row.program.as_ref().is_some_and(|fields| fields.turn_ns.is_some())
}

/// With its program's name before it, in a suite.
fn benchmark_name(row: &Row) -> Option<String> {
    let name = row.params.get(BENCHMARK)?;
    Some(row.params.get(PROGRAM).map_or(name.to_string(), |program| format!("{program} {name}")))
}

/// A sentence for each way in which benchmarks were timed.
pub fn timings(rows: &[Row]) -> Vec<String> {
    let in_lockstep = rows.iter().filter(|row| is_lockstep(row));
    let in_lockstep: IndexSet<String> = in_lockstep.filter_map(benchmark_name).collect();
    let mut benchmarks = IndexMap::<String, IndexSet<String>>::new();
    for row in rows.iter().filter(|row| row.value.is_some()) {
        if let Some((how, name)) = how_timed(row).zip(benchmark_name(row)) {
            let is_apart = !is_lockstep(row) && in_lockstep.contains(&name);
            let name = if is_apart { format!("{name} under {}", row.profile) } else { name };
            benchmarks.entry(how).or_default().insert(name);
        }
    }
    let is_only_way = benchmarks.len() == 1;
    let mut sentences = Vec::new();
    for (how, names) in benchmarks {
        let names: Vec<_> = names.into_iter().collect();
        sentences.push(if is_only_way {
            format!("Timed {how}.")
        } else {
            format!("Timed {how}: {}.", text::shortened(&names.join(", "), 200))
        });
    }
    sentences.extend(cores(rows));
    sentences
}

/// Says how many cores a run had, and how many passes ran side by side, unless both are one.
fn cores(rows: &[Row]) -> Option<String> {
    let fields =
        rows.iter().filter(|row| row.value.is_some()).filter_map(|row| row.program.as_ref());
    let cpus = fields.clone().filter_map(|fields| fields.cpus);
    let (fewest, most) = (cpus.clone().min()?, cpus.max()?);
    let limit = if fewest < most { "up to " } else { "" };
    let had = format!("A run had {limit}{}", units::counted(most as u64, "core"));
    match fields.filter_map(|fields| fields.jobs).max()? {
        1 => (most > 1).then(|| format!("{had}.")),
        jobs => Some(format!("{had}, and up to {jobs} passes ran side by side.")),
    }
}

/// The words that follow "timed" in a sentence.
pub fn how_timed(row: &Row) -> Option<String> {
    let fields = row.program.as_ref()?;
    let reason = fields.timing_reason.as_ref()?;
    Some(match fields.turn_ns {
        Some(ns) => {
            format!("in lockstep, in turns of {} ms, as {reason}", units::trimmed(ns / 1e6))
        }
        None => format!("sequentially, as {reason}"),
    })
}

/// The rows of `versus`, with its baseline and its control.
fn commands(rows: &[Row]) -> Table {
    let has_one_point = rows.iter().all(|row| row.params == rows[0].params);
    let lines = rows.iter().map(|row| {
        let command = text::shortened(&row.profile, 60);
        [
            if has_one_point { command } else { format!("{command}: {}", label(row)) },
            quantity(row.value, &row.unit),
            row.pct().map(|pct| pct.describe("%")).unwrap_or_default(),
            outcome(row),
        ]
    });
    Table::new(["command", "measured", "overhead [95%]", "verdict"], lines)
}

/// The rows that are compared with a baseline. The control is among them only if it is alone.
fn overheads(summary: &Summary, rows: &[Row]) -> Table {
    let mut shown: Vec<_> =
        rows.iter().filter(|row| row.verdict != Some(Verdict::Baseline)).collect();
    if shown.iter().any(|row| row.profile != CONTROL) {
        shown.retain(|row| row.profile != CONTROL);
    }
    let point = if summary.sweep.spec.is_program() { "benchmark" } else { "point" };
    let header = [point, "build", "baseline", "measured", "overhead [95%]", "verdict"];
    Table::new(header, shown.into_iter().map(|row| overhead_line(summary, row)))
}

fn overhead_line(summary: &Summary, row: &Row) -> [String; 6] {
    let baseline = row.program.as_ref().map_or(row.baseline_ns, |fields| fields.baseline_value);
    [
        point_label(summary, row),
        format!("{} {}", row.opt.with(&row.compiler), row.profile),
        quantity(baseline, &row.unit),
        quantity(row.value, &row.unit),
        row.pct().map(|pct| pct.describe("%")).unwrap_or_default(),
        outcome(row),
    ]
}

fn tables(summary: &Summary, rows: &[Row]) -> Vec<Block> {
    let spec = &summary.sweep.spec;
    let view = View::default();
    let mut blocks = Vec::new();
    if spec.program.is_suite() {
        blocks.extend(suite::heat_map(summary, rows, &view).map(Block::HeatMap));
        blocks.extend(suite::intervals(summary, rows, &view));
    } else if spec.is_versus() {
        blocks.push(Block::Table(commands(rows)));
    } else {
        blocks.push(Block::Table(overheads(summary, rows)));
    }
    blocks.extend(timings(rows).into_iter().map(Block::Text));
    if spec.program.single().is_some() && !spec.is_versus() {
        blocks.extend([Block::Table(means(summary, rows)), Block::Text("Positive is worse. Canaries are counted in functions, and fortified calls among those that can be.".to_owned())]);
    }
    blocks.extend(suite::sources(summary));
    blocks
}

pub fn article(summary: &Summary, rows: &[Row]) -> Article {
    let mut blocks = vec![summary::answers(summary), Block::Text(summary::facts(summary))];
    blocks.extend(tables(summary, rows));
    blocks.extend(article::warnings(&summary.conclusions.warnings));
    let mut shown = IndexSet::new();
    let logs = rows
        .iter()
        .filter(|row| row.status != Status::Ok)
        .filter_map(|row| Some((row, row.detail.as_ref().filter(|log| log.contains('\n'))?)));
    for (row, log) in
        logs.filter(|(row, log)| shown.insert((row.status, log.lines().next()))).take(3)
    {
        blocks.extend([
            Block::Text(format!(
                "{} {}, {}:",
                row.opt.with(&row.compiler),
                row.profile,
                label(row)
            )),
            Block::Log(log.clone()),
        ]);
    }
    Article { title: summary.sweep.job.name.clone(), blocks }
}
