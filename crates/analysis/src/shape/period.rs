//! Finds a pattern that repeats along a curve.

use super::fit::Fit;
use super::{Bin, baseline_ns, confirmed};
use model::sweep::row::Interval;
use std::f64::consts::TAU;

const FEWEST_CYCLES: f64 = 2.5;
const FEWEST_BINS_IN_A_CYCLE: f64 = 6.0;
/// Frequencies tried between two that the curve can just tell apart.
const OVERSAMPLING: f64 = 8.0;

pub struct Period {
    pub length: Interval,
    /// From the middle of the wave to its crest.
    pub amplitude_ns: Interval,
}

pub fn period(bins: &[Bin<'_>], margin_pct: f64) -> Option<Period> {
    let start = bins.first()?.x;
    let span = bins.last()?.x - bins[0].x;
    let widest_gap = bins.windows(2).map(|pair| pair[1].x - pair[0].x).fold(0.0, f64::max);
    let most_cycles = (bins.len() as f64 / FEWEST_BINS_IN_A_CYCLE).min(span / widest_gap / 3.0);
    let line = Fit::of(bins, |x| vec![1.0, x - start])?;
    let angle = |x: f64, cycles: f64| TAU * cycles * (x - start) / span;
    // A quick look at every frequency, on what a straight line leaves.
    let power = |cycles: &f64| {
        let parts = bins
            .iter()
            .zip(line.residuals())
            .map(|(bin, residual)| (angle(bin.x, *cycles).sin_cos(), bin.weight * residual));
        let (sine, cosine) = parts.fold((0.0, 0.0), |sum, ((sine, cosine), size)| {
            (sum.0 + sine * size, sum.1 + cosine * size)
        });
        (*cycles, f64::hypot(sine, cosine))
    };
    // The search starts lower than is accepted, so that the flank of a slow bend is not taken for a peak.
    let tried: Vec<f64> = (OVERSAMPLING as u32..=(most_cycles * OVERSAMPLING) as u32)
        .map(|step| f64::from(step) / OVERSAMPLING)
        .collect();
    let (rough, _) = tried
        .iter()
        .map(power)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .filter(|(cycles, _)| *cycles >= FEWEST_CYCLES)?;

    let wave = |cycles: f64| {
        Fit::of(bins, |x| vec![angle(x, cycles).sin(), angle(x, cycles).cos(), 1.0, x - start])
    };
    let close = (-20..=20)
        .map(|step| rough + f64::from(step) / 80.0)
        .filter_map(|cycles| Some((cycles, wave(cycles)?)));
    let (cycles, best) = close.min_by(|a, b| a.1.misfit.total_cmp(&b.1.misfit))?;
    let phase = best.coefficients[1].atan2(best.coefficients[0]);
    let crest = |x: f64| (angle(x, cycles) + phase).sin();
    let fit = Fit::of(bins, |x| vec![crest(x), 1.0, x - start])?;
    // The phase was searched too, which counts for several more tries at each frequency.
    let amplitude_ns = confirmed(bins, &fit, 0, 4.0 * tried.len() as f64)?;

    // One step, or one bump, also has power at every frequency. A period shows all along the curve.
    let parts = (cycles.floor() as usize).clamp(2, 4);
    let shows = |part: &[Bin<'_>]| {
        let own = Fit::of(part, |x| vec![crest(x), 1.0, x - part[0].x]);
        own.is_some_and(|own| own.coefficients[0] > 0.4 * amplitude_ns.value)
    };
    let is_throughout = bins.chunks(bins.len().div_ceil(parts)).all(shows);
    let matters = 2.0 * amplitude_ns.value > margin_pct / 100.0 * baseline_ns(bins);
    // The error of a sinusoid's frequency follows from that of its amplitude. Harmonics pull the
    // peak as well, by up to a tenth of a cycle where there are few.
    let error = 3f64.sqrt() / std::f64::consts::PI * amplitude_ns.half_width() / amplitude_ns.value
        + 0.3 / cycles;
    let length = Interval {
        value: span / cycles,
        low: span / (cycles + error),
        high: span / (cycles - error),
    };
    (is_throughout && matters).then_some(Period { length, amplitude_ns })
}
