//! Two sweeps side by side, as text, charts and a spreadsheet.

use crate::article::{self, Article, Block};
use crate::chart::{Figure, Forest, ForestRow, Pane, Quantity, Series, Theme};
use crate::row::quantity;
use crate::table::{Table, csv_lines, or_empty};
use crate::text;
use indexmap::IndexSet;
use model::profile::CONTROL;
use model::subject::param::{Value, describe};
use model::subject::program::BENCHMARK;
use model::sweep::comparison::{ComparedRow, ComparedSweep, Comparison, CurvePair, RowPair};
use model::sweep::row::{Interval, Verdict};
use model::units::count;

const MOST_FOREST_GROUPS: usize = 24;
const MOST_PANES: usize = 12;
const MOST_ROWS: usize = 200;

fn words(verdict: Verdict) -> String {
    match verdict {
        Verdict::Slower => "higher in B".to_owned(),
        Verdict::Faster => "lower in B".to_owned(),
        other => other.to_string(),
    }
}

fn figure(pct: Option<Interval>, unit: &str) -> String {
    pct.map(|pct| pct.describe(unit)).unwrap_or_default()
}

/// Each value once.
fn distinct(values: Vec<String>) -> String {
    let distinct: IndexSet<String> = values.into_iter().collect();
    let distinct: Vec<String> = distinct.into_iter().collect();
    text::shortened(&distinct.join(", "), 90)
}

fn sides(found: &Comparison) -> Table {
    type Fact = fn(&ComparedSweep) -> Vec<String>;
    let facts: [(&str, Fact); 6] = [
        ("sweep", |side| vec![format!("{}: {}", side.id, side.name)]),
        ("hosts", |side| side.hosts.iter().map(|host| host.name.clone()).collect()),
        ("CPU", |side| side.hosts.iter().map(|host| host.cpu.clone()).collect()),
        ("libc", |side| side.hosts.iter().filter_map(|host| host.libc.clone()).collect()),
        ("compilers", |side| {
            side.compilers.iter().map(|compiler| compiler.version.clone()).collect()
        }),
        ("rows without a match", |side| vec![count(side.unmatched)]),
    ];
    let lines = facts
        .map(|(name, fact)| [name.to_owned(), distinct(fact(&found.a)), distinct(fact(&found.b))]);
    Table::new(["", "A", "B"], lines)
}

fn tally(curve: &CurvePair) -> String {
    let mut parts = Vec::new();
    for (&verdict, &rows) in &curve.verdicts {
        parts.push(format!("{} {}", count(rows.into()), words(verdict)));
    }
    let rest = curve.points - curve.verdicts.values().sum::<u32>();
    if rest > 0 {
        parts.push(format!("{} not comparable", count(rest.into())));
    }
    parts.join(", ")
}

fn curve_line(curve: &CurvePair) -> [String; 5] {
    let [a, b, difference] = if curve.means_tell {
        [figure(curve.a_pct, "%"), figure(curve.b_pct, "%"), figure(curve.difference_pct, "")]
    } else {
        Default::default()
    };
    [curve.label.clone(), a, b, difference, tally(curve)]
}

fn curves(found: &Comparison) -> Table {
    Table::new(
        ["curve", "mean in A [95%]", "mean in B [95%]", "B less A [95%]", "points"],
        found.curves.iter().map(curve_line),
    )
}

/// A change of status comes first, then the clear differences, and of those the largest.
fn importance(pair: &RowPair) -> (bool, bool, f64) {
    (
        pair.has_other_status(),
        matches!(pair.verdict, Some(Verdict::Slower | Verdict::Faster)),
        pair.difference_pct.get().map_or(-1.0, f64::abs),
    )
}

fn overhead(row: &ComparedRow) -> String {
    match (row.pct(), row.verdict) {
        (Some(pct), _) => pct.describe("%"),
        (None, Some(Verdict::SameCode)) => Verdict::SameCode.to_string(),
        _ => row.status.to_string(),
    }
}

fn row_line(found: &Comparison, pair: &RowPair) -> [String; 6] {
    [
        found.curves[pair.curve].label.clone(),
        describe(&pair.params),
        overhead(&pair.a),
        overhead(&pair.b),
        figure(pair.difference(), ""),
        if pair.has_other_status() {
            "status differs".to_owned()
        } else {
            pair.verdict.map(words).unwrap_or_default()
        },
    ]
}

fn rows(found: &Comparison) -> Table {
    let mut ranked: Vec<_> = found.results.iter().collect();
    ranked.sort_by(|a, b| {
        importance(b).partial_cmp(&importance(a)).unwrap_or(std::cmp::Ordering::Equal)
    });
    Table::new(
        ["curve", "point", "A [95%]", "B [95%]", "B less A [95%]", "verdict"],
        ranked.into_iter().take(MOST_ROWS).map(|pair| row_line(found, pair)),
    )
}

fn measured_line(found: &Comparison, pair: &RowPair) -> [String; 6] {
    let RowPair { a, b, .. } = pair;
    [
        found.curves[pair.curve].label.clone(),
        describe(&pair.params),
        quantity(a.baseline_value.get(), &a.names.unit),
        quantity(b.baseline_value.get(), &b.names.unit),
        quantity(a.value.get(), &a.names.unit),
        quantity(b.value.get(), &b.names.unit),
    ]
}

/// What a program's benchmarks measured, as overheads alone would hide a baseline that changed.
fn measured(found: &Comparison) -> Option<Table> {
    let benchmarks = found
        .results
        .iter()
        .filter(|pair| pair.params.contains_key(BENCHMARK) && &*pair.profile != CONTROL);
    let table = Table::new(
        ["curve", "point", "baseline in A", "baseline in B", "measured in A", "measured in B"],
        benchmarks.map(|pair| measured_line(found, pair)),
    );
    (!table.rows.is_empty()).then_some(table)
}

fn forest_group(curve: &CurvePair) -> Option<(String, Vec<ForestRow>)> {
    if curve.profile == CONTROL || !curve.means_tell {
        return None;
    }
    let rows = vec![
        ForestRow::new("A", "A", Ok(curve.a_pct?)),
        ForestRow::new("B", "B", Ok(curve.b_pct?)),
        ForestRow {
            unit: " points",
            ..ForestRow::new("B less A", "B less A", Ok(curve.difference_pct?))
        },
    ];
    Some((curve.label.clone(), rows))
}

fn forest(found: &Comparison, theme: Theme) -> Option<Forest> {
    let groups: Vec<_> =
        found.curves.iter().filter_map(forest_group).take(MOST_FOREST_GROUPS).collect();
    let title = "Mean overheads".to_owned();
    let x_title = "overhead, with 95% intervals".to_owned();
    (!groups.is_empty()).then_some(Forest { title, x_title, groups, limit: None, theme })
}

fn series(
    name: &str,
    pairs: &[RowPair],
    swept: &str,
    side: fn(&RowPair) -> &ComparedRow,
) -> Series {
    let points = pairs
        .iter()
        .filter_map(|pair| Some((pair.params.get(swept)?.as_int()? as f64, side(pair).pct()?)));
    Series { name: name.to_owned(), points: points.collect() }
}

/// `pairs` are the points of one curve.
fn pane(found: &Comparison, pairs: &[RowPair], swept: &str) -> Option<Pane> {
    let series =
        vec![series("A", pairs, swept, |pair| &pair.a), series("B", pairs, swept, |pair| &pair.b)];
    if &*pairs[0].profile == CONTROL || series.iter().all(|series| series.points.len() < 2) {
        return None;
    }
    Some(Pane {
        title: found.curves[pairs[0].curve].label.clone(),
        x_title: swept.to_owned(),
        levels: Vec::new(),
        y_title: "overhead".to_owned(),
        y: Quantity::Percent,
        series,
    })
}

fn panes(found: &Comparison, theme: Theme) -> Option<Figure> {
    let swept = found.a.swept.as_ref()?;
    let panes: Vec<Pane> = found
        .results
        .chunk_by(|a, b| a.curve == b.curve)
        .filter_map(|pairs| pane(found, pairs, swept))
        .take(MOST_PANES)
        .collect();
    (!panes.is_empty()).then_some(Figure { panes, baseline: None, theme })
}

pub fn article(found: &Comparison, theme: Theme) -> Article {
    let mut blocks = vec![Block::Answers(found.answers.clone()), Block::Table(sides(found))];
    blocks.extend(article::warnings(&found.warnings));
    blocks.push(Block::Heading("Curves".to_owned()));
    blocks.extend(forest(found, theme).map(|forest| Block::Chart(Box::new(forest))));
    blocks.extend(panes(found, theme).map(|figure| Block::Chart(Box::new(figure))));
    blocks.extend([
        Block::Table(curves(found)),
        Block::Text("Differences are in percentage points, with unpaired intervals. A curve has means only if both sweeps timed the same points of it, and its overheads are of one order of magnitude.".to_owned()),
        Block::Heading("Points, by their difference".to_owned()),
        Block::Table(rows(found)),
    ]);
    if found.results.len() > MOST_ROWS {
        let all = count(found.results.len() as u64);
        blocks.push(Block::Text(format!(
            "That table stops at {MOST_ROWS} points. CSV and JSON have all {all}."
        )));
    }
    if let Some(table) = measured(found) {
        let caveat = "The sweeps ran at different times, so these differ by the host's speed too. `run --against` times two revisions together.";
        blocks.extend([
            Block::Heading("Measured figures".to_owned()),
            Block::Table(table),
            Block::Text(caveat.to_owned()),
        ]);
    }
    Article { title: format!("{} against {}", found.a.id, found.b.id), blocks }
}

/// Every matched row, at full precision, a line at a time.
pub fn csv(found: &Comparison) -> impl Iterator<Item = String> {
    let params: IndexSet<&String> =
        found.results.iter().flat_map(|pair| pair.params.keys()).collect();
    let header = csv_header(&params);
    let records = found.results.iter().map(move |pair| csv_record(pair, &params));
    std::iter::once(header).chain(records).map(|cells| csv_lines([cells]))
}

fn csv_header(params: &IndexSet<&String>) -> Vec<String> {
    const SIDE: [&str; 8] =
        ["id", "compiler", "baseline", "status", "verdict", "overhead_pct", "low_pct", "high_pct"];
    const DIFFERENCE: [&str; 4] = ["difference_pct", "low_pct", "high_pct", "verdict"];
    const VALUES: [&str; 6] =
        ["a.unit", "b.unit", "a.value", "a.baseline_value", "b.value", "b.baseline_value"];
    let mut header: Vec<_> = params.iter().map(|name| format!("params.{name}")).collect();
    header.extend(["opt".to_owned(), "profile".to_owned()]);
    for side in ["a", "b"] {
        header.extend(SIDE.map(|field| format!("{side}.{field}")));
    }
    header.extend(DIFFERENCE.map(String::from));
    header.extend(VALUES.map(String::from));
    header
}

fn csv_record(pair: &RowPair, params: &IndexSet<&String>) -> Vec<String> {
    let mut cells = Vec::new();
    for &name in params {
        cells.push(match pair.params.get(name) {
            Some(Value::Text(words)) => text::spreadsheet(words),
            number => or_empty(number),
        });
    }
    cells.extend([pair.opt.to_string(), text::spreadsheet(&pair.profile)]);
    for row in [&pair.a, &pair.b] {
        cells.extend([
            text::spreadsheet(&row.id.to_string()),
            text::spreadsheet(&row.names.compiler),
            text::spreadsheet(&row.names.baseline),
            row.status.to_string(),
            or_empty(row.verdict),
            or_empty(row.overhead_pct.get()),
            or_empty(row.low_pct.get()),
            or_empty(row.high_pct.get()),
        ]);
    }
    cells.extend([
        or_empty(pair.difference_pct.get()),
        or_empty(pair.low_pct.get()),
        or_empty(pair.high_pct.get()),
        or_empty(pair.verdict),
        text::spreadsheet(&pair.a.names.unit),
        text::spreadsheet(&pair.b.names.unit),
    ]);
    for row in [&pair.a, &pair.b] {
        cells.extend([or_empty(row.value.get()), or_empty(row.baseline_value.get())]);
    }
    cells
}
