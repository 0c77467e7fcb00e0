//! Two listings of a function beside each other, with the stretches that are alike folded away.

use model::jobs::attribution::Listings;
use model::jobs::explain::Line;

/// The lines that are shown around a difference.
const CONTEXT: usize = 6;
/// A listing up to this length is shown whole.
const SHORT: usize = 120;
const MOST_ROWS: usize = 600;

pub struct SideBySide {
    pub title: String,
    pub headings: [String; 2],
    pub rows: Vec<ListingRow>,
    pub is_open: bool,
}

pub enum ListingRow {
    Lines([Option<Line>; 2]),
    /// The number of rows that are left out here.
    Folded(usize),
}

/// A line of each listing, where it has one.
type Pair<'a> = [Option<&'a Line>; 2];

/// Offsets and displacements shift, so lines are matched by what is left without numbers.
fn without_numbers(line: &Line) -> String {
    let words = line.text.split_inclusive([' ', ',', '(']);
    let kept: String = words
        .filter(|word| word.starts_with('%') || !word.contains(|c: char| c.is_ascii_digit()))
        .collect();
    format!("{:?}{kept}", line.mark)
}

/// Two listings, with matching instructions on the same row.
pub fn aligned<'a>(left: &'a [Line], right: &'a [Line]) -> Vec<Pair<'a>> {
    let old: Vec<_> = left.iter().map(without_numbers).collect();
    let new: Vec<_> = right.iter().map(without_numbers).collect();
    let mut pairs = Vec::new();
    for edit in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
        let left = &left[edit.old_range()];
        let right = &right[edit.new_range()];
        pairs.extend(
            (0..left.len().max(right.len())).map(|index| [left.get(index), right.get(index)]),
        );
    }
    pairs
}

fn has_new_mark([before, after]: &Pair<'_>) -> bool {
    after.is_some_and(|line| {
        line.mark.is_some() && before.is_none_or(|other| other.mark != line.mark)
    })
}

fn lacks_a_side(pair: &Pair<'_>) -> bool {
    pair.contains(&None)
}

pub fn rows(listings: &Listings) -> Vec<ListingRow> {
    let pairs = aligned(&listings.baseline, &listings.protected);
    // A protection changes which registers are used, so nearly every line differs. Where its new_mark
    // instructions are marked, only they count as differences.
    let matters = if pairs.iter().any(has_new_mark) { has_new_mark } else { lacks_a_side };
    let mut rows = Vec::new();
    for (index, pair) in pairs.iter().enumerate() {
        let near = &pairs[index.saturating_sub(CONTEXT)..pairs.len().min(index + CONTEXT + 1)];
        let is_shown = pairs.len() <= SHORT || rows.len() < MOST_ROWS && near.iter().any(matters);
        match rows.last_mut() {
            _ if is_shown => rows.push(ListingRow::Lines(pair.map(Option::<&Line>::cloned))),
            Some(ListingRow::Folded(count)) => *count += 1,
            _ => rows.push(ListingRow::Folded(1)),
        }
    }
    rows
}

/// What a line of the protected build is marked as, if the baseline lacks it.
pub fn mark([before, after]: &[Option<Line>; 2]) -> Option<String> {
    let new_mark = after
        .as_ref()?
        .mark
        .filter(|mark| before.as_ref().is_none_or(|line| line.mark != Some(*mark)));
    new_mark.map(|mark| mark.to_string()).or(before.is_none().then(|| "added".to_owned()))
}
