//! The answers of a suite that has too many profiles for a sentence each.

use super::program::{Outcome, Standing};
use model::sweep::Sweep;
use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::finding::ProgramMean;
use model::sweep::row::{Interval, Verdict};
use model::sweep::variant::Status;
use model::units::{counted, joined, listed, trimmed};

/// Up to so many profiles each get a sentence of their own.
pub const FEW_PROFILES: usize = 4;
/// Profiles are sorted by this, where the spec has no budget.
const USUAL_LIMIT_PCT: f64 = 1.0;
const MOST_EXCEPTIONS: usize = 3;

/// One profile, with each compiler and level that can apply it.
struct Protection<'a> {
    name: &'a str,
    outcomes: Vec<&'a Outcome>,
}

impl Protection<'_> {
    /// The least interval that holds all its means. `None` if any is missing.
    fn cost(&self) -> Option<Interval> {
        let all: Option<Vec<_>> = self.outcomes.iter().copied().map(mean).collect();
        all?.into_iter().reduce(Interval::with)
    }

    /// Its name and its cost. Means that do not agree are given apart.
    fn describe(&self, cost: Interval) -> String {
        let means: Vec<_> =
            self.outcomes.iter().filter_map(|one| Some((mean(one)?, build(one)))).collect();
        if means.iter().all(|(a, _)| means.iter().all(|(b, _)| a.overlaps(b))) {
            return format!("{} ({})", self.name, cost.range("%"));
        }
        let each = means.iter().map(|(pct, build)| format!("{} with {build}", pct.range("%")));
        format!("{} ({})", self.name, each.into_iter().collect::<Vec<_>>().join(", "))
    }

    fn is_ever_over(&self, limit: f64) -> bool {
        self.outcomes.iter().copied().filter_map(mean).any(|pct| pct.low > limit)
    }

    fn cells(&self) -> impl Iterator<Item = (&ProgramMean, String)> {
        self.outcomes.iter().flat_map(|one| one.summary.kept().map(|cell| (cell, build(one))))
    }
}

fn mean(outcome: &Outcome) -> Option<Interval> {
    match outcome.standing {
        Standing::Failed => None,
        _ => Some(outcome.summary.mean_pct.unwrap_or(Interval::around(0.0, 0.0))),
    }
}

fn build(outcome: &Outcome) -> String {
    outcome.summary.curve.opt.with(&outcome.summary.curve.compiler)
}

/// `profiles` has the outcomes of each profile.
pub fn answers<'a>(sweep: &Sweep, profiles: impl Iterator<Item = &'a Vec<Outcome>>) -> Vec<Answer> {
    let protection = |all: &'a Vec<Outcome>| {
        let is_applied = |outcome: &&Outcome| {
            outcome.summary.programs.iter().any(|cell| cell.status != Status::Unsupported)
        };
        let outcomes: Vec<_> = all.iter().filter(is_applied).collect();
        Some(Protection { name: &outcomes.first()?.summary.curve.profile, outcomes })
    };
    let all: Vec<_> = profiles.filter_map(protection).collect();
    let limit = sweep.spec.budget_pct.unwrap_or(USUAL_LIMIT_PCT);
    let mut costed: Vec<_> = all.iter().filter_map(|one| Some((one, one.cost()?))).collect();
    costed.sort_by(|a, b| a.1.value.total_cmp(&b.1.value));
    let (cheap, rest): (Vec<_>, Vec<_>) = costed.into_iter().partition(|(_, pct)| pct.high < limit);
    let (dear, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(|(_, pct)| pct.low > limit);
    let (mixed, open): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|(one, _)| one.is_ever_over(limit));

    let names = |some: &[(&Protection<'_>, Interval)]| joined(some.iter().map(|(one, _)| one.name));
    let costs = |some: &[(&Protection<'_>, Interval)]| {
        joined(some.iter().map(|(one, pct)| one.describe(*pct)))
    };
    let kept = all.iter().flat_map(|one| &one.outcomes).map(|one| one.summary.kept().count()).min();
    let mean = format!("in the geometric mean of {}", counted(kept.unwrap_or(0) as u64, "program"));
    let bound = format!("{}%", trimmed(limit));
    let exceptions =
        exceptions(cheap.iter().chain(&mixed).chain(&open).map(|(one, _)| *one), limit);
    let failures = all.iter().filter(|one| one.cost().is_none()).filter_map(failure);
    let sentences = [
        (format!("Under {bound} {mean}"), names(&cheap)),
        (format!("Over {bound} {mean}"), costs(&dear)),
        (format!("Over {bound} in some builds"), costs(&mixed)),
        (format!("Not surely under or over {bound}"), costs(&open)),
        ("The mean hides what one program pays".to_owned(), joined(exceptions)),
        ("Without a mean".to_owned(), joined(failures)),
    ];
    let said = sentences.into_iter().filter(|(_, list)| !list.is_empty());
    said.map(|(start, list)| Answer::new(AnswerKind::Cost, format!("{start}: {list}."))).collect()
}

/// The dearest programs under protections that are not dear in the mean.
fn exceptions<'a>(cheap: impl Iterator<Item = &'a Protection<'a>>, limit: f64) -> Vec<String> {
    let dearest = |one: &'a Protection<'a>| {
        let slower = one.cells().filter(|(cell, _)| cell.verdict == Some(Verdict::Slower));
        let costs = slower.filter_map(|(cell, build)| Some((cell.pct?, &cell.name, build)));
        let (pct, program, build) = costs.max_by(|a, b| a.0.low.total_cmp(&b.0.low))?;
        let text = format!("{} costs {program} {} with {build}", one.name, pct.range("%"));
        (pct.low > limit).then_some((pct.low, text))
    };
    let mut all: Vec<_> = cheap.filter_map(dearest).collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.into_iter().take(MOST_EXCEPTIONS).map(|(_, text)| text).collect()
}

fn failure(one: &Protection<'_>) -> Option<String> {
    let failed = one.cells().filter(|(cell, _)| cell.verdict.is_none());
    let places: Vec<_> =
        failed.map(|(cell, build)| format!("{} with {build}", cell.name)).collect();
    let blame = one.outcomes.iter().find_map(|outcome| outcome.blame.as_ref())?;
    let what = blame.describe(&format!(" in {}", listed(places.clone())));
    (!places.is_empty()).then(|| format!("{}, which {what}", one.name))
}

/// Names the programs that no mean includes, if there are any.
pub fn left_out(outcomes: &[&Outcome]) -> Option<Answer> {
    let cells = outcomes.iter().flat_map(|outcome| &outcome.summary.programs);
    let names = cells.filter(|cell| cell.is_left_out).map(|cell| &*cell.name);
    let names = joined(names.collect::<indexmap::IndexSet<&str>>());
    let text = format!("Left out, for failing even under the baseline: {names}.");
    (!names.is_empty()).then(|| Answer::new(AnswerKind::Result, text))
}
