//! Merges a curve's points into weighted bins, to which shapes are fitted.

use crate::curve::Timed;
use crate::stats::{mean, median};

/// Enough for any shape that a chart can show, and few enough to search quickly.
const MOST_BINS: usize = 1024;

/// Neighbouring points, merged.
#[derive(Clone)]
pub struct Bin<'a> {
    pub x: f64,
    /// The x of its first and last points.
    pub first_x: f64,
    pub last_x: f64,
    /// The mean overhead in nanoseconds.
    pub y: f64,
    pub(super) weight: f64,
    pub points: Vec<&'a Timed>,
}

impl<'a> Bin<'a> {
    fn of(sorted: Vec<(f64, &'a Timed)>) -> Self {
        let (xs, points): (Vec<f64>, Vec<&Timed>) = sorted.into_iter().unzip();
        Self {
            first_x: xs[0],
            last_x: xs[xs.len() - 1],
            x: mean(xs),
            y: mean(points.iter().map(|point| point.ns.value)),
            weight: 0.0,
            points,
        }
    }
}

/// Merges points that have equal x, and then neighbours until there are few enough.
pub fn bins(mut points: Vec<(f64, &Timed)>) -> Vec<Bin<'_>> {
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let distinct: Vec<_> = points.chunk_by(|a, b| a.0 == b.0).collect();
    let groups = distinct.chunks(distinct.len().div_ceil(MOST_BINS).max(1));
    let mut bins: Vec<_> = groups.map(|group| Bin::of(group.concat())).collect();
    // A point's variance comes from only a few passes, so the median of its neighbours' is more reliable.
    let variances: Vec<f64> =
        bins.iter().map(|bin| mean(bin.points.iter().map(|point| point.ns.variance()))).collect();
    for (index, bin) in bins.iter_mut().enumerate() {
        let nearby =
            variances[index.saturating_sub(12)..variances.len().min(index + 13)].iter().copied();
        bin.weight = bin.points.len() as f64 / median(nearby).unwrap_or(1.0).max(1e-12);
    }
    bins
}

/// The distance from the first bin to the last. There must be at least one.
pub fn width(bins: &[Bin<'_>]) -> f64 {
    bins[bins.len() - 1].x - bins[0].x
}

/// Whether a shape of this size is larger than the margin, which is a percentage of the baseline's time.
pub fn exceeds_margin(size_ns: f64, bins: &[Bin<'_>], margin_pct: f64) -> bool {
    let baseline_ns = mean(bins.iter().flat_map(|bin| &bin.points).map(|point| point.baseline_ns));
    size_ns > margin_pct / 100.0 * baseline_ns
}
