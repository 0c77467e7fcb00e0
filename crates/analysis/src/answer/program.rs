//! The sentences that say what a profile costs a program, and whether that fits its budget.

use super::blame::Blame;
use super::groups;
use crate::curve::CurvePoint;
use crate::growth::Growth;
use model::subject::label;
use model::subject::param::Point;
use model::subject::program::SERVER_CPU;
use model::sweep::Sweep;
use model::sweep::finding::{Curve, CurveSummary};
use model::sweep::row::{Interval, Verdict};
use model::sweep::variant::Status;
use model::units::{counted, trimmed};

/// What a profile did to a program with one compiler and level.
pub struct Outcome {
    pub summary: CurveSummary,
    pub kind: OutcomeKind,
    /// Whether it is within the budget. `None` if there is no budget, or that cannot be told.
    pub fits: Option<bool>,
    /// The figure that is clearly slower and has the largest overhead.
    pub most_expensive: Option<(Point, Interval)>,
    /// Why some figure is missing.
    pub blame: Option<Blame>,
    growths: Vec<Growth>,
    /// The figures of clients, which are not in the mean, and the overhead of each that has one.
    clients: Vec<Option<Interval>>,
    /// Whether the mean is of nothing but the CPU time of servers.
    is_of_servers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutcomeKind {
    /// A benchmark has no figure, so the program has no mean.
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
        let kind = match summary.mean_pct {
            _ if summary.is_same_code() => OutcomeKind::SameCode,
            Some(pct) if summary.is_whole() => match crate::verdict::of_mean(pct, margin) {
                Verdict::Negligible => OutcomeKind::Negligible,
                Verdict::Slower => OutcomeKind::Slower,
                Verdict::Faster => OutcomeKind::Faster,
                _ => OutcomeKind::Unclear,
            },
            _ => OutcomeKind::Failed,
        };
        let cost = crate::split::cost(summary);
        let figures = sweep.survey().into_iter().flat_map(|survey| &survey.figures);
        let leading = figures.zip(points).filter(|(_, point)| !point.is_of_client);
        let is_of_servers = leading.clone().all(|(figure, _)| figure.quantity.metric == SERVER_CPU);
        let clients = points.iter().filter(|point| point.is_of_client);
        let slower = leading.filter_map(|(figure, point)| {
            let pct = point.estimate.overhead?.pct;
            (point.estimate.verdict == Some(Verdict::Slower)).then_some((&figure.params, pct))
        });
        let most_expensive = slower.max_by(|a, b| a.1.value.total_cmp(&b.1.value));
        Self {
            summary: summary.clone(),
            kind,
            blame: Blame::of(points),
            growths: points
                .iter()
                .filter(|point| point.is_judged())
                .map(|point| point.growth)
                .collect(),
            clients: clients.map(|point| Some(point.estimate.overhead?.pct)).collect(),
            is_of_servers,
            fits: sweep.spec.budget_pct.and_then(|budget| crate::split::fits(&cost, budget)),
            most_expensive: most_expensive.map(|(point, pct)| (point.clone(), pct)),
        }
    }

    /// The mean overhead, or zero if nothing was timed.
    pub fn mean_or_zero(&self) -> Interval {
        self.summary.mean_pct.unwrap_or(Interval::around(0.0, 0.0))
    }

    /// Its compiler and level, as a sentence names them.
    pub fn build_name(&self) -> String {
        self.summary.curve.opt.with(&self.summary.curve.compiler)
    }
}

fn curve(outcome: &Outcome) -> &Curve {
    &outcome.summary.curve
}

/// Builds agree when one sentence is true of them all, and no two of them clearly differ.
fn agree(all: &[&Outcome]) -> bool {
    let first = all[0];
    let have_one_outcome = all.iter().all(|other| {
        other.kind == first.kind
            && other.fits == first.fits
            && other.summary.failures == first.summary.failures
            && other.blame == first.blame
    });
    let means: Vec<_> = all.iter().filter_map(|outcome| outcome.summary.mean_pct).collect();
    let highest_low = means.iter().map(|pct| pct.low).fold(f64::NEG_INFINITY, f64::max);
    let all_overlap = means.iter().all(|pct| pct.high >= highest_low);
    have_one_outcome && (first.kind == OutcomeKind::Failed || all_overlap)
}

pub fn sentences(sweep: &Sweep, profile: &str, outcomes: &[Outcome]) -> String {
    let all: Vec<_> = outcomes.iter().collect();
    // No compiler is named for a program that was built elsewhere.
    let is_built = sweep.spec.program.are_built();
    let mut text = String::new();
    for (index, group) in groups::divide(&all, curve, agree).iter().enumerate() {
        let predicate = predicate(sweep, &group.members);
        text += &match index {
            0 if is_built => format!("{profile}, with {}, {predicate}.", group.name()),
            0 => format!("{profile} {predicate}."),
            _ => format!(" With {} it {predicate}.", group.name()),
        };
    }
    let growths: Vec<Growth> =
        outcomes.iter().flat_map(|outcome| outcome.growths.clone()).collect();
    text.extend(
        [highest_cost(outcomes), of_clients(outcomes), Growth::sentence(&growths)]
            .into_iter()
            .flatten(),
    );
    text
}

/// The range of the overheads in the clients' figures.
fn of_clients(outcomes: &[Outcome]) -> Option<String> {
    let all = outcomes.iter().flat_map(|outcome| &outcome.clients).flatten().copied();
    Some(format!(" The client sees an overhead of {}.", all.reduce(Interval::with)?.range("%")))
}

/// Names the benchmark in which the profile is most expensive, if there are several.
fn highest_cost(outcomes: &[Outcome]) -> Option<String> {
    let (outcome, (point, pct)) = outcomes
        .iter()
        .filter(|outcome| outcome.summary.points as usize - outcome.clients.len() > 1)
        .filter_map(|outcome| Some((outcome, outcome.most_expensive.as_ref()?)))
        .max_by(|(_, (_, a)), (_, (_, b))| a.value.total_cmp(&b.value))?;
    let mut place = label::figure(point, str::to_owned);
    if outcomes.len() > 1 {
        place += &format!(" with {}", outcome.build_name());
    }
    Some(format!(" Its highest measured cost is in {place}, at {}.", pct.range("%")))
}

/// A mean with its interval, or only the range if it covers several builds.
fn describe_mean(pct: Interval, builds: usize) -> String {
    match builds {
        1 => format!("{}% ({})", pct.signed_value().trim_start_matches('+'), pct.range("%")),
        _ => pct.range("%"),
    }
}

/// What the profile does in builds that agree, as a phrase that can follow "it".
fn predicate(sweep: &Sweep, all: &[&Outcome]) -> String {
    let Outcome { summary, kind, fits, blame, clients, is_of_servers, .. } = all[0];
    let skipped = summary.failures.get(&Status::Skipped).copied().unwrap_or(0);
    let benchmarks = sweep.spec.program.benchmarks().count();
    let leading = summary.points - clients.len() as u32;
    let noun = if leading as usize == benchmarks { "benchmark" } else { "figure" };
    let means = all.iter().filter_map(|outcome| outcome.summary.mean_pct);
    let pct = means.reduce(Interval::with).unwrap_or(Interval::around(0.0, 0.0));

    let cost = match kind {
        OutcomeKind::Failed => {
            let Some(blame) = blame else { return Status::Skipped.in_words().to_owned() };
            let mut place = String::new();
            if blame.points < summary.points {
                place = format!(
                    " in {} of {}",
                    blame.points,
                    counted(
                        summary.points.into(),
                        if clients.is_empty() { noun } else { "figure" }
                    )
                );
            }
            let rest = if summary.verdicts.is_empty() { "" } else { ". So it has no overall cost" };
            return format!("{}{rest}", blame.describe(&place));
        }
        OutcomeKind::SameCode => "leaves the measured code unchanged".to_owned(),
        OutcomeKind::Negligible => format!("makes a negligible difference ({})", pct.range("%")),
        OutcomeKind::Unclear => format!("makes no clear difference ({})", pct.range("%")),
        OutcomeKind::Slower => format!("costs {}", describe_mean(pct, all.len())),
        OutcomeKind::Faster => format!("gains {}", describe_mean(pct.negated(), all.len())),
    };
    let over = if summary.programs.is_empty() {
        (leading.saturating_sub(skipped), noun)
    } else {
        (summary.kept().count() as u32, "program")
    };
    let over = match over {
        (count @ 2.., noun) if *kind != OutcomeKind::SameCode => {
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
    let is_timed = *kind != OutcomeKind::SameCode;
    let of_what = if *is_of_servers && is_timed { " in the server's CPU time" } else { "" };
    let over = if of_what.is_empty() || over.is_empty() { over } else { format!(",{over}") };
    format!("{cost}{of_what}{over}{}", budget.unwrap_or_default())
}
