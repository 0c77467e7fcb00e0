//! A suite as one heat map of programs × protections, with its intervals and its sources.

use crate::article::Block;
use crate::chart::{Matrix, Square, View};
use crate::program::is_of;
use crate::table::Table;
use crate::text;
use indexmap::{IndexMap, IndexSet};
use model::jobs::sweep::Summary;
use model::profile::CONTROL;
use model::subject::suite::PROGRAM;
use model::sweep::finding::{CurveSummary, ProgramMean};
use model::sweep::row::{Interval, Row, Verdict};
use model::sweep::source::Source;
use model::sweep::variant::Status;

/// A cost of so many percent has the strongest shade, in every map alike.
const STRONGEST_PCT: f64 = 30.0;
/// A table of intervals has at most so many columns of figures, which fit a terminal.
const COLUMNS: usize = 6;

/// The builds and programs that are shown. The last column is the mean.
struct Grid<'a> {
    columns: Vec<String>,
    lines: Vec<(&'a CurveSummary, Vec<ProgramMean>)>,
}

impl<'a> Grid<'a> {
    /// Only what `rows` has is shown. The builds of a profile are next to each other, and controls are last.
    fn of(summary: &'a Summary, rows: &[Row], view: &View) -> Self {
        let names = rows.iter().filter_map(|row| Some(row.params.get(PROGRAM)?.to_string()));
        let names = names.collect::<IndexSet<String>>();
        let is_shown = |curve: &&CurveSummary| {
            !view.hidden.contains(&curve.curve.profile)
                && curve.programs.iter().any(|cell| cell.status != Status::Unsupported)
                && rows.iter().any(|row| is_of(row, curve))
        };
        let mut curves: Vec<_> = summary.conclusions.curves.iter().filter(is_shown).collect();
        let order = &summary.sweep.spec.profiles;
        curves.sort_by_key(|curve| {
            let profile = &curve.curve.profile;
            (profile == CONTROL, order.iter().position(|name| name == profile))
        });
        let line = |curve: &'a CurveSummary| {
            let own = curve.programs.iter().filter(|cell| names.contains(&cell.name)).cloned();
            (curve, own.chain(curve.overall.clone()).collect::<Vec<_>>())
        };
        let lines: Vec<_> = curves.into_iter().map(line).collect();
        let first = lines.first().into_iter().flat_map(|(_, cells)| cells);
        Self { columns: first.map(|cell| text::shortened(&cell.name, 16)).collect(), lines }
    }
}

fn figure(pct: f64) -> String {
    match pct.abs() {
        9.95.. => format!("{pct:+.0}"),
        0.05.. => format!("{pct:+.1}"),
        _ => "0.0".to_owned(),
    }
}

fn square(cell: &ProgramMean) -> Square {
    let grey = |text: &str| Square { text: text.to_owned(), shade: None };
    match (cell.pct, cell.verdict) {
        (Some(Interval { value, .. }), Some(Verdict::Slower | Verdict::Faster)) => Square {
            text: figure(value),
            shade: Some((usize::from(value > 0.0), value.abs().ln_1p() / STRONGEST_PCT.ln_1p())),
        },
        (Some(pct), _) => grey(&format!("({})", figure(pct.value))),
        (_, Some(Verdict::SameCode)) => grey("="),
        _ if cell.status == Status::Ok => grey("none"),
        _ => grey("failed"),
    }
}

/// `None` until there are rows.
pub fn heat_map(summary: &Summary, rows: &[Row], view: &View) -> Option<Matrix> {
    let Grid { columns, lines } = Grid::of(summary, rows, view);
    let builds = lines.iter().map(|(curve, _)| build(curve)).collect::<IndexSet<String>>();
    let line = |(curve, cells): &(&CurveSummary, Vec<ProgramMean>)| {
        let name = curve.curve.comparison();
        let name = if builds.len() > 1 { format!("{name}, {}", build(curve)) } else { name };
        (name, cells.iter().map(|cell| Some(square(cell))).collect())
    };
    let only = builds.first().filter(|_| builds.len() == 1).map(|only| format!(", with {only}"));
    (!lines.is_empty()).then(|| Matrix {
        title: format!("Overhead in percent{}", only.unwrap_or_default()),
        caption: "Darker costs more; a minus is a gain. In brackets: cannot be told from zero, or negligible. = is the baseline's own code.".to_owned(),
        columns,
        rows: lines.iter().map(line).collect(),
        theme: view.theme,
    })
}

fn build(curve: &CurveSummary) -> String {
    curve.curve.opt.with(&curve.curve.compiler)
}

/// The 95% interval of every cell, in tables by compiler and level.
pub fn intervals(summary: &Summary, rows: &[Row], view: &View) -> Vec<Block> {
    let Grid { columns, lines } = Grid::of(summary, rows, view);
    let interval = |cell: &ProgramMean| match (cell.pct, cell.verdict) {
        (Some(pct), _) => pct.range(""),
        (_, Some(Verdict::SameCode)) => "=".to_owned(),
        _ if cell.status == Status::Ok => "none".to_owned(),
        _ => cell.status.to_string(),
    };
    let mut panels = IndexMap::<String, Vec<_>>::new();
    for line in lines.iter() {
        panels.entry(build(line.0)).or_default().push(line);
    }
    let mut blocks: Vec<_> = (!lines.is_empty())
        .then(|| Block::Heading("95% intervals, in percent".to_owned()))
        .into_iter()
        .collect();
    for (panel, lines) in panels {
        for (part, names) in columns.chunks(COLUMNS).enumerate() {
            let row = |(curve, cells): &&(&CurveSummary, Vec<ProgramMean>)| {
                let own = cells.iter().skip(part * COLUMNS).take(COLUMNS).map(interval);
                std::iter::once(curve.curve.comparison()).chain(own).collect()
            };
            let header = std::iter::once(&panel).chain(names).cloned().collect();
            blocks.push(Block::WholeTable(Table { header, rows: lines.iter().map(row).collect() }));
        }
    }
    blocks
}

/// What was fetched or unpacked, if anything was.
pub fn sources(summary: &Summary) -> Option<Block> {
    let line = |source: &Source| {
        let [program, named, version] = [&source.program, &source.source, &source.version]
            .map(|text| text.clone().unwrap_or_default());
        let sha256 = source.sha256.as_ref().map(|digits| format!("{digits:.16}"));
        [program, text::shortened(&named, 50), version, sha256.unwrap_or_default()]
    };
    let all = &summary.sweep.sources;
    let table =
        Table::new(["program", "source", "version", "SHA-256 begins"], all.iter().map(line));
    all.iter().any(|source| source.sha256.is_some()).then_some(Block::WholeTable(table))
}
