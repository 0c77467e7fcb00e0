//! Finds the slope of a curve's straight upper end.

use super::bins::{Bin, exceeds_margin, width};
use super::fit::{FALSE_ALARM, Fit};
use crate::stats::{Uncertainty, mean};
use model::sweep::row::Interval;

pub const FEWEST_FOR_A_SLOPE: usize = 8;

/// A slope that holds from the bin `from` to the last.
pub struct Slope {
    pub from: usize,
    /// In nanoseconds for each unit of x.
    pub ns: Interval,
}

/// If the curve bends, the slope is that of the part above the last bend.
pub fn slope(bins: &[Bin<'_>], margin_pct: f64) -> Option<Slope> {
    let mut from = 0;
    while let Some(bend) = find_bend(&bins[from..]) {
        from += bend;
    }
    let part = &bins[from..];
    if part.len() < FEWEST_FOR_A_SLOPE {
        return None;
    }
    let ns = line(part)?.confirmed(part, 1, 1.0)?;
    let rise = ns.value.abs() * width(part);
    let typical = mean(part.iter().map(|bin| bin.y)).abs();
    (exceeds_margin(rise, part, margin_pct) && rise > 0.25 * typical).then_some(Slope { from, ns })
}

/// A straight line. Its slope is coefficient 1.
fn line(bins: &[Bin<'_>]) -> Option<Fit> {
    Fit::of(bins, |x| vec![1.0, x - bins[0].x])
}

/// The index at which the curve bends. It tries the upper half, then the upper quarter, and so on,
/// because the last few points count for little in a fit, yet may span most of a logarithmic range.
fn find_bend(bins: &[Bin<'_>]) -> Option<usize> {
    let mut upper_length = bins.len() / 2;
    while upper_length >= FEWEST_FOR_A_SLOPE {
        let (lower, upper) = bins.split_at(bins.len() - upper_length);
        if slopes_differ(lower, upper) {
            return Some(lower.len());
        }
        upper_length /= 2;
    }
    None
}

/// Whether `upper` has a slope, and that is clearly different from the slope of `lower`.
fn slopes_differ(lower: &[Bin<'_>], upper: &[Bin<'_>]) -> bool {
    let Some((below, above)) = line(lower).zip(line(upper)) else { return false };
    let change = above.coefficients[1] - below.coefficients[1];
    let error = Uncertainty::combined(&[below.uncertainty(1), above.uncertainty(1)]);
    error.p_value(change) < FALSE_ALARM
        && above.confirmed(upper, 1, 1.0).is_some()
        && change.abs() > 0.3 * above.coefficients[1].abs()
}
