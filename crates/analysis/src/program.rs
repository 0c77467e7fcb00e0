//! A program's runs as samples, and its benchmarks taken together.

use crate::curve::{CurvePoint, Timed, Unit, pool};
use crate::stats::{Uncertainty, mean};
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::finding::{CurveSummary, Finding, FindingKind};
use model::sweep::row::{Interval, Verdict};
use model::sweep::runs::{Failure, ProgramDetails, Run, Series, Survey, Usage};
use model::sweep::variant::{Frame, Outcome, Samples, Variant};
use model::units::counted;
use statrs::statistics::{Data, Median};
use std::collections::HashMap;

fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = Vec::from_iter(values);
    (!values.is_empty()).then(|| Data::new(values).median())
}

/// The runs of one benchmark under one build: layout after layout, over all passes.
type Layouts<'a> = Result<Vec<&'a [Run]>, &'a Failure>;

/// Every variant, in the order of their numbers, from the passes so far. One failed run fails its
/// variant, as the runs that are left would be a biased sample.
pub fn variants(
    sweep: &Sweep,
    survey: &Survey,
    passes: &[Vec<Series>],
) -> Vec<(Variant, ProgramDetails)> {
    let mut cells: HashMap<(usize, usize), Layouts<'_>> = HashMap::new();
    for series in passes.iter().flatten() {
        match (
            cells.entry((series.build, series.benchmark)).or_insert(Ok(Vec::new())),
            &series.runs,
        ) {
            (Ok(layouts), Ok(runs)) => layouts.extend(runs.iter().map(Vec::as_slice)),
            (cell, Err(failure)) => *cell = Err(failure),
            (Err(_), Ok(_)) => {}
        }
    }
    let layouts = |build: usize, benchmark: usize| -> Layouts<'_> {
        let measured = || cells.get(&(build, benchmark)).cloned().unwrap_or(Ok(Vec::new()));
        survey.cells[build][benchmark].failure.as_ref().map_or_else(measured, Err)
    };
    let mut all = Vec::new();
    for (build, about) in sweep.builds.iter().enumerate() {
        for (point, figure) in survey.figures.iter().enumerate() {
            let cell = &survey.cells[build][figure.benchmark];
            let own = layouts(build, figure.benchmark);
            let baseline = layouts(about.baseline, figure.benchmark);
            let place =
                point - survey.figures.partition_point(|other| other.benchmark < figure.benchmark);
            let cost = |run: &Run| figure.quantity.flip(run.values[place]);
            let partner = baseline.as_deref().ok().filter(|_| !sweep.is_baseline(build));
            let samples = |own: &[&[Run]]| Samples {
                layouts_per_pass: survey.schedule.layouts,
                pilot_passes: own.len() / survey.schedule.layouts,
                ns: costs(own, partner, cost),
            };
            let (outcome, detail) = match (&own, &baseline) {
                (Err(failure), _) => {
                    (Outcome::Failed(failure.status), Some(failure.detail.clone()))
                }
                (Ok(_), Err(failure)) if cell.is_same_code => {
                    (Outcome::Failed(failure.status), Some(failure.detail.clone()))
                }
                (Ok(own), _) if cell.is_same_code => {
                    (Outcome::SameCode((!own.is_empty()).then(|| samples(own))), None)
                }
                (Ok(own), baseline) => (
                    Outcome::Timed(samples(own)),
                    baseline.is_err().then(|| "its baseline was not measured".to_owned()),
                ),
            };
            let frame = cell.coverage.map(|all| Frame {
                bytes: None,
                canary: all.with_canary > 0,
                probes: None,
                code_bytes: all.code_bytes,
            });
            let details = ProgramDetails {
                quantity: figure.quantity.clone(),
                usage: usage(&own),
                baseline_wall_ns: usage(&baseline).map(|usage| usage.wall_ns),
                coverage: cell.coverage,
            };
            all.push((Variant { point: point as u32, build, outcome, frame, detail }, details));
        }
    }
    all
}

/// Each layout's cost. The host's speed changes from one round to the next, so beside a baseline
/// it is the baseline's median times the median of the rounds' ratios.
fn costs(own: &[&[Run]], baseline: Option<&[&[Run]]>, cost: impl Fn(&Run) -> f64) -> Vec<f32> {
    let of_layout =
        |(index, runs): (usize, &&[Run])| match baseline.and_then(|baseline| baseline.get(index)) {
            Some(others) => Some(
                median(others.iter().map(&cost))?
                    * median(runs.iter().zip(*others).map(|(run, other)| cost(run) / cost(other)))?,
            ),
            None => median(runs.iter().map(&cost)),
        };
    own.iter().enumerate().filter_map(of_layout).map(|cost| cost as f32).collect()
}

fn usage(layouts: &Layouts<'_>) -> Option<Usage> {
    let layouts = layouts.as_ref().ok()?;
    let typical = |part: fn(&Usage) -> Option<f64>| {
        median(layouts.iter().copied().flatten().filter_map(|run| part(&run.usage)))
    };
    Some(Usage {
        wall_ns: typical(|usage| Some(usage.wall_ns))?,
        cpu_ns: typical(|usage| Some(usage.cpu_ns))?,
        peak_bytes: typical(|usage| Some(usage.peak_bytes))?,
        instructions: typical(|usage| usage.instructions),
    })
}

/// The mean logarithm of the points' ratios. A point with the baseline's own code has a ratio of 1.
fn log_mean(points: &[CurvePoint]) -> Option<(f64, Uncertainty, usize)> {
    let timed: Vec<(&Timed, f64)> = points
        .iter()
        .filter_map(|point| Some((point.timed.as_ref()?, point.estimate.overhead?.pct.value)))
        .collect();
    let count = timed.len()
        + points.iter().filter(|point| point.estimate.verdict == Some(Verdict::SameCode)).count();
    let (_, uncertainty) = pool(
        timed.iter().map(|&(timed, pct)| (timed, 1.0 / (count as f64 * (100.0 + pct)))),
        Unit::Pct,
    )?;
    let value = mean(timed.iter().map(|(_, pct)| (pct / 100.0).ln_1p())) * timed.len() as f64
        / count as f64;
    Some((value, uncertainty.and(crate::estimate::HARNESS_ERROR_PCT / 100.0), count))
}

/// Puts the geometric mean in a summary, and says what it shows.
pub fn conclude(
    summary: &mut CurveSummary,
    points: &[CurvePoint],
    role: Role,
    margin_pct: f64,
) -> Vec<Finding> {
    let found = log_mean(points);
    let pct = |log: f64| 100.0 * log.exp_m1();
    let only =
        points.first().and_then(|point| point.estimate.overhead).filter(|_| points.len() == 1);
    summary.mean_ns = None;
    summary.mean_pct = only.map(|only| only.pct).or(found.map(|(value, uncertainty, _)| {
        let log = uncertainty.around(value);
        Interval { value: pct(value), low: pct(log.low), high: pct(log.high) }
    }));
    let (kind, text) = match found.zip(summary.mean_pct) {
        None if summary.verdicts.contains_key(&Verdict::SameCode) => {
            (FindingKind::SameCode, "leaves the code as the baseline's.".to_owned())
        }
        None => return Vec::new(),
        Some(((value, uncertainty, count), mean)) => {
            let over = match (count, points.len()) {
                (1, 1) => String::new(),
                (count, all) if count == all => {
                    format!(" in the geometric mean of {}", counted(all as u64, "figure"))
                }
                (count, all) => format!(
                    " in the geometric mean of only {count} of {}",
                    counted(all as u64, "figure")
                ),
            };
            // One control in twenty misses zero by chance, and that is no cause for alarm.
            let is_clear =
                !mean.holds(0.0) && (role != Role::Control || uncertainty.p_value(value) < 0.005);
            let figure = mean.describe("%");
            match (mean.low.abs().max(mean.high.abs()) < margin_pct, is_clear) {
                (true, _) => (
                    FindingKind::NoDifference,
                    format!("makes a negligible difference{over}: {figure}."),
                ),
                (_, false) => (
                    FindingKind::NoDifference,
                    format!("shows no clear difference{over}: {figure}."),
                ),
                _ if mean.value > 0.0 => (FindingKind::Mean, format!("costs {figure}{over}.")),
                _ => (FindingKind::Mean, format!("does better than its baseline{over}: {figure}.")),
            }
        }
    };
    vec![Finding {
        kind,
        curve: summary.curve.clone(),
        text,
        estimate: summary.mean_pct,
        unit: summary.mean_pct.map(|_| "%".to_owned()),
        place: None,
        axis: model::subject::program::BENCHMARK.to_owned(),
    }]
}
