//! The mean of each program in a suite.

use crate::curve::CurvePoint;
use crate::program::mean::{mean_pct, verdict};
use model::ids::BuildId;
use model::sweep::Sweep;
use model::sweep::finding::ProgramMean;
use model::sweep::variant::Status;

/// The mean of each program of a suite under one build, and the points of those that are not left
/// out. A single program has no such mean, and all its points.
pub fn by_program<'a>(
    sweep: &Sweep,
    build: BuildId,
    points: &'a [CurvePoint],
) -> (Vec<ProgramMean>, Vec<&'a [CurvePoint]>) {
    let programs = &sweep.spec.program;
    let survey = match sweep.survey() {
        Some(survey) if programs.is_suite() => survey,
        _ => return (Vec::new(), vec![points]),
    };
    let rivals = sweep.builds[build].compiler_and_level();
    // The spec's baseline comes first among its rivals.
    let common = sweep.builds.position(|other| other.compiler_and_level() == rivals);
    let cells = common.and_then(|common| survey.cells.get(common));
    let mut means = Vec::new();
    let mut kept = Vec::new();
    let mut rest = points;
    for (place, name) in programs.names().enumerate() {
        let benchmarks = programs.benchmarks_of(place);
        let figures = survey.figures.iter().filter(|figure| benchmarks.contains(&figure.benchmark));
        let (program_points, later) = rest.split_at(figures.count().min(rest.len()));
        rest = later;
        let baseline_cells = cells.and_then(|cells| cells.get(benchmarks)).unwrap_or_default();
        let is_left_out = baseline_cells.iter().any(|cell| cell.failure.is_some());
        means
            .push(ProgramMean { is_left_out, ..mean(name, program_points, sweep.spec.margin_pct) });
        if !is_left_out {
            kept.push(program_points);
        }
    }
    (means, kept)
}

fn mean(name: &str, points: &[CurvePoint], margin_pct: f64) -> ProgramMean {
    let not_skipped: Vec<_> =
        points.iter().filter(|point| point.status != Status::Skipped).collect();
    let is_whole =
        !not_skipped.is_empty() && not_skipped.iter().all(|point| point.estimate.verdict.is_some());
    let pct = if is_whole { mean_pct(&[points]) } else { None };
    let verdict = match points {
        [only] => only.estimate.verdict,
        _ => is_whole.then(|| verdict(pct, margin_pct)),
    };
    let failure = not_skipped.iter().map(|point| point.status).find(|status| *status != Status::Ok);
    let status = failure.unwrap_or(Status::Ok);
    ProgramMean { name: name.to_owned(), status, pct, verdict, is_left_out: false }
}
