//! Says what changed from one sweep to the other, the most serious change first.

use indexmap::IndexMap;
use model::profile::CONTROL;
use model::subject::param::describe;
use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::comparison::{ComparedRow, CurvePair, RowPair};
use model::sweep::row::Verdict;
use model::sweep::variant::Status;
use model::units::{count, counted};

/// At most this many of the profiles that changed get a sentence.
const MOST_DESCRIBED: usize = 6;

/// The rank and the size of a change. A different status ranks highest, then code that only one sweep
/// changes, and then any other clear difference. `None` if nothing clearly changed.
fn severity(pair: &RowPair) -> Option<(u8, f64)> {
    let size = pair.difference_pct.get().map_or(0.0, f64::abs);
    match pair.verdict {
        _ if pair.has_other_status() => Some((2, 0.0)),
        Some(Verdict::Slower | Verdict::Faster) => Some((u8::from(pair.has_other_code()), size)),
        _ => None,
    }
}

fn outcome(row: &ComparedRow) -> String {
    match (row.pct(), row.status) {
        (Some(pct), _) => format!("has an overhead of {}", pct.range("%")),
        (None, Status::Ok) if row.verdict == Some(Verdict::SameCode) => {
            "leaves the code unchanged".to_owned()
        }
        (None, status) => status.in_words().to_owned(),
    }
}

pub(super) fn answers(curves: &[CurvePair], results: &[RowPair]) -> Vec<Answer> {
    let rows: Vec<_> = results.iter().filter(|pair| &*pair.profile != CONTROL).collect();
    let mut changed: Vec<_> =
        rows.iter().filter_map(|&pair| Some((severity(pair)?, pair))).collect();
    changed.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let mut by_profile = IndexMap::<&str, Vec<&RowPair>>::new();
    for (_, pair) in changed {
        by_profile.entry(&pair.profile).or_default().push(pair);
    }
    let mut answers = Vec::new();
    for (profile, pairs) in by_profile.iter().take(MOST_DESCRIBED) {
        answers.push(Answer::about(profile, describe_change(curves, pairs)));
    }
    answers.push(Answer::new(AnswerKind::Result, tally(&rows)));
    answers
}

/// Describes the first of a profile's changed rows, and counts the others.
fn describe_change(curves: &[CurvePair], pairs: &[&RowPair]) -> String {
    let first = pairs[0];
    let more = match pairs.len() - 1 {
        0 => String::new(),
        more => format!(" It also differs in {}.", counted(more as u64, "other variant")),
    };
    let place = format!("{} at {}", curves[first.curve].label, describe(&first.params));
    format!("{place} {} in A, and {} in B.{more}", outcome(&first.a), outcome(&first.b))
}

fn tally(rows: &[&RowPair]) -> String {
    let higher = rows.iter().filter(|pair| pair.verdict == Some(Verdict::Slower)).count();
    let lower = rows.iter().filter(|pair| pair.verdict == Some(Verdict::Faster)).count();
    let others = match rows.iter().filter(|pair| pair.has_other_status()).count() {
        0 => String::new(),
        some => format!(" For {}, the status differs.", count(some as u64)),
    };
    format!(
        "Of {} in both sweeps, the overhead is clearly higher in B for {} and lower for {}.{others}",
        counted(rows.len() as u64, "variant"),
        count(higher as u64),
        count(lower as u64)
    )
}
