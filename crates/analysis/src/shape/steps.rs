//! Finds places where a curve jumps.

use super::bins::{Bin, exceeds_margin};
use super::fit::Fit;
use model::sweep::row::Interval;
use std::collections::VecDeque;

/// How many bins on each side of a place are looked at.
const WINDOWS: [usize; 3] = [10, 40, 160];
const FEWEST_ON_A_SIDE: usize = 5;
const MOST_STEPS: usize = 6;

pub struct Step {
    /// The first bin after it.
    pub index: usize,
    pub ns: Interval,
    pub place: Interval,
}

/// In the order of their places. The clearest step is found first, and then each side is searched alone.
pub fn steps(bins: &[Bin<'_>], margin_pct: f64) -> Vec<Step> {
    let mut found = Vec::new();
    let mut parts = VecDeque::from([(0, bins.len())]);
    let searched = (bins.len() * WINDOWS.len()) as f64;
    while found.len() < MOST_STEPS
        && let Some((start, end)) = parts.pop_front()
    {
        if let Some(step) = clearest(&bins[start..end], searched, margin_pct) {
            parts.extend([(start, start + step.index), (start + step.index, end)]);
            found.push(Step { index: start + step.index, ..step });
        }
    }
    found.sort_by_key(|step| step.index);
    found
}

fn window<'a, 'b>(bins: &'a [Bin<'b>], index: usize, reach: usize) -> &'a [Bin<'b>] {
    &bins[index.saturating_sub(reach)..bins.len().min(index + reach)]
}

fn border(bins: &[Bin<'_>], index: usize) -> f64 {
    (bins[index - 1].x + bins[index].x) / 2.0
}

/// A line on each side of `at`, so that a bend does not count as a step. The first coefficient is the gap.
fn two_lines(window: &[Bin<'_>], at: f64) -> Option<Fit> {
    Fit::of(window, |x| vec![f64::from(x > at), 1.0, (x - at).min(0.0), (x - at).max(0.0)])
}

fn clearest(bins: &[Bin<'_>], searched: f64, margin_pct: f64) -> Option<Step> {
    let places = FEWEST_ON_A_SIDE..(bins.len() + 1).saturating_sub(FEWEST_ON_A_SIDE);
    let mut candidates = Vec::new();
    for reach in WINDOWS {
        if reach != WINDOWS[0] && reach >= 2 * bins.len() {
            continue;
        }
        // A wide window detects a step from some way off, so it can skip places.
        for index in places.clone().step_by(reach / WINDOWS[0]) {
            if let Some(fit) = two_lines(window(bins, index, reach), border(bins, index)) {
                let clarity = (fit.coefficients[0] / fit.uncertainty(0).error).abs();
                candidates.push((clarity, index, reach));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    candidates
        .into_iter()
        .take(8)
        .take_while(|(clarity, ..)| *clarity > 3.0)
        .find_map(|(_, near, reach)| confirm(bins, near, reach, searched, margin_pct))
}

/// The step close to the bin `near`, if it is significant, sharp and larger than the margin.
fn confirm(
    bins: &[Bin<'_>],
    near: usize,
    reach: usize,
    searched: f64,
    margin_pct: f64,
) -> Option<Step> {
    let (index, place) = locate(bins, near, reach)?;
    let around = window(bins, index, reach);
    let ns = two_lines(around, place.value)?.confirmed(around, 0, searched)?;
    // A steep ramp looks like a step in a wide window, but not in a narrow one.
    let close = window(bins, index, (reach / 4).max(FEWEST_ON_A_SIDE));
    let is_sharp = two_lines(close, place.value)?.coefficients[0] / ns.value > 0.5;
    (is_sharp && exceeds_margin(ns.value.abs(), around, margin_pct)).then_some(Step {
        index,
        ns,
        place,
    })
}

/// The border that fits one fixed window best. The interval covers all that fit nearly as well.
fn locate(bins: &[Bin<'_>], near: usize, reach: usize) -> Option<(usize, Interval)> {
    /// The 95% point of the likelihood ratio for the place of a change.
    const NEARLY: f64 = 7.35;
    let around = window(bins, near, reach);
    let tried = near.saturating_sub(reach / 2).max(FEWEST_ON_A_SIDE)
        ..=(near + reach / 2).min(bins.len() - FEWEST_ON_A_SIDE);
    let misfits: Vec<(usize, f64)> = tried
        .filter_map(|index| Some((index, two_lines(around, border(bins, index))?.misfit)))
        .collect();
    let &(best, least) = misfits.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
    let allowed = least * (1.0 + NEARLY / (around.len() - 4) as f64);
    let plausible: Vec<usize> =
        misfits.iter().filter(|(_, misfit)| *misfit <= allowed).map(|(index, _)| *index).collect();
    Some((
        best,
        Interval {
            value: border(bins, best),
            low: bins[plausible.first()? - 1].x,
            high: bins[*plausible.last()?].x,
        },
    ))
}
