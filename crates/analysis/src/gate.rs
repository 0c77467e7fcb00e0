//! Whether every overhead of a sweep lies below a limit.

use crate::stats::Uncertainty;
use model::jobs::State;
use model::jobs::sweep::Summary;
use model::profile::CONTROL;
use model::subject::param::describe;
use model::sweep::method::Method;
use model::sweep::row::{Row, Verdict};
use model::sweep::schedule::Schedule;
use model::units::{counted, trimmed};

/// Of several, the last in this order stands for them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Below,
    Unclear,
    NotMeasured,
    Above,
}

/// Takes rows one at a time.
pub struct Gate {
    limit_pct: f64,
    /// The intervals are widened so that all of them hold at once, at 95%.
    comparisons: usize,
    /// The passes that intervals may rest on, where those decided the number of the rest.
    pilot_passes: Option<u32>,
    is_done: bool,
    /// The worst standing, how many rows have it, and the first of them.
    worst: Option<(Standing, u64, String)>,
}

impl Gate {
    pub fn new(summary: &Summary, limit_pct: f64) -> Self {
        let compared =
            summary.conclusions.curves.iter().filter(|summary| summary.curve.profile != CONTROL);
        let timed = compared
            .flat_map(|summary| &summary.verdicts)
            .filter(|(verdict, _)| **verdict != Verdict::SameCode);
        let spec = &summary.sweep.spec;
        Self {
            limit_pct,
            comparisons: timed.map(|(_, count)| *count as usize).sum::<usize>().max(1),
            pilot_passes: match spec.program {
                None => Some(Method::of(spec).pilot_passes as u32),
                Some(_) => spec.precision_pct.map(|_| Schedule::pilot_passes(spec)),
            },
            is_done: summary.sweep.job.state == State::Done,
            worst: None,
        }
    }

    pub fn add(&mut self, row: &Row) {
        if row.profile == CONTROL || row.verdict == Some(Verdict::Baseline) {
            return;
        }
        let widened = row.pct().zip(row.passes).map(|(pct, passes)| {
            let passes = self.pilot_passes.filter(|pilot| passes < 2 * pilot).unwrap_or(passes);
            Uncertainty::of(pct, passes).around_one_of(pct.value, self.comparisons)
        });
        let standing = match widened {
            None if row.verdict == Some(Verdict::SameCode) => Standing::Below,
            None => Standing::NotMeasured,
            Some(pct) if pct.high < self.limit_pct => Standing::Below,
            Some(pct) if pct.low > self.limit_pct => Standing::Above,
            Some(_) => Standing::Unclear,
        };
        match &mut self.worst {
            Some((worst, count, _)) if *worst >= standing => {
                *count += u64::from(*worst == standing)
            }
            worst => {
                let figure = widened.map_or(
                    row.detail
                        .as_deref()
                        .and_then(|detail| detail.lines().next())
                        .unwrap_or_default()
                        .to_owned(),
                    |pct| pct.describe("%"),
                );
                *worst = Some((
                    standing,
                    1,
                    format!(
                        "{} {} at {}: {figure}",
                        row.opt.with(&row.compiler),
                        row.profile,
                        describe(&row.params)
                    ),
                ));
            }
        }
    }

    /// The standing, and a sentence about it.
    pub fn finish(self) -> (Standing, String) {
        let Some((standing, count, first)) = self.worst.filter(|_| self.is_done) else {
            return (
                Standing::NotMeasured,
                "Gate not judged: the sweep is not done, or compares no profile with its baseline."
                    .to_owned(),
            );
        };
        let rows = counted(count, "variant");
        let limit = trimmed(self.limit_pct);
        let adjusted =
            format!("Intervals allow for {}.", counted(self.comparisons as u64, "comparison"));
        (
            standing,
            match standing {
                Standing::Below => format!("Gate passed: {rows} below {limit}%. {adjusted}"),
                Standing::Unclear => format!(
                    "Gate cannot tell: {rows} may be above {limit}%, first {first}. {adjusted} Measure for longer."
                ),
                Standing::NotMeasured => {
                    format!("Gate not judged: {rows} not measured, first {first}")
                }
                Standing::Above => {
                    format!("Gate failed: {rows} above {limit}%, first {first}. {adjusted}")
                }
            },
        )
    }
}
