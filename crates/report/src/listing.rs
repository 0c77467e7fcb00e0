//! Two listings of a function beside each other, with the stretches that are alike folded away.

use crate::explanation::aligned;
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
    /// So many rows are left out.
    Folded(usize),
}

pub fn rows(listings: &Listings) -> Vec<ListingRow> {
    let pairs = aligned(&listings.baseline, &listings.protected);
    let is_marked = |[before, after]: &[Option<&Line>; 2]| {
        after.is_some_and(|line| {
            line.mark.is_some() && before.is_none_or(|other| other.mark != line.mark)
        })
    };
    // A protection's instructions move registers about, which would leave nothing to fold.
    let has_marks = pairs.iter().any(is_marked);
    let matters =
        |pair: &[Option<&Line>; 2]| if has_marks { is_marked(pair) } else { pair.contains(&None) };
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
    let own = after
        .as_ref()?
        .mark
        .filter(|mark| before.as_ref().is_none_or(|line| line.mark != Some(*mark)));
    own.map(|mark| mark.to_string()).or(before.is_none().then(|| "added".to_owned()))
}
