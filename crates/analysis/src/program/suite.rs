//! A suite's points, taken program by program.

use crate::curve::CurvePoint;
use crate::program::mean::mean_pct;
use model::ids::BuildId;
use model::sweep::Sweep;
use model::sweep::finding::{CurveSummary, ProgramMean};
use model::sweep::row::{Interval, Verdict};
use model::sweep::variant::Status;

/// The mean of each program of a suite under one build, and the points of those that are not left
/// out. A single program has no such mean, and all its points.
pub fn by_program<'a>(
    sweep: &Sweep,
    build: BuildId,
    points: &'a [CurvePoint],
) -> (Vec<ProgramMean>, Vec<&'a [CurvePoint]>) {
    let programs = &sweep.spec.program;
    let Some(survey) = sweep.survey().filter(|_| programs.is_suite()) else {
        return (Vec::new(), vec![points]);
    };
    let rivals = sweep.builds[build].compiler_and_level();
    // The spec's baseline comes first among its rivals.
    let common = sweep.builds.position(|other| other.compiler_and_level() == rivals);
    let cells = common.and_then(|common| survey.cells.get(common));
    let (mut means, mut kept, mut rest) = (Vec::new(), Vec::new(), points);
    for (place, name) in programs.names().enumerate() {
        let benchmarks = programs.benchmarks_of(place);
        let figures = survey.figures.iter().filter(|figure| benchmarks.contains(&figure.benchmark));
        let own;
        (own, rest) = rest.split_at(figures.count().min(rest.len()));
        let own_cells = cells.and_then(|cells| cells.get(benchmarks)).unwrap_or_default();
        let is_left_out = own_cells.iter().any(|cell| cell.failure.is_some());
        means.push(ProgramMean { is_left_out, ..mean(name, own, sweep.spec.margin_pct) });
        kept.extend((!is_left_out).then_some(own));
    }
    (means, kept)
}

fn mean(name: &str, points: &[CurvePoint], margin_pct: f64) -> ProgramMean {
    let run = || points.iter().filter(|point| point.status != Status::Skipped);
    let is_whole = run().next().is_some() && run().all(|point| point.estimate.verdict.is_some());
    let pct = mean_pct(&[points]).filter(|_| is_whole);
    let verdict = match points {
        [only] => only.estimate.verdict,
        _ => is_whole.then(|| pct.map_or(Verdict::SameCode, |pct| judge(pct, margin_pct))),
    };
    let failure = run().map(|point| point.status).find(|status| *status != Status::Ok);
    let status = failure.unwrap_or(Status::Ok);
    ProgramMean { name: name.to_owned(), status, pct, verdict, is_left_out: false }
}

/// `None` for a single program.
pub(super) fn overall(summary: &CurveSummary, margin_pct: f64) -> Option<ProgramMean> {
    let pct = summary.mean_pct.filter(|_| summary.is_whole());
    let verdict = pct.map_or(Verdict::SameCode, |pct| judge(pct, margin_pct));
    (!summary.programs.is_empty()).then(|| ProgramMean {
        name: "mean".to_owned(),
        status: Status::Ok,
        pct,
        verdict: summary.is_whole().then_some(verdict),
        is_left_out: false,
    })
}

/// The verdict on a mean.
pub fn judge(pct: Interval, margin_pct: f64) -> Verdict {
    match pct {
        _ if -margin_pct < pct.low && pct.high < margin_pct => Verdict::Negligible,
        _ if pct.holds(0.0) => Verdict::Unclear,
        _ if pct.value > 0.0 => Verdict::Slower,
        _ => Verdict::Faster,
    }
}
