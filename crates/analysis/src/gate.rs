//! Decides whether a sweep's overheads are below their limits.

use crate::estimate::HARNESS_ERROR_PCT;
use crate::stats::Uncertainty;
use indexmap::IndexSet;
use model::input::{InputError, unknown};
use model::jobs::State;
use model::jobs::sweep::{GateResult, GateVerdict, Summary};
use model::profile::CONTROL;
use model::subject::param::describe;
use model::sweep::finding::CurveSummary;
use model::sweep::method::Method;
use model::sweep::revision;
use model::sweep::row::{Interval, Row, Verdict};
use model::sweep::schedule::Schedule;
use model::sweep::variant::Status;
use model::units::{self, counted, trimmed};

/// All are in percent.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// For each row that has no named limit.
    pub each: Option<f64>,
    /// By the name of a benchmark, or of one of its cases.
    pub named: Vec<(String, f64)>,
    /// For each profile's mean.
    pub mean: Option<f64>,
}

fn names(row: &Row) -> impl DoubleEndedIterator<Item = String> {
    row.params.values().map(ToString::to_string)
}

impl Limits {
    /// A case's limit overrides its benchmark's.
    fn of(&self, row: &Row) -> Option<f64> {
        names(row).rev().find_map(|name| self.by_name(&name)).or(self.each)
    }

    fn by_name(&self, name: &str) -> Option<f64> {
        self.named.iter().rfind(|(known, _)| known == name).map(|(_, limit)| *limit)
    }

    fn all_equal(&self, limit: f64) -> bool {
        let named = self.named.iter().map(|(_, pct)| pct);
        self.each.iter().chain(&self.mean).chain(named).all(|other| *other == limit)
    }

    /// Refuses a name that would gate nothing.
    pub fn check_names(&self, known: &[&str]) -> Result<(), InputError> {
        match self.named.iter().find(|(name, _)| !known.contains(&name.as_str())) {
            Some((name, _)) if known.is_empty() => Err(InputError::new(format!(
                "only a program has benchmarks such as `{name}`; give --max-overhead a percentage alone"
            ))),
            Some((name, _)) => {
                Err(InputError::new(unknown("benchmark", name, known.iter().copied())))
            }
            None => Ok(()),
        }
    }
}

/// Judges a sweep's rows one at a time.
pub struct Gate<'a> {
    summary: &'a Summary,
    limits: &'a Limits,
    /// The intervals are widened, so that the 95% applies to this many of them together.
    comparisons: usize,
    /// The passes of the pilot, if it decided the number of passes. An interval then has only the
    /// pilot's degrees of freedom.
    pilot_passes: Option<u32>,
    fewest_passes: Option<u32>,
    worst: Option<Worst>,
    same_code: u64,
    /// How many times as long the least clear figure would have to be measured.
    longer: f64,
}

/// The worst verdict so far.
struct Worst {
    verdict: GateVerdict,
    /// How many figures have it.
    count: u64,
    /// The first of them, in words, and its limit.
    first: String,
    limit: f64,
}

/// One figure to judge.
struct Figure {
    /// The overhead, and the number of passes that it comes from.
    pct: Option<(Interval, u32)>,
    is_same_code: bool,
    limit: f64,
}

impl<'a> Gate<'a> {
    /// `program_rows` are all the rows of a program, and none of a generator. They are still to be added.
    pub fn new(
        summary: &'a Summary,
        limits: &'a Limits,
        program_rows: &[Row],
    ) -> Result<Self, InputError> {
        let is_done = summary.sweep.job.state == State::Done;
        if is_done && summary.conclusions.has_results() {
            let known: IndexSet<_> = program_rows.iter().flat_map(names).collect();
            let known: Vec<_> = known.iter().map(String::as_str).collect();
            limits.check_names(&known)?;
        }
        let spec = &summary.sweep.spec;
        let mut gate = Self {
            summary,
            limits,
            comparisons: 0,
            pilot_passes: if !spec.is_program() {
                Some(Method::of(spec).pilot_passes as u32)
            } else {
                spec.precision_pct.map(|_| Schedule::pilot_passes(spec))
            },
            fewest_passes: None,
            worst: None,
            same_code: 0,
            longer: 0.0,
        };

        let rows = match limits.each {
            Some(_) => gate.curves().map(timed_points).sum(),
            None => program_rows
                .iter()
                .filter(|row| {
                    gate.is_gated(&row.profile) && row.pct().and(limits.of(row)).is_some()
                })
                .count(),
        };
        let means = gate.curves().filter(|curve| limits.mean.and(curve.mean_pct).is_some()).count();
        gate.comparisons = (rows + means).max(1);
        Ok(gate)
    }

    /// With a revision, only the change since that revision is gated.
    fn is_gated(&self, profile: &str) -> bool {
        profile != CONTROL
            && (self.summary.sweep.revision.is_none() || revision::changed(profile).is_some())
    }

    fn curves(&self) -> impl Iterator<Item = &'a CurveSummary> {
        self.summary
            .conclusions
            .curves
            .iter()
            .filter(|summary| self.is_gated(&summary.curve.profile))
    }

    pub fn add(&mut self, row: &Row) {
        if !self.is_gated(&row.profile)
            || row.profile == row.baseline
            || row.status == Status::Skipped
        {
            return;
        }
        let pct = row.pct().zip(row.passes);
        self.fewest_passes =
            self.fewest_passes.into_iter().chain(pct.map(|(_, passes)| passes)).min();
        let Some(limit) = self.limits.of(row) else { return };
        let why =
            row.detail.as_deref().and_then(|detail| detail.lines().next()).unwrap_or_default();
        let is_same_code = row.verdict == Some(Verdict::SameCode);
        self.judge(Figure { pct, is_same_code, limit }, || row_name(row), why);
    }

    /// The interval, widened for the number of comparisons.
    fn widen(&self, pct: Interval, passes: u32) -> Interval {
        let passes = self
            .pilot_passes
            .filter(|&pilot| (pilot..2 * pilot).contains(&passes))
            .unwrap_or(passes);
        let wide = Uncertainty::of(pct, passes).around_one_of(pct.value, self.comparisons);
        // The interval of a ratio is not symmetric, so each end is scaled separately.
        let low = pct.value + (pct.low - pct.value) * wide.half_width() / pct.half_width();
        let high = pct.value + (pct.high - pct.value) * wide.half_width() / pct.half_width();
        Interval { low, high, ..pct }.possible()
    }

    /// `why` is the reason to give if the figure was not measured.
    fn judge(&mut self, figure: Figure, name: impl Fn() -> String, why: &str) {
        let Figure { pct, is_same_code, limit } = figure;
        let widened = pct.map(|(pct, passes)| self.widen(pct, passes));
        let verdict = match widened {
            None if is_same_code => GateVerdict::Passed,
            None => GateVerdict::NotJudged,
            Some(pct) if pct.high < limit => GateVerdict::Passed,
            Some(pct) if pct.low > limit => GateVerdict::Failed,
            Some(pct) => {
                self.longer = self.longer.max(times_longer(pct, limit));
                GateVerdict::CannotTell
            }
        };
        self.same_code += u64::from(is_same_code);
        match &mut self.worst {
            Some(worst) if worst.verdict > verdict => {}
            Some(worst) if worst.verdict == verdict => worst.count += 1,
            _ => {
                let result = widened.map_or(why.to_owned(), |pct| pct.describe("%"));
                let first = format!("{}: {result}", name());
                self.worst = Some(Worst { verdict, count: 1, first, limit });
            }
        }
    }

    fn judge_means(&mut self, limit: f64) {
        let curves: Vec<_> = self.curves().collect();
        for curve in curves {
            let has_all = curve.is_whole() && curve.kept().count() == curve.programs.len();
            let pct = if has_all { curve.mean_pct.zip(self.fewest_passes) } else { None };
            let figure = Figure { pct, is_same_code: has_all && curve.is_same_code(), limit };
            self.judge(figure, || format!("the mean of {}", curve.curve), &curve.tally());
        }
    }

    pub fn finish(mut self) -> GateResult {
        if let Some(limit) = self.limits.mean {
            self.judge_means(limit);
        }
        let is_done = self.summary.sweep.job.state == State::Done;
        let worst = if is_done { self.worst.take() } else { None };
        let Some(Worst { verdict, count, first, limit }) = worst else {
            let text =
                "Gate not judged: the sweep is not done, or compares no profile with its baseline.";
            return GateResult {
                verdict: GateVerdict::NotJudged,
                text: text.to_owned(),
                seconds_needed: None,
            };
        };
        let noun = if self.limits.mean.is_some() { "figure" } else { "variant" };
        let rows = counted(count, noun);
        let limit = if self.limits.all_equal(limit) {
            format!("{}%", trimmed(limit))
        } else if verdict == GateVerdict::Passed {
            "their limits".to_owned()
        } else {
            format!("the limit (here {}%)", trimmed(limit))
        };
        let adjusted =
            format!("Intervals allow for {}.", counted(self.comparisons as u64, "comparison"));
        let seconds_needed = self
            .summary
            .sweep
            .measured_seconds
            .map(|seconds| (seconds * self.longer).ceil().max(1.0));
        let seconds_needed = seconds_needed
            .filter(|seconds| verdict == GateVerdict::CannotTell && seconds.is_finite());
        let text = match verdict {
            GateVerdict::Passed => self.passed(count, noun, &format!("below {limit}. {adjusted}")),
            GateVerdict::CannotTell => {
                format!(
                    "Gate cannot tell: {rows} may be above {limit}, first {first}. {adjusted} {}",
                    self.advice(seconds_needed)
                )
            }
            GateVerdict::NotJudged => {
                format!("Gate not judged: {rows} not measured, first {first}")
            }
            GateVerdict::Failed => {
                format!("Gate failed: {rows} above {limit}, first {first}. {adjusted}")
            }
        };
        GateResult { verdict, text, seconds_needed }
    }

    fn passed(&self, count: u64, noun: &str, below: &str) -> String {
        let cause = match self.summary.sweep.revision {
            Some(_) => "the change left the measured code and the files that it reads as they were",
            None => "the flags left the measured code as the baseline's",
        };
        match (count - self.same_code, self.same_code) {
            (0, same) => {
                format!("Gate passed with nothing timed: for {}, {cause}.", counted(same, noun))
            }
            (timed, 0) => format!("Gate passed: {} {below}", counted(timed, noun)),
            (timed, same) => {
                format!("Gate passed: {} {below} For {same} more, {cause}.", counted(timed, noun))
            }
        }
    }

    fn advice(&self, seconds: Option<f64>) -> String {
        const DAY: f64 = 86_400.0;
        match seconds {
            Some(seconds @ ..DAY) => {
                format!("It would take about {} (--seconds {seconds}).", units::wait(seconds))
            }
            None if self.longer.is_finite() => {
                format!("It would take about {:.0} times as long.", self.longer.ceil())
            }
            _ => {
                "It lies so near the limit that no measuring will tell; move the limit.".to_owned()
            }
        }
    }
}

fn row_name(row: &Row) -> String {
    format!("{} {} at {}", row.opt.with(&row.compiler), row.profile, describe(&row.params))
}

fn timed_points(curve: &CurveSummary) -> usize {
    let timed = curve.verdicts.iter().filter(|(verdict, _)| **verdict != Verdict::SameCode);
    timed.map(|(_, count)| *count as usize).sum()
}

/// Noise shrinks with the square root of the time. Measuring for twice the time that would just be
/// enough gives a verdict four times in five.
fn times_longer(pct: Interval, limit: f64) -> f64 {
    let distance = (pct.value - limit).abs();
    if distance > 2.0 * HARNESS_ERROR_PCT {
        2.0 * (pct.half_width() / distance).powi(2).max(1.0)
    } else {
        f64::INFINITY
    }
}
