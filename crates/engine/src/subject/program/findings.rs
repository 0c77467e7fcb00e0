//! What the benchmarks of programs show under one build.

use analysis::curve::CurvePoint;
use model::ids::BuildId;
use model::sweep::Sweep;
use model::sweep::finding::{CurveSummary, Finding};

pub fn findings(
    sweep: &Sweep,
    build: BuildId,
    summary: &mut CurveSummary,
    points: &mut [CurvePoint],
) -> Vec<Finding> {
    // A program's layouts differ mostly by the noise of its runs, so their spread is no warning.
    for point in points.iter_mut() {
        point.layout_spread = None;
    }
    analysis::program::lead_with_servers(sweep, points);
    let (programs, groups) = analysis::program::by_program(sweep, build, points);
    summary.programs = programs;
    analysis::program::conclude(summary, &groups, sweep.builds[build].role, sweep.spec.margin_pct)
}
