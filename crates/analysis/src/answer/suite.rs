//! The answers of a suite that has too many profiles for a sentence each.

use super::program::{Outcome, OutcomeKind};
use indexmap::IndexSet;
use model::sweep::Sweep;
use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::finding::ProgramMean;
use model::sweep::row::{Interval, Verdict};
use model::sweep::variant::Status;
use model::units::{counted, joined, listed, trimmed};

/// With up to this many profiles, each gets its own sentence.
pub const FEW_PROFILES: usize = 4;
/// Profiles are grouped by whether they cost more than this, if the spec has no budget.
const USUAL_LIMIT_PCT: f64 = 1.0;
const MOST_EXCEPTIONS: usize = 3;

/// One profile, with each compiler and level that can apply it.
struct ProfileOutcomes<'a> {
    name: &'a str,
    outcomes: Vec<&'a Outcome>,
}

impl<'a> ProfileOutcomes<'a> {
    /// `None` if no compiler can apply the profile.
    fn of(all: &'a [Outcome]) -> Option<Self> {
        let outcomes: Vec<_> = all.iter().filter(|outcome| is_supported(outcome)).collect();
        Some(Self { name: &outcomes.first()?.summary.curve.profile, outcomes })
    }

    /// The smallest interval that contains all its means. `None` if any is missing.
    fn cost(&self) -> Option<Interval> {
        let all: Option<Vec<_>> = self.outcomes.iter().copied().map(mean).collect();
        all?.into_iter().reduce(Interval::with)
    }

    /// Its name and its cost. Means that do not agree are given separately.
    fn describe(&self, cost: Interval) -> String {
        let means: Vec<_> =
            self.outcomes.iter().filter_map(|one| Some((mean(one)?, one.build_name()))).collect();
        if means.iter().all(|(a, _)| means.iter().all(|(b, _)| a.overlaps(b))) {
            return format!("{} ({})", self.name, cost.range("%"));
        }
        let each: Vec<_> =
            means.iter().map(|(pct, build)| format!("{} with {build}", pct.range("%"))).collect();
        format!("{} ({})", self.name, each.join(", "))
    }

    fn is_ever_over(&self, limit: f64) -> bool {
        self.outcomes.iter().copied().filter_map(mean).any(|pct| pct.low > limit)
    }

    /// The mean of each program in each build, with the name of the build.
    fn cells(&self) -> impl Iterator<Item = (&ProgramMean, String)> {
        self.outcomes.iter().flat_map(|one| one.summary.kept().map(|cell| (cell, one.build_name())))
    }

    /// The overhead, the program and the build in which the profile is most clearly expensive.
    fn most_expensive_cell(&self) -> Option<(Interval, &str, String)> {
        self.cells()
            .filter(|(cell, _)| cell.verdict == Some(Verdict::Slower))
            .filter_map(|(cell, build)| Some((cell.pct?, &*cell.name, build)))
            .max_by(|(a, ..), (b, ..)| a.low.total_cmp(&b.low))
    }
}

fn mean(outcome: &Outcome) -> Option<Interval> {
    (outcome.kind != OutcomeKind::Failed).then(|| outcome.mean_or_zero())
}

fn is_supported(outcome: &Outcome) -> bool {
    outcome.summary.programs.iter().any(|cell| cell.status != Status::Unsupported)
}

/// `profiles` has the outcomes of each profile.
pub fn answers<'a>(sweep: &Sweep, profiles: impl Iterator<Item = &'a Vec<Outcome>>) -> Vec<Answer> {
    let all: Vec<_> = profiles.filter_map(|outcomes| ProfileOutcomes::of(outcomes)).collect();
    let limit = sweep.spec.budget_pct.unwrap_or(USUAL_LIMIT_PCT);
    let mut costs: Vec<_> = all.iter().filter_map(|one| Some((one, one.cost()?))).collect();
    costs.sort_by(|(_, a), (_, b)| a.value.total_cmp(&b.value));
    let (cheap, rest): (Vec<_>, Vec<_>) = costs.into_iter().partition(|(_, pct)| pct.high < limit);
    let (expensive, rest): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|(_, pct)| pct.low > limit);
    let (mixed, undecided): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|(one, _)| one.is_ever_over(limit));

    let kept = all.iter().flat_map(|one| &one.outcomes).map(|one| one.summary.kept().count()).min();
    let mean = format!("in the geometric mean of {}", counted(kept.unwrap_or(0) as u64, "program"));
    let bound = format!("{}%", trimmed(limit));
    let not_expensive = cheap.iter().chain(&mixed).chain(&undecided).map(|(one, _)| *one);
    let exceptions = exceptions(not_expensive, limit);
    let failures = all.iter().filter(|one| one.cost().is_none()).filter_map(failure);
    let lists = [
        (format!("Under {bound} {mean}"), joined(cheap.iter().map(|(one, _)| one.name))),
        (format!("Over {bound} {mean}"), describe_costs(&expensive)),
        (format!("Over {bound} in some builds"), describe_costs(&mixed)),
        (format!("Not surely under or over {bound}"), describe_costs(&undecided)),
        ("The mean hides what one program pays".to_owned(), joined(exceptions)),
        ("Without a mean".to_owned(), joined(failures)),
    ];
    lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(start, list)| Answer::new(AnswerKind::Cost, format!("{start}: {list}.")))
        .collect()
}

fn describe_costs(profiles: &[(&ProfileOutcomes<'_>, Interval)]) -> String {
    joined(profiles.iter().map(|(profile, cost)| profile.describe(*cost)))
}

/// The highest costs in single programs, for profiles that are not expensive in the mean.
fn exceptions<'a>(
    profiles: impl Iterator<Item = &'a ProfileOutcomes<'a>>,
    limit: f64,
) -> Vec<String> {
    let mut all = Vec::new();
    for profile in profiles {
        if let Some((pct, program, build)) = profile.most_expensive_cell()
            && pct.low > limit
        {
            let text = format!("{} costs {program} {} with {build}", profile.name, pct.range("%"));
            all.push((pct.low, text));
        }
    }
    all.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    all.into_iter().take(MOST_EXCEPTIONS).map(|(_, text)| text).collect()
}

fn failure(one: &ProfileOutcomes<'_>) -> Option<String> {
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
    let names: IndexSet<_> =
        cells.filter(|cell| cell.is_left_out).map(|cell| &*cell.name).collect();
    let names = joined(names);
    let text = format!("Left out, for failing even under the baseline: {names}.");
    (!names.is_empty()).then(|| Answer::new(AnswerKind::Result, text))
}
