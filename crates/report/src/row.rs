//! The words for one row of a sweep, which tables and charts share.

use crate::text;
use model::jobs::sweep::Summary;
use model::subject::label;
use model::subject::param::describe;
use model::sweep::finding::CurveSummary;
use model::sweep::row::Row;
use model::units::{self, Bytes};

/// What distinguishes a row's point from the others of its sweep.
pub fn point_label(summary: &Summary, row: &Row) -> String {
    let sweep = &summary.sweep;
    if sweep.spec.is_program() {
        return label(row);
    }
    if sweep.params.len() <= 2 || !sweep.params.iter().any(|name| is_swept(summary, name)) {
        return describe(&row.params);
    }
    let mut swept = row.params.clone();
    swept.retain(|name, _| is_swept(summary, name));
    describe(&swept)
}

fn is_swept(summary: &Summary, param: &str) -> bool {
    summary.sweep.spec.params.get(param).is_some_and(|values| values.has_several())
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

pub(crate) fn is_on_curve(row: &Row, summary: &CurveSummary) -> bool {
    let curve = &summary.curve;
    (&row.compiler, row.opt, &row.profile, &row.baseline)
        == (&curve.compiler, curve.opt, &curve.profile, &curve.baseline)
        && curve.params.iter().all(|(name, value)| row.params.get(name) == Some(value))
}
