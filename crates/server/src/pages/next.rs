//! What a program's page offers to do with each profile that costs something.

use indexmap::IndexMap;
use model::profile::CONTROL;
use model::sweep::Sweep;
use model::sweep::row::Row;

/// How many profiles get an offer, the most expensive first.
const MOST: usize = 6;

pub struct Offer {
    pub profile: String,
    pub can_split: bool,
    pub can_trim: bool,
    /// The most expensive row with each compiler and level.
    pub rows: Vec<Row>,
}

/// Only what coalmine built can be taken apart.
fn can_look_into(row: &Row) -> bool {
    row.code_bytes.and(row.pct()).is_some() && row.profile != CONTROL && !row.profile.contains('@')
}

pub fn offers(sweep: &Sweep, rows: &[Row]) -> Vec<Offer> {
    if sweep.imported {
        return Vec::new();
    }
    let mut ranked: Vec<_> = rows.iter().filter(|row| can_look_into(row)).collect();
    ranked.sort_by(|a, b| b.overhead_pct.unwrap_or(0.0).total_cmp(&a.overhead_pct.unwrap_or(0.0)));
    let mut by_profile = IndexMap::<&str, IndexMap<String, &Row>>::new();
    for row in ranked {
        by_profile
            .entry(&row.profile)
            .or_default()
            .entry(row.spec_opt.with(&row.compiler))
            .or_insert(row);
    }
    let offers = by_profile.into_iter().take(MOST).map(|(profile, rows)| Offer {
        profile: profile.to_owned(),
        can_split: sweep.spec.can_split(profile),
        can_trim: sweep.spec.can_trim(profile),
        rows: rows.into_values().cloned().collect(),
    });
    offers.collect()
}
