//! Two sweeps side by side, as text, charts and a spreadsheet.

use crate::article::{self, Article, Block};
use crate::chart::{Figure, Forest, Pane, Quantity, Series, Theme, Tree};
use crate::program::quantity;
use crate::table::{Table, csv_lines};
use crate::text;
use indexmap::IndexSet;
use model::profile::CONTROL;
use model::subject::param::describe;
use model::subject::program::BENCHMARK;
use model::sweep::comparison::{
    ComparedRow, ComparedSweep, Comparison, CurvePair, Number, RowPair,
};
use model::sweep::row::{Interval, Verdict};
use model::units::count;

const MOST_TREES: usize = 24;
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
    let line = |(name, fact): (&str, Fact)| {
        let cell = |side| {
            text::shortened(
                &IndexSet::<String>::from_iter(fact(side))
                    .into_iter()
                    .collect::<Vec<_>>()
                    .join(", "),
                90,
            )
        };
        [name.to_owned(), cell(&found.a), cell(&found.b)]
    };
    Table::new(["", "A", "B"], facts.map(line))
}

fn curves(found: &Comparison) -> Table {
    let line = |curve: &CurvePair| {
        let tally = curve
            .verdicts
            .iter()
            .map(|(verdict, rows)| format!("{} {}", count((*rows).into()), words(*verdict)));
        let rest = curve.points - curve.verdicts.values().sum::<u32>();
        let tally =
            tally.chain((rest > 0).then(|| format!("{} not comparable", count(rest.into()))));
        let mean = |pct: Option<Interval>, unit| figure(pct.filter(|_| curve.means_tell), unit);
        [
            curve.label.clone(),
            mean(curve.a_pct, "%"),
            mean(curve.b_pct, "%"),
            mean(curve.difference_pct, ""),
            tally.into_iter().collect::<Vec<_>>().join(", "),
        ]
    };
    Table::new(
        ["curve", "mean in A [95%]", "mean in B [95%]", "B less A [95%]", "points"],
        found.curves.iter().map(line),
    )
}

/// A change of status comes first, then the clear differences, and of those the largest.
fn rows(found: &Comparison) -> Table {
    let weight = |pair: &RowPair| {
        (
            pair.has_other_status(),
            matches!(pair.verdict, Some(Verdict::Slower | Verdict::Faster)),
            pair.difference_pct.get().map_or(-1.0, f64::abs),
        )
    };
    let mut ranked: Vec<_> = found.results.iter().collect();
    ranked.sort_by(|a, b| weight(b).partial_cmp(&weight(a)).unwrap_or(std::cmp::Ordering::Equal));
    let overhead = |row: &ComparedRow| match (row.pct(), row.verdict) {
        (Some(pct), _) => pct.describe("%"),
        (None, Some(Verdict::SameCode)) => Verdict::SameCode.to_string(),
        _ => row.status.to_string(),
    };
    let line = |pair: &RowPair| {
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
    };
    Table::new(
        ["curve", "point", "A [95%]", "B [95%]", "B less A [95%]", "verdict"],
        ranked.into_iter().take(MOST_ROWS).map(line),
    )
}

/// What a program's benchmarks measured, as overheads alone would hide a baseline that changed.
fn measured(found: &Comparison) -> Option<Table> {
    let line = |pair: &RowPair| {
        let [a, b] = [&pair.a, &pair.b].map(|row| {
            [row.baseline_value, row.value].map(|value| quantity(value.get(), &row.names.unit))
        });
        let [[a_baseline, a], [b_baseline, b]] = [a, b];
        [
            found.curves[pair.curve].label.clone(),
            describe(&pair.params),
            a_baseline,
            b_baseline,
            a,
            b,
        ]
    };
    let own = found
        .results
        .iter()
        .filter(|pair| pair.params.contains_key(BENCHMARK) && &*pair.profile != CONTROL);
    let table = Table::new(
        ["curve", "point", "baseline in A", "baseline in B", "measured in A", "measured in B"],
        own.map(line),
    );
    (!table.rows.is_empty()).then_some(table)
}

fn forest(found: &Comparison, theme: Theme) -> Option<Forest> {
    let group = |curve: &CurvePair| {
        let tree = |(label, pct, unit): (&str, Interval, &'static str)| Tree {
            unit,
            label: label.to_owned(),
            series: label.to_owned(),
            pct: Ok(pct),
        };
        let trees = [
            ("A", curve.a_pct?, "%"),
            ("B", curve.b_pct?, "%"),
            ("B less A", curve.difference_pct?, " points"),
        ]
        .map(tree);
        Some((curve.label.clone(), trees.into()))
            .filter(|_| curve.profile != CONTROL && curve.means_tell)
    };
    let groups: Vec<_> = found.curves.iter().filter_map(group).take(MOST_TREES).collect();
    let title = "Mean overheads".to_owned();
    let x_title = "overhead, with 95% intervals".to_owned();
    (!groups.is_empty()).then_some(Forest { title, x_title, groups, limit: None, theme })
}

fn panes(found: &Comparison, theme: Theme) -> Option<Figure> {
    let swept = found.a.swept.as_ref()?;
    let pane = |pairs: &[RowPair]| {
        let series = |name: &str, side: fn(&RowPair) -> &ComparedRow| {
            let point = |pair: &RowPair| {
                Some((pair.params.get(swept)?.as_int()? as f64, side(pair).pct()?))
            };
            Series { name: name.to_owned(), points: pairs.iter().filter_map(point).collect() }
        };
        let series = vec![series("A", |pair| &pair.a), series("B", |pair| &pair.b)];
        (&*pairs[0].profile != CONTROL && series.iter().any(|series| series.points.len() > 1)).then(
            || Pane {
                title: found.curves[pairs[0].curve].label.clone(),
                x_title: swept.clone(),
                levels: Vec::new(),
                y_title: "overhead".to_owned(),
                y: Quantity::Percent,
                series,
            },
        )
    };
    let panes: Vec<Pane> = found
        .results
        .chunk_by(|a, b| a.curve == b.curve)
        .filter_map(pane)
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
    let names: IndexSet<&String> =
        found.results.iter().flat_map(|pair| pair.params.keys()).collect();
    let sided = ["a", "b"].into_iter().flat_map(|side| {
        ["id", "compiler", "baseline", "status", "verdict", "overhead_pct", "low_pct", "high_pct"]
            .map(|field| format!("{side}.{field}"))
    });
    let header = names
        .iter()
        .map(|name| format!("params.{name}"))
        .chain(["opt", "profile"].map(String::from))
        .chain(sided);
    let header =
        header.chain(["difference_pct", "low_pct", "high_pct", "verdict"].map(String::from));
    let header = header.chain(
        ["a.unit", "b.unit", "a.value", "a.baseline_value", "b.value", "b.baseline_value"]
            .map(String::from),
    );
    let header: Vec<_> = header.into_iter().collect();
    fn cell(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let line = move |pair: &RowPair| {
        let param = |name: &&String| match pair.params.get(*name) {
            Some(model::subject::param::Value::Text(words)) => text::spreadsheet(words),
            number => cell(number),
        };
        let number = |number: Number| cell(number.get());
        let mut cells: Vec<String> = names.iter().map(param).collect();
        cells.extend([pair.opt.to_string(), text::spreadsheet(&pair.profile)]);
        for row in [&pair.a, &pair.b] {
            cells.extend(
                [&row.id.to_string(), &row.names.compiler, &row.names.baseline]
                    .map(|words| text::spreadsheet(words)),
            );
            cells.extend([row.status.to_string(), cell(row.verdict)]);
            cells.extend([row.overhead_pct, row.low_pct, row.high_pct].map(number));
        }
        cells.extend([pair.difference_pct, pair.low_pct, pair.high_pct].map(number));
        cells.extend([
            cell(pair.verdict),
            text::spreadsheet(&pair.a.names.unit),
            text::spreadsheet(&pair.b.names.unit),
        ]);
        cells.extend(
            [pair.a.value, pair.a.baseline_value, pair.b.value, pair.b.baseline_value].map(number),
        );
        cells
    };
    std::iter::once(header).chain(found.results.iter().map(line)).map(|cells| csv_lines([cells]))
}
