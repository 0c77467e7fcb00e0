//! Says what changed from one sweep to the other, the gravest change first.

use indexmap::IndexMap;
use model::profile::CONTROL;
use model::subject::param::describe;
use model::sweep::answer::{Answer, AnswerKind};
use model::sweep::comparison::{ComparedRow, CurvePair, RowPair};
use model::sweep::row::Verdict;
use model::sweep::variant::Status;
use model::units::{count, counted};

/// Of the profiles that changed, so many get a sentence.
const MOST_TOLD: usize = 6;

/// A failure that came or went, then code that came or went, and then any other clear difference.
fn gravity(pair: &RowPair) -> Option<(u8, f64)> {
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
    let rows = || results.iter().filter(|pair| &*pair.profile != CONTROL);
    let mut changed: Vec<_> = rows().filter_map(|pair| Some((gravity(pair)?, pair))).collect();
    changed.sort_by(|(a, _), (b, _)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let mut by_profile = IndexMap::<&str, Vec<&RowPair>>::new();
    for (_, pair) in changed.iter() {
        by_profile.entry(&pair.profile).or_default().push(pair);
    }
    let sentence = |(profile, pairs): (&&str, &Vec<&RowPair>)| {
        let first = pairs[0];
        let more = match pairs.len() - 1 {
            0 => String::new(),
            more => format!(" It also differs in {}.", counted(more as u64, "other variant")),
        };
        let place = format!("{} at {}", curves[first.curve].label, describe(&first.params));
        Answer::about(
            profile,
            format!("{place} {} in A, and {} in B.{more}", outcome(&first.a), outcome(&first.b)),
        )
    };
    let with = |verdict| count(rows().filter(|pair| pair.verdict == Some(verdict)).count() as u64);
    let others = match rows().filter(|pair| pair.has_other_status()).count() {
        0 => String::new(),
        some => format!(" For {}, the status differs.", count(some as u64)),
    };
    let tally = format!(
        "Of {} in both sweeps, the overhead is clearly higher in B for {} and lower for {}.{others}",
        counted(rows().count() as u64, "variant"),
        with(Verdict::Slower),
        with(Verdict::Faster)
    );
    let told = by_profile.iter().take(MOST_TOLD).map(sentence);
    told.chain([Answer::new(AnswerKind::Result, tally)]).collect()
}
