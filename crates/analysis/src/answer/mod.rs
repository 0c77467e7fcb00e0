//! Draws a sweep's answers from its curves: a sentence for each profile, with what to do next.

mod blame;
mod course;
mod generator;
mod groups;
mod next;
mod program;
mod suite;

use crate::axis::Axis;
use crate::curve::CurvePoint;
use course::Course;
use indexmap::IndexMap;
use model::profile::BUILT_IN;
use model::sweep::Subject;
use model::sweep::Sweep;
use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::finding::{Conclusions, Curve, CurveSummary, Finding};
use model::sweep::variant::Status;
use model::units::{Bytes, count, counted, joined};
use program::Outcome;

/// Gathers the evidence curve by curve, so that a sweep need not be in memory at once.
pub struct Answers<'a> {
    sweep: &'a Sweep,
    caches: &'a [Bytes],
    /// Both are by profile and baseline.
    courses: IndexMap<String, Vec<Course>>,
    outcomes: IndexMap<String, Vec<Outcome>>,
}

impl<'a> Answers<'a> {
    pub fn new(sweep: &'a Sweep, caches: &'a [Bytes]) -> Self {
        Self { sweep, caches, courses: IndexMap::new(), outcomes: IndexMap::new() }
    }

    /// For each curve of a profile that is compared with its baseline.
    pub fn add(&mut self, summary: &CurveSummary, points: &[CurvePoint], findings: &[Finding]) {
        let key = summary.curve.comparison();
        match &self.sweep.subject {
            Subject::Generator(generator) => {
                let axis = Axis::of(points, generator.swept.as_deref());
                let margin_pct = self.sweep.spec.margin_pct;
                let course = Course::of(summary, points, findings, axis, margin_pct, self.caches);
                self.courses.entry(key).or_default().push(course);
            }
            Subject::Programs(programs) => {
                if programs.revision.is_none() || !summary.curve.profile.contains('@') {
                    self.outcomes
                        .entry(key)
                        .or_default()
                        .push(Outcome::of(self.sweep, summary, points));
                }
            }
        }
    }

    /// `id` is the sweep's, for the command that is advised.
    pub fn finish(self, id: &str, conclusions: &Conclusions) -> Vec<Answer> {
        let sweep = self.sweep;
        let changes = conclusions.changes.iter();
        let mut answers: Vec<_> =
            changes.map(|change| Answer::new(AnswerKind::Change, change.text.clone())).collect();
        answers.extend(self.courses.values().map(|courses| {
            let curve = &courses[0].summary.curve;
            Answer::about(&curve.profile, generator::sentence(&subject(sweep, curve), courses))
        }));
        if sweep.spec.program.is_suite() && self.outcomes.len() > suite::FEW_PROFILES {
            answers.extend(suite::answers(sweep, self.outcomes.values()));
        } else {
            answers.extend(self.outcomes.values().map(|outcomes| {
                let curve = &outcomes[0].summary.curve;
                Answer::about(
                    &curve.profile,
                    program::sentences(sweep, &subject(sweep, curve), outcomes),
                )
            }));
        }
        let all: Vec<_> = self.outcomes.values().flatten().collect();
        answers.extend(suite::left_out(&all));
        answers.extend(next::command(sweep, id, &all));
        answers
    }
}

/// What a sentence about a curve's profile starts with.
fn subject(sweep: &Sweep, curve: &Curve) -> String {
    let Curve { profile, baseline, .. } = curve;
    if sweep.spec.is_versus() {
        return format!("\"{profile}\", against \"{baseline}\",");
    }
    let is_built_in = !sweep.spec.profile.contains_key(profile);
    let built_in = BUILT_IN.iter().find(|known| is_built_in && known.name == *profile);
    let over = if baseline == "none" { String::new() } else { format!(" over {baseline}") };
    match built_in.and_then(|known| known.called.as_ref()) {
        Some(called) => format!("{called} ({profile}{over})"),
        None => format!("{profile}{over}"),
    }
}

/// What became of the points that were not compared, as "crashed at 3 of 50 points". `place` is
/// the word before the numbers, which are left out where all points fared alike.
fn failures(curves: &[&CurveSummary], place: &str, noun: &str) -> Option<String> {
    let mut counts = IndexMap::<Status, u64>::new();
    for (status, failed) in curves.iter().flat_map(|summary| &summary.failures) {
        *counts.entry(*status).or_default() += u64::from(*failed);
    }
    let all: u64 = curves.iter().map(|summary| u64::from(summary.points)).sum();
    let told = counts.iter().map(|(status, &failed)| {
        if failed == all {
            status.in_words().to_owned()
        } else {
            format!("{} {place} {} of {}", status.in_words(), count(failed), counted(all, noun))
        }
    });
    (!counts.is_empty()).then(|| joined(told))
}
