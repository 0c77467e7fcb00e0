//! The geometric mean of a program's benchmarks, or of a suite's programs.

use crate::curve::{CurvePoint, Unit, pool};
use crate::stats::Uncertainty;
use crate::verdict::{is_negligible, of_mean};
use model::sweep::build::Role;
use model::sweep::finding::{CurveSummary, Finding, FindingKind, ProgramMean};
use model::sweep::row::{Interval, Verdict};
use model::sweep::variant::Status;
use model::units::counted;

/// The mean logarithm of some points' ratios.
struct LogMean {
    value: f64,
    uncertainty: Uncertainty,
    /// What the points' allowances for bias add to it, summed, as they may all err one way.
    allowance: f64,
    /// How many points it is over.
    count: usize,
}

impl LogMean {
    /// Each group has the same weight. A point with the baseline's code has a ratio of 1.
    fn of(groups: &[&[CurvePoint]]) -> Option<Self> {
        let group_count = groups.iter().filter(|points| count_judged(points) > 0).count();
        let (mut value, mut allowance, mut terms) = (0.0, 0.0, Vec::new());
        for points in groups {
            let weight = 1.0 / (group_count * count_judged(points)) as f64;
            for point in leading(points) {
                let Some((timed, found)) = point.timed.as_ref().zip(point.estimate.overhead) else {
                    continue;
                };
                let slope = weight / (100.0 + found.pct.value);
                value += weight * (found.pct.value / 100.0).ln_1p();
                allowance += slope * point.turns.allowance_pct;
                terms.push((timed, slope * point.turns.factor));
            }
        }
        let (_, uncertainty) = pool(terms, Unit::Pct)?;
        let uncertainty = uncertainty.and(crate::estimate::HARNESS_ERROR_PCT / 100.0);
        Some(Self {
            value,
            uncertainty,
            allowance,
            count: groups.iter().map(|points| count_judged(points)).sum(),
        })
    }

    fn pct(&self) -> Interval {
        let log = Interval::around(self.value, self.uncertainty.half_width().hypot(self.allowance));
        Interval {
            value: log_to_pct(self.value),
            low: log_to_pct(log.low),
            high: log_to_pct(log.high),
        }
    }
}

fn count_judged(points: &[CurvePoint]) -> usize {
    leading(points).filter(|point| point.is_judged()).count()
}

fn leading(points: &[CurvePoint]) -> impl Iterator<Item = &CurvePoint> {
    points.iter().filter(|point| !point.is_of_client)
}

fn log_to_pct(log_ratio: f64) -> f64 {
    100.0 * log_ratio.exp_m1()
}

/// The overhead of one point, or the geometric mean of several.
pub(super) fn mean_pct(groups: &[&[CurvePoint]]) -> Option<Interval> {
    match groups {
        [points] if leading(points).count() == 1 => {
            Some(leading(points).next()?.estimate.overhead?.pct)
        }
        _ => Some(LogMean::of(groups)?.pct()),
    }
}

/// The verdict on the mean of points that were all compared. It has no `pct` if none was timed.
pub(super) fn verdict(pct: Option<Interval>, margin_pct: f64) -> Verdict {
    pct.map_or(Verdict::SameCode, |pct| of_mean(pct, margin_pct))
}

/// The mean of a suite's programs. `None` for a single program.
fn overall(summary: &CurveSummary, margin_pct: f64) -> Option<ProgramMean> {
    let pct = if summary.is_whole() { summary.mean_pct } else { None };
    (!summary.programs.is_empty()).then(|| ProgramMean {
        name: "mean".to_owned(),
        status: Status::Ok,
        pct,
        verdict: summary.is_whole().then(|| verdict(pct, margin_pct)),
        is_left_out: false,
    })
}

/// Puts the geometric mean in a summary, and says what it shows. `groups` has the points of each program.
pub fn conclude(
    summary: &mut CurveSummary,
    groups: &[&[CurvePoint]],
    role: Role,
    margin_pct: f64,
) -> Vec<Finding> {
    let found = LogMean::of(groups);
    summary.mean_ns = None;
    summary.mean_pct = mean_pct(groups);
    summary.overall = overall(summary, margin_pct);
    let (kind, text) = match found.zip(summary.mean_pct) {
        None if summary.verdicts.contains_key(&Verdict::SameCode) => {
            (FindingKind::SameCode, "leaves the code as the baseline's.".to_owned())
        }
        None => return Vec::new(),
        Some((LogMean { value, uncertainty, count, .. }, mean)) => {
            let over =
                match (count, groups.iter().map(|points| leading(points).count()).sum::<usize>()) {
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
            match (is_negligible(mean, margin_pct), is_clear) {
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
        cause: None,
    }]
}
