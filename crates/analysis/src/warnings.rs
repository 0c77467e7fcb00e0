//! What a reader must know before quoting a sweep's numbers, each with its remedy.

use crate::curve::CurvePoint;
use crate::mean_overhead::MEAN_SIGNIFICANCE;
use crate::stats::{median, quantile};
use indexmap::{IndexMap, IndexSet};
use model::sweep::Sweep;
use model::sweep::build::{Role, Support, UNUSED_BASELINE};
use model::sweep::finding::{CurveSummary, Finding, Warning, WarningKind};
use model::sweep::row::{Overhead, Verdict};
use model::sweep::runs::Survey;
use model::sweep::spec::Spec;
use model::sweep::variant::{Conditions, Status};
use model::units::{counted, listed, rounded, trimmed};

/// If layouts differ in speed by this factor, the mean depends on how many of each kind there are.
const TWO_SPEED_SPREAD: f64 = 1.25;

/// Layout alone can move a stand-alone program by nearly this many percent.
const SLIGHT_PCT: f64 = 10.0;

/// A pilot knows the noise only roughly, so intervals may be this much wider than it aimed for.
const MISSED_PRECISION: f64 = 1.5;

/// Gathers the evidence curve by curve, so that a sweep need not be in memory at once.
#[derive(Default)]
pub struct Warnings {
    /// Each kind of failure: how many, and the first of them.
    failures: IndexMap<Status, (u64, String)>,
    /// The compilers and levels whose code runs at two speeds.
    two_speed: IndexSet<String>,
    /// The compiler and level, and the name, of each curve whose difference is under `SLIGHT_PCT`.
    slight_claims: Vec<(String, String)>,
    /// Whether any finding is a difference, and whether any row is `unclear`.
    has_claims: bool,
    has_doubts: bool,
    failing_controls: IndexSet<String>,
    is_program: bool,
    /// Whether some benchmark's processes wait for each other, so that load changes the figures themselves.
    is_load_sensitive: bool,
    precision_pct: Option<f64>,
    /// For a precision, each interval's half-width as a percentage of its slower side.
    half_widths: Vec<f32>,
    /// The same without the allowance for turns, which no further pass makes smaller.
    noises: Vec<f32>,
}

impl Warnings {
    pub fn new(spec: &Spec, survey: Option<&Survey>) -> Self {
        let mut benchmarks = spec.program.benchmarks();
        let mut choices = survey.into_iter().flat_map(|survey| &survey.choices);
        Self {
            precision_pct: spec.precision_pct,
            is_program: spec.is_program(),
            is_load_sensitive: benchmarks.any(|one| one.server.is_some() || one.cpus > Some(1))
                || choices.any(|choice| choice.habits.is_timed_by_wall),
            ..Self::default()
        }
    }

    /// `place` names the variant, and `detail` is its reason.
    pub fn add_failure(&mut self, status: Status, place: impl FnOnce() -> String, detail: &str) {
        let reason = detail.lines().next().unwrap_or_default();
        let (count, _) =
            self.failures.entry(status).or_insert_with(|| (0, format!("{}: {reason}", place())));
        *count += 1;
    }

    pub fn add_curve(
        &mut self,
        summary: &CurveSummary,
        points: &[CurvePoint],
        findings: &[Finding],
        role: Role,
    ) {
        if self.precision_pct.is_some() {
            for point in points {
                let Some(Overhead { pct, .. }) = point.estimate.overhead else { continue };
                let slower_side = (1.0 + pct.value / 100.0).max(1.0);
                self.half_widths.push((pct.half_width() / slower_side) as f32);
                let noise = pct.half_width().powi(2) - point.turns.allowance_pct.powi(2);
                self.noises.push((noise.max(0.0).sqrt() / slower_side) as f32);
            }
        }
        let panel = summary.curve.opt.with(&summary.curve.compiler);
        let spread = median(points.iter().filter_map(|point| point.layout_spread));
        if role != Role::Control && spread.is_some_and(|spread| spread > TWO_SPEED_SPREAD) {
            self.two_speed.insert(panel.clone());
        } else if role == Role::Control && control_fails(points, findings, self.is_program) {
            self.failing_controls.insert(panel.clone());
        }
        if role == Role::Compared {
            let claims = findings.iter().any(|finding| finding.kind.is_a_difference());
            self.has_claims |= claims;
            self.has_doubts |= summary.verdicts.contains_key(&Verdict::Unclear);
            if claims && summary.mean_pct.is_some_and(|pct| pct.value.abs() < SLIGHT_PCT) {
                self.slight_claims.push((panel, summary.curve.to_string()));
            }
        }
    }

    /// `conditions` are those of the sweep's chunks.
    pub fn finish(self, conditions: &[Conditions]) -> Vec<Warning> {
        let mut warnings = of_host(conditions);
        // Load mostly just widens intervals. Drift changes times in nanoseconds, which a program's
        // answers do not quote.
        warnings.retain(|warning| match warning.kind {
            WarningKind::BusyHost => self.has_doubts || self.is_load_sensitive,
            _ => self.has_claims && !self.is_program,
        });
        for (status, (count, first)) in &self.failures {
            let text = format!("{} {status}, first {first}", counted(*count, "variant"));
            warnings.push(Warning { kind: WarningKind::Failed, text });
        }
        warnings.extend(self.failing_control_warning());
        warnings.extend(self.precision_warning());
        warnings.extend(self.two_speed_warning());
        warnings
    }

    fn failing_control_warning(&self) -> Option<Warning> {
        if self.failing_controls.is_empty() {
            return None;
        }
        let panels: Vec<_> = self.failing_controls.iter().map(String::as_str).collect();
        let text = format!(
            "With {} the control differs from its own baseline, so distrust differences of \
             that size. Run again on an idle host, or with --effort precise.",
            panels.join(", ")
        );
        Some(Warning { kind: WarningKind::FailingControl, text })
    }

    fn precision_warning(&self) -> Option<Warning> {
        let asked = self.precision_pct?;
        let reached = ninetieth_percentile(&self.half_widths)?;
        let advice = if ninetieth_percentile(&self.noises)? > MISSED_PRECISION * asked {
            "Raise --seconds, or use a quieter host."
        } else {
            "They allow for what taking turns can hide, which more time does not change. Use --timing sequential."
        };
        let text = format!(
            "Intervals are up to about ±{}% wide, where ±{}% was asked for. {advice}",
            rounded(reached),
            trimmed(asked)
        );
        (reached > MISSED_PRECISION * asked)
            .then_some(Warning { kind: WarningKind::Precision, text })
    }

    fn two_speed_warning(&self) -> Option<Warning> {
        let at_risk = self.slight_claims.iter().filter(|(panel, _)| self.two_speed.contains(panel));
        let at_risk = listed(at_risk.map(|(_, curve)| curve.clone()));
        let text = format!(
            "The difference of {at_risk} is a mean over code that runs at two speeds, by where \
             it lies. One program may show none: check with `coalmine explain`."
        );
        (!at_risk.is_empty()).then_some(Warning { kind: WarningKind::TwoSpeed, text })
    }
}

fn ninetieth_percentile(values: &[f32]) -> Option<f64> {
    quantile(values.iter().copied().map(f64::from), 0.9)
}

/// A control's true overhead is zero everywhere. The limits are wide enough that chance alone
/// rarely exceeds them, even though its points share their errors.
fn control_fails(points: &[CurvePoint], findings: &[Finding], is_program: bool) -> bool {
    let judged: Vec<_> = points
        .iter()
        .filter_map(|point| Some((point.estimate.overhead?.pct, point.estimate.verdict?)))
        .collect();
    let called = judged
        .iter()
        .filter(|(_, verdict)| matches!(verdict, Verdict::Slower | Verdict::Faster))
        .count();
    let missed = judged.iter().filter(|(pct, _)| !pct.holds(0.0)).count();
    // A program has few figures, and a reader sees the verdict of each.
    called > usize::from(!is_program) + judged.len() / 100
        || missed > 3 + judged.len() / 5
        || match points {
            [only] => {
                only.estimate.overhead.is_some_and(|found| found.p_value < MEAN_SIGNIFICANCE)
                    && called > 0
            }
            _ => findings.iter().any(|finding| finding.kind.is_a_difference()),
        }
}

/// The mean of one of the conditions, in which each chunk is weighted by its time.
fn mean_over_time(conditions: &[Conditions], value: fn(&Conditions) -> f64) -> f64 {
    let seconds: f64 = conditions.iter().map(|chunk| chunk.timing_seconds).sum();
    conditions.iter().map(|chunk| value(chunk) * chunk.timing_seconds).sum::<f64>() / seconds
}

/// Warnings that the host was busy, or changed its speed.
pub fn of_host(conditions: &[Conditions]) -> Vec<Warning> {
    /// The kernel counts idle time in hundredths of a second, so shorter stretches tell nothing.
    const SHORTEST_SECONDS: f64 = 0.5;
    let mut warnings = Vec::new();
    let seconds: f64 = conditions.iter().map(|chunk| chunk.timing_seconds).sum();
    let contended = mean_over_time(conditions, |chunk| chunk.contended);
    let other_load = mean_over_time(conditions, |chunk| chunk.other_load);
    if seconds > SHORTEST_SECONDS && (contended > 0.1 || other_load > 0.5) {
        let text = format!(
            "The host was busy: other work took {:.0}% of the timing core and {other_load:.1} other cores. \
             Stop that work and run again for narrower intervals.",
            100.0 * contended
        );
        warnings.push(Warning { kind: WarningKind::BusyHost, text });
    }
    let references =
        conditions.iter().flat_map(|chunk| &chunk.reference_ns).map(|&ns| f64::from(ns));
    let change = quantile(references.clone(), 0.9)
        .zip(quantile(references, 0.1))
        .map(|(slow, fast)| slow / fast - 1.0);
    if let Some(change) = change.filter(|&change| change > 0.1) {
        let text = format!(
            "The host's speed drifted by {:.0}%. Pairing keeps that out of the verdicts, but times may differ \
             that much in another run. Fix the CPU's frequency, or use a dedicated host.",
            100.0 * change
        );
        warnings.push(Warning { kind: WarningKind::Drift, text });
    }
    warnings
}

/// The warnings that follow from the stored sweep alone, without its samples.
pub fn of_builds(sweep: &Sweep) -> Vec<Warning> {
    let mut texts = IndexSet::new();
    for build in sweep.builds.iter().filter(|build| build.role != Role::Control) {
        let profile = &build.profile;
        let compiler = sweep.compiler_name(build);
        // A revision's rows repeat the profiles, and what a compiler lacks is said once.
        let is_repeat = sweep.builds[build.baseline].is_earlier;
        match &build.support {
            Support::Unsupported(reason) if is_repeat || reason == UNUSED_BASELINE => {}
            Support::Unsupported(reason) => {
                let reason = reason.lines().next().unwrap_or_default();
                texts.insert((
                    WarningKind::Unsupported,
                    format!("`{profile}` is unsupported by {compiler}: {reason}"),
                ));
            }
            Support::Supported(recipe) => {
                if !is_repeat {
                    for member in &recipe.left_out {
                        let text = format!("`{profile}` with {compiler} goes without {member}");
                        texts.insert((WarningKind::LeftOut, text));
                    }
                }
                texts.extend(recipe.notes.iter().map(|note| (WarningKind::Note, note.clone())));
            }
        }
    }
    let doubts = sweep.survey().into_iter().flat_map(|survey| &survey.doubts);
    texts.extend(doubts.map(|doubt| (WarningKind::Lockstep, doubt.clone())));
    texts.extend(sweep.notes.iter().map(|note| (WarningKind::Note, note.clone())));
    texts.into_iter().map(|(kind, text)| Warning { kind, text }).collect()
}
