//! What a program's page offers to do with each profile that costs something.

use indexmap::IndexMap;
use model::profile::CONTROL;
use model::sweep::Sweep;
use model::sweep::row::Row;

/// So many profiles get an offer, the dearest first.
const MOST: usize = 6;

pub struct Offer {
    pub profile: String,
    pub can_split: bool,
    pub can_trim: bool,
    /// The dearest row with each compiler and level.
    pub rows: Vec<Row>,
}

pub fn offers(sweep: &Sweep, rows: &[Row]) -> Vec<Offer> {
    // Only what coalmine built can be taken apart.
    let is_open = |row: &&Row| {
        row.code_bytes.and(row.pct()).is_some()
            && row.profile != CONTROL
            && !row.profile.contains('@')
    };
    let mut open: Vec<_> = rows.iter().filter(is_open).filter(|_| !sweep.imported).collect();
    open.sort_by(|a, b| b.overhead_pct.unwrap_or(0.0).total_cmp(&a.overhead_pct.unwrap_or(0.0)));
    let mut dearest = IndexMap::<&str, IndexMap<String, &Row>>::new();
    for row in open {
        dearest
            .entry(&row.profile)
            .or_default()
            .entry(row.spec_opt.with(&row.compiler))
            .or_insert(row);
    }
    let offer = |(profile, rows): (&str, IndexMap<String, &Row>)| Offer {
        profile: profile.to_owned(),
        can_split: sweep.spec.can_split(profile),
        can_trim: sweep.spec.can_trim(profile),
        rows: rows.into_values().cloned().collect(),
    };
    dearest.into_iter().take(MOST).map(offer).collect()
}
