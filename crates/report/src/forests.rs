//! The forest plots and heat maps of a sweep that has no curves, such as a program's.

use crate::chart::{Chart, Forest, ForestRow, Matrix, NoFigure, Square, View};
use crate::row::{is_on_curve, outcome, point_label};
use indexmap::IndexMap;
use model::jobs::sweep::Summary;
use model::profile::CONTROL;
use model::subject::label::block_size;
use model::sweep::finding::CurveSummary;
use model::sweep::row::{Interval, Row, Verdict};
use model::units::{self, signed};
use std::collections::BTreeSet;

/// Rows of one forest plot. Past this, only the means are drawn.
const MOST_FOREST_ROWS: usize = 300;
const MOST_CHARTS: usize = 16;
const MOST_BLOCK_SIZES: usize = 12;

fn mean(summary: &CurveSummary) -> Result<Interval, NoFigure> {
    match summary.mean_pct {
        Some(mean) if summary.is_whole() => Ok(mean),
        _ => Err(NoFigure(summary.tally())),
    }
}

/// An algorithm and a block size, where a row has both.
fn algorithm_and_size(row: &Row) -> Option<(String, i64)> {
    Some((row.params.get("algorithm")?.to_string(), row.params.get("bytes")?.as_int()?))
}

/// For each compiler and level a forest plot, and heat maps of algorithm × block size.
pub fn charts(summary: &Summary, rows: &[Row], view: &View) -> Vec<Chart> {
    if summary.sweep.spec.program.is_suite() {
        let map = crate::suite::heat_map(summary, rows, view);
        return map.into_iter().map(|map| Box::new(map) as Chart).collect();
    }
    let mut panels = IndexMap::<String, Vec<&Row>>::new();
    for row in
        rows.iter().filter(|row| row.profile != row.baseline && !view.hidden.contains(&row.profile))
    {
        panels.entry(row.spec_opt.with(&row.compiler)).or_default().push(row);
    }
    let mut charts: Vec<Chart> = Vec::new();
    for (panel, rows) in panels {
        let curves: Vec<&CurveSummary> = summary
            .conclusions
            .curves
            .iter()
            .filter(|curve| rows.iter().any(|row| is_on_curve(row, curve)))
            .collect();
        let sizes: BTreeSet<i64> =
            rows.iter().filter_map(|row| Some(algorithm_and_size(row)?.1)).collect();
        let has_heat = view.is_heat.unwrap_or(sizes.len() > 1) && !sizes.is_empty();
        if view.is_heat != Some(true) || !has_heat {
            let plain: Vec<&Row> = rows
                .iter()
                .copied()
                .filter(|row| !has_heat || algorithm_and_size(row).is_none())
                .collect();
            charts.push(Box::new(forest(
                summary,
                format!("{}, {panel}", summary.sweep.job.name),
                &plain,
                &curves,
                view,
            )));
        }
        if has_heat {
            let sizes: Vec<i64> = sizes.into_iter().take(MOST_BLOCK_SIZES).collect();
            for curve in curves.iter().filter(|curve| curve.curve.profile != CONTROL) {
                charts.push(Box::new(heat(curve, &rows, &sizes, view)));
            }
        }
    }
    if !view.is_whole {
        charts.truncate(MOST_CHARTS);
    }
    charts
}

fn forest_row(
    curve: &CurveSummary,
    has_one_baseline: bool,
    pct: Result<Interval, NoFigure>,
) -> ForestRow {
    let profile = &curve.curve.profile;
    // The name of a revision's profile already says what its baseline is.
    let is_enough = has_one_baseline || profile.contains('@');
    let label = if is_enough { profile.clone() } else { curve.curve.comparison() };
    ForestRow::new(&label, profile, pct)
}

fn forest(
    summary: &Summary,
    title: String,
    rows: &[&Row],
    curves: &[&CurveSummary],
    view: &View,
) -> Forest {
    let has_one_baseline =
        curves.iter().all(|curve| curve.curve.baseline == curves[0].curve.baseline);
    let mut groups = IndexMap::<String, (String, Vec<ForestRow>)>::new();
    if rows.len() <= MOST_FOREST_ROWS {
        for row in rows {
            let point = model::subject::param::describe(&row.params);
            let (_, group) = groups.entry(point).or_insert((point_label(summary, row), Vec::new()));
            if let Some(curve) = curves.iter().find(|curve| is_on_curve(row, curve)) {
                let pct = row.pct().ok_or_else(|| NoFigure(outcome(row)));
                group.push(forest_row(curve, has_one_baseline, pct));
            }
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    if groups.is_empty() || curves.iter().any(|curve| curve.points > 1) {
        let means = curves.iter().map(|curve| forest_row(curve, has_one_baseline, mean(curve)));
        groups.push(("geometric mean".to_owned(), means.collect()));
    }
    let baseline = match curves.first() {
        Some(curve) if has_one_baseline => &curve.curve.baseline,
        _ => "its baseline",
    };
    let limit = summary.sweep.spec.budget_pct;
    let budget = if limit.is_some() { "; the budget is dashed" } else { "" };
    Forest {
        title,
        x_title: format!("overhead over {baseline}, with 95% intervals{budget}"),
        groups,
        limit,
        theme: view.theme,
    }
}

/// The overhead, if the row is clearly slower or faster.
fn clear_overhead(row: &Row) -> Option<f64> {
    match row.verdict {
        Some(Verdict::Slower | Verdict::Faster) => row.overhead_pct,
        _ => None,
    }
}

fn heat(curve: &CurveSummary, rows: &[&Row], sizes: &[i64], view: &View) -> Matrix {
    let on_curve = rows.iter().filter(|row| is_on_curve(row, curve));
    let cells: Vec<_> = on_curve.filter_map(|&row| Some((algorithm_and_size(row)?, row))).collect();
    let overheads = cells.iter().filter_map(|(_, row)| clear_overhead(row));
    let strongest = overheads.map(f64::abs).fold(1.0, f64::max);
    let mut lines = IndexMap::<String, Vec<Option<Square>>>::new();
    for ((algorithm, bytes), row) in cells {
        let text = row.pct().map_or_else(
            || outcome(row),
            |pct| format!("{}% ±{}", signed(pct.value), units::rounded(pct.half_width())),
        );
        let shade =
            clear_overhead(row).map(|pct| (usize::from(pct > 0.0), (pct.abs() / strongest).sqrt()));
        let line = lines.entry(algorithm).or_insert_with(|| sizes.iter().map(|_| None).collect());
        if let Ok(column) = sizes.binary_search(&bytes) {
            line[column] = Some(Square { text, shade });
        }
    }
    Matrix {
        title: format!("{}: overhead by block size", curve.curve),
        caption: "Orange is slower, blue is faster, and grey is neither. ± is the 95% interval."
            .to_owned(),
        columns: sizes.iter().copied().map(block_size).collect(),
        rows: lines.into_iter().take(100).collect(),
        theme: view.theme,
    }
}
