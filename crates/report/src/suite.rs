//! A suite as one heat map of programs × protections, with its intervals and its sources.

use crate::article::Block;
use crate::chart::{Matrix, Square, View};
use crate::row::is_on_curve;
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

/// The cost that gets the strongest shade, in every map.
const STRONGEST_PCT: f64 = 30.0;
/// The columns of figures in one table of intervals. More would not fit a terminal.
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
        let mut curves: Vec<_> = summary.conclusions.curves.iter().collect();
        curves.retain(|curve| {
            !view.hidden.contains(&curve.curve.profile)
                && curve.programs.iter().any(|cell| cell.status != Status::Unsupported)
                && rows.iter().any(|row| is_on_curve(row, curve))
        });
        let order = &summary.sweep.spec.profiles;
        curves.sort_by_key(|curve| {
            let profile = &curve.curve.profile;
            (profile == CONTROL, order.iter().position(|name| name == profile))
        });
        let mut lines = Vec::new();
        for curve in curves {
            let mut cells = curve.programs.clone();
            cells.retain(|cell| names.contains(&cell.name));
            cells.extend(curve.overall.clone());
            lines.push((curve, cells));
        }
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
    match (cell.pct, cell.verdict) {
        (Some(Interval { value, .. }), Some(Verdict::Slower | Verdict::Faster)) => Square {
            text: figure(value),
            shade: Some((usize::from(value > 0.0), value.abs().ln_1p() / STRONGEST_PCT.ln_1p())),
        },
        (Some(pct), _) => Square::grey(format!("({})", figure(pct.value))),
        (_, Some(Verdict::SameCode)) => Square::grey("="),
        _ if cell.status == Status::Ok => Square::grey("none"),
        _ => Square::grey("failed"),
    }
}

/// `None` until there are rows.
pub fn heat_map(summary: &Summary, rows: &[Row], view: &View) -> Option<Matrix> {
    let Grid { columns, lines } = Grid::of(summary, rows, view);
    let builds: IndexSet<String> = lines.iter().map(|(curve, _)| build(curve)).collect();
    let title = match builds.len() {
        0 => return None,
        1 => format!("Overhead in percent, with {}", builds[0]),
        _ => "Overhead in percent".to_owned(),
    };
    let mut rows = Vec::new();
    for (curve, cells) in lines {
        let name = curve.curve.comparison();
        let name = if builds.len() > 1 { format!("{name}, {}", build(curve)) } else { name };
        rows.push((name, cells.iter().map(|cell| Some(square(cell))).collect()));
    }
    Some(Matrix {
        title,
        caption: "Darker costs more; a minus is a gain. In brackets: cannot be told from zero, or negligible. = is the baseline's own code.".to_owned(),
        columns,
        rows,
        theme: view.theme,
    })
}

fn build(curve: &CurveSummary) -> String {
    curve.curve.opt.with(&curve.curve.compiler)
}

/// The 95% interval of every cell, in tables by compiler and level.
pub fn intervals(summary: &Summary, rows: &[Row], view: &View) -> Vec<Block> {
    let Grid { columns, lines } = Grid::of(summary, rows, view);
    if lines.is_empty() {
        return Vec::new();
    }
    let mut panels = IndexMap::<String, Vec<_>>::new();
    for (curve, cells) in lines {
        panels.entry(build(curve)).or_default().push((curve, cells));
    }
    let mut blocks = vec![Block::Heading("95% intervals, in percent".to_owned())];
    for (panel, lines) in panels {
        for (part, names) in columns.chunks(COLUMNS).enumerate() {
            let header = std::iter::once(&panel).chain(names).cloned().collect();
            let mut rows = Vec::new();
            for (curve, cells) in &lines {
                let mut row = vec![curve.curve.comparison()];
                row.extend(cells.iter().skip(part * COLUMNS).take(COLUMNS).map(interval));
                rows.push(row);
            }
            blocks.push(Block::WholeTable(Table { header, rows }));
        }
    }
    blocks
}

fn interval(cell: &ProgramMean) -> String {
    match (cell.pct, cell.verdict) {
        (Some(pct), _) => pct.range(""),
        (_, Some(Verdict::SameCode)) => "=".to_owned(),
        _ if cell.status == Status::Ok => "none".to_owned(),
        _ => cell.status.to_string(),
    }
}

fn source_line(source: &Source) -> [String; 4] {
    [
        source.program.clone().unwrap_or_default(),
        text::shortened(source.source.as_deref().unwrap_or_default(), 50),
        source.version.clone().unwrap_or_default(),
        format!("{:.16}", source.sha256.as_deref().unwrap_or_default()),
    ]
}

/// What was fetched or unpacked, if anything was.
pub fn sources(summary: &Summary) -> Option<Block> {
    let all = &summary.sweep.sources;
    let table =
        Table::new(["program", "source", "version", "SHA-256 begins"], all.iter().map(source_line));
    all.iter().any(|source| source.sha256.is_some()).then_some(Block::WholeTable(table))
}
