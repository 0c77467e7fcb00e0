//! The sentences that say what a profile costs a program, and whether that fits its budget.

use super::blame::Blame;
use super::groups::{self, Group};
use crate::curve::CurvePoint;
use model::subject::label;
use model::subject::param::Point;
use model::sweep::Sweep;
use model::sweep::finding::{Curve, CurveSummary};
use model::sweep::row::{Interval, Verdict};
use model::sweep::variant::Status;
use model::units::{counted, trimmed};

/// What a profile did to a program with one compiler and level.
pub struct Outcome {
    pub summary: CurveSummary,
    pub standing: Standing,
    /// Whether it is within the budget. `None` if there is no budget, or that cannot be told.
    pub fits: Option<bool>,
    /// The figure that is surely slower and has the largest overhead.
    pub dearest: Option<(Point, Interval)>,
    /// Why some figure is missing.
    pub blame: Option<Blame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// A benchmark has no figure, so no mean stands for the program.
    Failed,
    SameCode,
    Negligible,
    Unclear,
    Slower,
    Faster,
}

impl Outcome {
    pub fn of(sweep: &Sweep, summary: &CurveSummary, points: &[CurvePoint]) -> Self {
        let margin = sweep.spec.margin_pct;
        let standing = match summary.mean_pct {
            _ if summary.is_same_code() => Standing::SameCode,
            Some(pct) if summary.is_whole() => match crate::program::judge(pct, margin) {
                Verdict::Negligible => Standing::Negligible,
                Verdict::Slower => Standing::Slower,
                Verdict::Faster => Standing::Faster,
                _ => Standing::Unclear,
            },
            _ => Standing::Failed,
        };
        let cost = crate::split::cost(summary);
        let figures = sweep.survey().into_iter().flat_map(|survey| &survey.figures);
        let slower = figures.zip(points).filter_map(|(figure, point)| {
            let pct = point.estimate.overhead?.pct;
            (point.estimate.verdict == Some(Verdict::Slower)).then_some((&figure.params, pct))
        });
        let dearest = slower.max_by(|a, b| a.1.value.total_cmp(&b.1.value));
        Self {
            summary: summary.clone(),
            standing,
            blame: Blame::of(points),
            fits: sweep.spec.budget_pct.and_then(|budget| crate::split::fits(&cost, budget)),
            dearest: dearest.map(|(point, pct)| (point.clone(), pct)),
        }
    }
}

fn curve(outcome: &Outcome) -> &Curve {
    &outcome.summary.curve
}

/// Builds agree when one sentence is true of them all, and no two of them surely differ.
fn agree(all: &[&Outcome]) -> bool {
    let first = all[0];
    let means = || all.iter().filter_map(|outcome| outcome.summary.mean_pct);
    let highest_low = means().map(|pct| pct.low).fold(f64::NEG_INFINITY, f64::max);
    all.iter().all(|other| {
        (other.standing, other.fits) == (first.standing, first.fits)
            && other.summary.failures == first.summary.failures
            && other.blame == first.blame
    }) && (first.standing == Standing::Failed || means().all(|pct| pct.high >= highest_low))
}

pub fn sentences(sweep: &Sweep, subject: &str, outcomes: &[Outcome]) -> String {
    let groups = groups::divide(&outcomes.iter().collect::<Vec<_>>(), curve, agree);
    // No compiler has a part in a program that was built elsewhere.
    let is_built = sweep.spec.program.are_built();
    let sentence = |(index, group): (usize, &Group<'_, Outcome>)| {
        let predicate = predicate(sweep, &group.members);
        match index {
            0 if is_built => format!("{subject}, with {}, {predicate}.", group.name()),
            0 => format!("{subject} {predicate}."),
            _ => format!(" With {} it {predicate}.", group.name()),
        }
    };
    let mut text: String = groups.iter().enumerate().map(sentence).collect();
    let all_dearest = outcomes.iter().filter(|outcome| outcome.summary.points > 1);
    let all_dearest = all_dearest.filter_map(|outcome| Some((outcome, outcome.dearest.as_ref()?)));
    if let Some((outcome, (point, pct))) =
        all_dearest.max_by(|a, b| a.1.1.value.total_cmp(&b.1.1.value))
    {
        let name = label::figure(point, str::to_owned);
        let build = curve(outcome).opt.with(&curve(outcome).compiler);
        let with = if outcomes.len() > 1 { format!(" with {build}") } else { String::new() };
        text += &format!(" It measured dearest in {name}{with}, at {}.", pct.range("%"));
    }
    text
}

/// It reads on from "it".
fn predicate(sweep: &Sweep, all: &[&Outcome]) -> String {
    let Outcome { summary, standing, fits, blame, .. } = all[0];
    let skipped = summary.failures.get(&Status::Skipped).copied().unwrap_or(0);
    let benchmarks = sweep.spec.program.benchmarks().count();
    let noun = if summary.points as usize == benchmarks { "benchmark" } else { "figure" };
    let means = all.iter().filter_map(|outcome| outcome.summary.mean_pct);
    let pct = means.reduce(Interval::with).unwrap_or(Interval::around(0.0, 0.0));
    let size = |pct: Interval| match all.len() {
        1 => format!("{}% ({})", pct.signed_value().trim_start_matches('+'), pct.range("%")),
        _ => pct.range("%"),
    };
    let cost = match standing {
        Standing::Failed => {
            let Some(blame) = blame else { return Status::Skipped.in_words().to_owned() };
            let mut place = String::new();
            if blame.points < summary.points {
                place = format!(" in {} of {}", blame.points, counted(summary.points.into(), noun));
            }
            let rest = if summary.verdicts.is_empty() { "" } else { ". So it has no overall cost" };
            return format!("{}{rest}", blame.describe(&place));
        }
        Standing::SameCode => "leaves the measured code unchanged".to_owned(),
        Standing::Negligible => format!("makes a negligible difference ({})", pct.range("%")),
        Standing::Unclear => format!("makes no clear difference ({})", pct.range("%")),
        Standing::Slower => format!("costs {}", size(pct)),
        Standing::Faster => format!("gains {}", size(pct.negated())),
    };
    let over = if summary.programs.is_empty() {
        (summary.points - skipped, noun)
    } else {
        (summary.kept().count() as u32, "program")
    };
    let over = match over {
        (count @ 2.., noun) if *standing != Standing::SameCode => {
            format!(" in the geometric mean of {}", counted(count.into(), noun))
        }
        _ => String::new(),
    };
    let budget = sweep.spec.budget_pct.map(|budget| {
        let verb = match fits {
            Some(true) => "fits",
            Some(false) => "is over",
            None => "may or may not fit",
        };
        format!(", which {verb} the budget of {}%", trimmed(budget))
    });
    format!("{cost}{over}{}", budget.unwrap_or_default())
}
