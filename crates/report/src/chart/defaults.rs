//! Chooses how a sweep is drawn where its view leaves that open. The choice rests on the whole
//! sweep, so that zooming or hiding a series never changes it.

use indexmap::IndexMap;
use model::profile::CONTROL;
use model::sweep::finding::{Conclusions, CurveSummary};

/// On one scale, a cost that is this many times smaller than another cannot be read.
const FAR_APART: f64 = 20.0;

/// Percent misleads over a baseline that is little more than the calling loop, and where the
/// overhead is many times the baseline.
fn percent_misleads(summary: &CurveSummary) -> bool {
    const SHORT_NS: f64 = 10.0;
    let means = summary.mean_ns.zip(summary.mean_pct).filter(|(_, pct)| !pct.holds(0.0));
    !summary.spots.is_empty()
        || means
            .is_some_and(|(ns, pct)| pct.value > 300.0 || 100.0 * ns.value / pct.value < SHORT_NS)
}

pub fn in_ns(conclusions: &Conclusions) -> bool {
    conclusions
        .curves
        .iter()
        .filter(|summary| summary.curve.profile != CONTROL)
        .any(percent_misleads)
}

/// Whether the profiles that surely cost something need scales of their own.
pub fn by_profile(conclusions: &Conclusions) -> bool {
    let mut sizes = IndexMap::<&str, f64>::new();
    for summary in conclusions.curves.iter().filter(|summary| summary.curve.profile != CONTROL) {
        let largest = summary.spots.last().map_or(summary.mean_pct, |spot| spot.pct);
        if let Some(pct) = largest.filter(|pct| pct.value.abs() > 2.0 * pct.half_width()) {
            let size = sizes.entry(&summary.curve.profile).or_default();
            *size = size.max(pct.value.abs());
        }
    }
    let ends = super::scale::extent(sizes.into_values());
    ends.is_some_and(|(least, most)| most > FAR_APART * least && most > 100.0)
}
