//! Writes a sweep's answers from its curves: a sentence for each profile, and what to do next.

mod blame;
mod generator;
mod groups;
mod next;
mod program;
mod segments;
mod suite;

use crate::axis::Axis;
use crate::curve::CurvePoint;
use indexmap::IndexMap;
use model::profile::BUILT_IN;
use model::sweep::Subject;
use model::sweep::Sweep;
use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::finding::{Conclusions, Curve, CurveSummary, Finding};
use model::units::Bytes;
use program::Outcome;
use segments::CurveSegments;

/// Gathers the evidence curve by curve, so that a sweep need not be in memory at once.
pub struct Answers<'a> {
    sweep: &'a Sweep,
    caches: &'a [Bytes],
    /// A generator's curves, by profile and baseline.
    segments: IndexMap<String, Vec<CurveSegments>>,
    /// A program's curves, by profile and baseline.
    outcomes: IndexMap<String, Vec<Outcome>>,
}

impl<'a> Answers<'a> {
    pub fn new(sweep: &'a Sweep, caches: &'a [Bytes]) -> Self {
        Self { sweep, caches, segments: IndexMap::new(), outcomes: IndexMap::new() }
    }

    /// Call this for each curve of a profile that is compared with its baseline.
    pub fn add(&mut self, summary: &CurveSummary, points: &[CurvePoint], findings: &[Finding]) {
        let key = summary.curve.comparison();
        match &self.sweep.subject {
            Subject::Generator(generator) => {
                let axis = Axis::of(points, generator.swept.as_deref());
                let margin_pct = self.sweep.spec.margin_pct;
                let segments =
                    CurveSegments::of(summary, points, findings, axis, margin_pct, self.caches);
                self.segments.entry(key).or_default().push(segments);
            }
            Subject::Programs(programs) => {
                if programs.revision.is_none() || !summary.curve.profile.contains('@') {
                    let outcome = Outcome::of(self.sweep, summary, points);
                    self.outcomes.entry(key).or_default().push(outcome);
                }
            }
        }
    }

    /// `id` is the sweep's id, which goes into the suggested command.
    pub fn finish(self, id: &str, conclusions: &Conclusions) -> Vec<Answer> {
        let sweep = self.sweep;
        let mut answers = Vec::new();
        for change in &conclusions.changes {
            answers.push(Answer::new(AnswerKind::Change, change.text.clone()));
        }
        for curves in self.segments.values() {
            let curve = &curves[0].summary.curve;
            let text = generator::sentence(&profile_phrase(sweep, curve), curves);
            answers.push(Answer::about(&curve.profile, text));
        }
        if sweep.spec.program.is_suite() && self.outcomes.len() > suite::FEW_PROFILES {
            answers.extend(suite::answers(sweep, self.outcomes.values()));
        } else {
            for outcomes in self.outcomes.values() {
                let curve = &outcomes[0].summary.curve;
                let text = program::sentences(sweep, &profile_phrase(sweep, curve), outcomes);
                answers.push(Answer::about(&curve.profile, text));
            }
        }
        let all: Vec<_> = self.outcomes.values().flatten().collect();
        answers.extend(suite::left_out(&all));
        answers.extend(next::command(sweep, id, &all));
        answers
    }
}

/// How a sentence names a curve's profile, as in "A canary (ssp-strong)".
fn profile_phrase(sweep: &Sweep, curve: &Curve) -> String {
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
