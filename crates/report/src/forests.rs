//! The forest plots and heat maps of a sweep that has no curves, such as a program's.

use crate::chart::{Chart, Forest, Matrix, NoFigure, Square, Tree, View};
use crate::program::{is_of, outcome, point_label};
use indexmap::IndexMap;
use model::jobs::sweep::Summary;
use model::profile::CONTROL;
use model::subject::label::block_size;
use model::sweep::finding::CurveSummary;
use model::sweep::row::{Interval, Row, Verdict};
use model::units::{self, signed};

/// Lines of one forest plot. Past this, only the means are drawn.
const MOST_TREES: usize = 300;
const MOST_CHARTS: usize = 16;

fn mean(summary: &CurveSummary) -> Result<Interval, NoFigure> {
    summary.mean_pct.filter(|_| summary.is_whole()).ok_or_else(|| NoFigure(summary.tally()))
}

/// An algorithm and a block size, where a row has both.
fn square(row: &Row) -> Option<(String, i64)> {
    Some((row.params.get("algorithm")?.to_string(), row.params.get("bytes")?.as_int()?))
}

/// For each compiler and level a forest plot, and heat maps of algorithm × block size.
pub fn charts(summary: &Summary, rows: &[Row], view: &View) -> Vec<Chart> {
    if summary.sweep.spec.program.is_suite() {
        return crate::suite::heat_map(summary, rows, view)
            .map(|map| Box::new(map) as Chart)
            .into_iter()
            .collect::<Vec<_>>();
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
            .filter(|curve| rows.iter().any(|row| is_of(row, curve)))
            .collect();
        let sizes: std::collections::BTreeSet<i64> =
            rows.iter().filter_map(|row| Some(square(row)?.1)).collect();
        let has_heat = view.is_heat.unwrap_or(sizes.len() > 1) && !sizes.is_empty();
        if view.is_heat != Some(true) || !has_heat {
            let plain: Vec<&Row> =
                rows.iter().copied().filter(|row| !has_heat || square(row).is_none()).collect();
            charts.push(Box::new(forest(
                summary,
                format!("{}, {panel}", summary.sweep.job.name),
                &plain,
                &curves,
                view,
            )));
        }
        let maps = curves.iter().filter(|curve| has_heat && curve.curve.profile != CONTROL);
        charts.extend(maps.map(|curve| {
            Box::new(heat(curve, &rows, &sizes.iter().copied().take(12).collect::<Vec<_>>(), view))
                as Chart
        }));
    }
    if !view.is_whole {
        charts.truncate(MOST_CHARTS);
    }
    charts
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
    let tree = |curve: &CurveSummary, pct| Tree {
        unit: "%",
        // The name of a revision's row tells its baseline.
        label: if has_one_baseline || curve.curve.profile.contains('@') {
            curve.curve.profile.clone()
        } else {
            curve.curve.comparison()
        },
        series: curve.curve.profile.clone(),
        pct,
    };
    let mut groups = IndexMap::<String, (String, Vec<Tree>)>::new();
    for row in rows.iter().filter(|_| rows.len() <= MOST_TREES) {
        let own = curves
            .iter()
            .find(|curve| is_of(row, curve))
            .map(|curve| tree(curve, row.pct().ok_or_else(|| NoFigure(outcome(row)))));
        groups
            .entry(model::subject::param::describe(&row.params))
            .or_insert((point_label(summary, row), Vec::new()))
            .1
            .extend(own);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    if groups.is_empty() || curves.iter().any(|curve| curve.points > 1) {
        groups.push((
            "geometric mean".to_owned(),
            curves.iter().map(|curve| tree(curve, mean(curve))).collect(),
        ));
    }
    let baseline = curves
        .first()
        .filter(|_| has_one_baseline)
        .map_or("its baseline", |curve| &curve.curve.baseline);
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

fn heat(curve: &CurveSummary, rows: &[&Row], sizes: &[i64], view: &View) -> Matrix {
    let is_called = |row: &Row| matches!(row.verdict, Some(Verdict::Slower | Verdict::Faster));
    let own =
        || rows.iter().filter(|row| is_of(row, curve)).filter_map(|row| Some((square(row)?, *row)));
    let strongest = own()
        .filter(|(_, row)| is_called(row))
        .filter_map(|(_, row)| row.overhead_pct)
        .fold(1.0, |most: f64, pct| most.max(pct.abs()));
    let mut lines = IndexMap::<String, Vec<Option<Square>>>::new();
    for ((algorithm, bytes), row) in own() {
        let text = row.pct().map_or_else(
            || outcome(row),
            |pct| format!("{}% ±{}", signed(pct.value), units::rounded(pct.half_width())),
        );
        let shade = row
            .overhead_pct
            .filter(|_| is_called(row))
            .map(|pct| (usize::from(pct > 0.0), (pct.abs() / strongest).sqrt()));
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
