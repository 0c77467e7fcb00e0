//! A program's sweep as tables.

use crate::article::{self, Article, Block};

use crate::chart::View;
use crate::table::Table;
use crate::{suite, summary, text};
use indexmap::{IndexMap, IndexSet};
use model::jobs::sweep::Summary;
use model::profile::CONTROL;
use model::subject::label;
use model::subject::param::describe;
use model::subject::program::BENCHMARK;
use model::subject::suite::PROGRAM;
use model::sweep::finding::CurveSummary;
use model::sweep::row::{Row, Verdict};
use model::sweep::variant::Status;
use model::units::{self, Bytes};

/// What tells a row's point from the others of its sweep.
pub fn point_label(summary: &Summary, row: &Row) -> String {
    let sweep = &summary.sweep;
    let takes_several =
        |name: &String| sweep.spec.params.get(name).is_some_and(|values| values.has_several());
    match sweep.spec.is_program() {
        true => label(row),
        false if sweep.params.len() <= 2 || !sweep.params.iter().any(takes_several) => {
            describe(&row.params)
        }
        false => describe(
            &row.params.clone().into_iter().filter(|(name, _)| takes_several(name)).collect(),
        ),
    }
}

pub fn label(row: &Row) -> String {
    label::figure(&row.params, |name| text::shortened(name, 40))
}

/// A value in its unit.
pub fn quantity(value: Option<f64>, unit: &str) -> String {
    value.map_or(String::new(), |value| match unit {
        "ns" => units::time(value),
        "bytes" => Bytes(value as u64).to_string(),
        _ => format!("{} {unit}", units::rounded(value)),
    })
}

pub(crate) fn outcome(row: &Row) -> String {
    row.verdict.map_or(row.status.to_string(), |verdict| verdict.to_string())
}

pub(crate) fn is_of(row: &Row, summary: &CurveSummary) -> bool {
    let curve = &summary.curve;
    (&row.compiler, row.opt, &row.profile, &row.baseline)
        == (&curve.compiler, curve.opt, &curve.profile, &curve.baseline)
        && curve.params.iter().all(|(name, value)| row.params.get(name) == Some(value))
}

/// Each build's geometric mean, beside what the profile did to the first benchmark's binaries.
pub fn means(summary: &Summary, rows: &[Row]) -> Table {
    let line = |curve: &CurveSummary| {
        let own = rows.iter().find(|row| is_of(row, curve) && row.code_bytes.is_some());
        let is_baseline = |own: &Row, row: &&Row| {
            (&row.compiler, row.spec_opt, &row.profile, &row.params)
                == (&own.compiler, own.spec_opt, &own.baseline, &own.params)
        };
        let growth = own.and_then(|own| {
            Some(
                own.code_bytes?.0 as f64
                    / rows.iter().find(|row| is_baseline(own, row))?.code_bytes?.0 as f64,
            )
        });
        let fields = own.and_then(|own| own.program.as_ref());
        let share = |pct: Option<f64>, all: Option<u32>| {
            pct.zip(all).map_or(String::new(), |(pct, all)| {
                format!("{pct:.0}% of {}", units::count(all.into()))
            })
        };
        [
            text::shortened(&curve.curve.to_string(), 60),
            curve
                .mean_pct
                .filter(|_| curve.is_whole())
                .map(|mean| mean.describe("%"))
                .unwrap_or_default(),
            fields.map(|fields| share(fields.canary_pct, fields.functions)).unwrap_or_default(),
            fields
                .map(|fields| share(fields.fortified_pct, fields.fortifiable_calls))
                .unwrap_or_default(),
            growth.map(|growth| format!("{:+.1}%", 100.0 * (growth - 1.0))).unwrap_or_default(),
            curve.tally(),
        ]
    };
    Table::new(
        ["build", "geometric mean [95%]", "canaries", "fortified", "code", "verdicts"],
        summary.conclusions.curves.iter().map(line),
    )
}

/// With its program's name before it, in a suite.
fn benchmark_name(row: &Row) -> Option<String> {
    let name = row.params.get(BENCHMARK)?;
    Some(row.params.get(PROGRAM).map_or(name.to_string(), |program| format!("{program} {name}")))
}

/// A sentence for each way in which benchmarks were timed.
pub fn timings(rows: &[Row]) -> Vec<String> {
    let takes_turns =
        |row: &Row| row.program.as_ref().is_some_and(|fields| fields.turn_ns.is_some());
    let in_lockstep = rows.iter().filter(|row| takes_turns(row));
    let in_lockstep: IndexSet<String> = in_lockstep.filter_map(benchmark_name).collect();
    let mut benchmarks = IndexMap::<String, IndexSet<String>>::new();
    for row in rows.iter().filter(|row| row.value.is_some()) {
        if let Some((how, name)) = how_timed(row).zip(benchmark_name(row)) {
            let is_apart = !takes_turns(row) && in_lockstep.contains(&name);
            let name = if is_apart { format!("{name} under {}", row.profile) } else { name };
            benchmarks.entry(how).or_default().insert(name);
        }
    }
    let is_only_way = benchmarks.len() == 1;
    let sentence = |(how, names): (String, IndexSet<String>)| {
        if is_only_way {
            format!("Timed {how}.")
        } else {
            format!(
                "Timed {how}: {}.",
                text::shortened(&names.into_iter().collect::<Vec<_>>().join(", "), 200)
            )
        }
    };
    benchmarks.into_iter().map(sentence).collect()
}

/// It reads on from "timed".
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
    let line = |row: &Row| {
        let command = text::shortened(&row.profile, 60);
        [
            if has_one_point { command } else { format!("{command}: {}", label(row)) },
            quantity(row.value, &row.unit),
            row.pct().map(|pct| pct.describe("%")).unwrap_or_default(),
            outcome(row),
        ]
    };
    Table::new(["command", "measured", "overhead [95%]", "verdict"], rows.iter().map(line))
}

/// The rows that are compared with a baseline. The control is among them only if it is alone.
fn overheads(summary: &Summary, rows: &[Row]) -> Table {
    let compared = || rows.iter().filter(|row| row.verdict != Some(Verdict::Baseline));
    let is_only_control = compared().all(|row| row.profile == CONTROL);
    let shown = compared().filter(|row| is_only_control || row.profile != CONTROL);
    let line = |row: &Row| {
        [
            point_label(summary, row),
            format!("{} {}", row.opt.with(&row.compiler), row.profile),
            quantity(
                row.program.as_ref().map_or(row.baseline_ns, |fields| fields.baseline_value),
                &row.unit,
            ),
            quantity(row.value, &row.unit),
            row.pct().map(|pct| pct.describe("%")).unwrap_or_default(),
            outcome(row),
        ]
    };
    let point = if summary.sweep.spec.is_program() { "benchmark" } else { "point" };
    let header = [point, "build", "baseline", "measured", "overhead [95%]", "verdict"];
    Table::new(header, shown.map(line))
}

fn tables(summary: &Summary, rows: &[Row]) -> Vec<Block> {
    let spec = &summary.sweep.spec;
    let view = View::default();
    let mut blocks = match () {
        () if spec.program.is_suite() => {
            let map = suite::heat_map(summary, rows, &view).map(Block::HeatMap);
            map.into_iter().chain(suite::intervals(summary, rows, &view)).collect()
        }
        () if spec.is_versus() => vec![Block::Table(commands(rows))],
        () => vec![Block::Table(overheads(summary, rows))],
    };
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
