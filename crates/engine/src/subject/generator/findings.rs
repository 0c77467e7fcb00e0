//! What a generator's curve shows.

use analysis::axis::Axis;
use analysis::curve::CurvePoint;
use model::sweep::GeneratorSubject;
use model::sweep::finding::{CurveSummary, Finding};
use model::units::Bytes;

pub fn findings(
    generator: &GeneratorSubject,
    summary: &mut CurveSummary,
    points: &[CurvePoint],
    margin_pct: f64,
    caches: &[Bytes],
) -> Vec<Finding> {
    let swept = generator.swept.as_deref();
    let mut findings = analysis::findings::of(summary, points, swept, margin_pct);
    let axis = Axis::of(points, swept);
    summary.spots = axis.spots(points);
    analysis::cause::name_causes(&mut findings, points, &axis, caches);
    findings
}
