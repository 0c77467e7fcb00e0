//! Finds a pattern that repeats along a curve.

use super::bins::{Bin, exceeds_margin, width};
use super::fit::Fit;
use model::sweep::row::Interval;
use std::f64::consts::{PI, TAU};

const FEWEST_CYCLES: f64 = 2.5;
const FEWEST_BINS_IN_A_CYCLE: f64 = 6.0;
/// How many frequencies are tried for each whole number of cycles.
const OVERSAMPLING: f64 = 8.0;

pub struct Period {
    pub length: Interval,
    /// From the middle of the wave to its crest.
    pub amplitude_ns: Interval,
}

/// A sine wave that has some number of cycles along a curve.
#[derive(Clone, Copy)]
struct Wave {
    start: f64,
    span: f64,
    cycles: f64,
    phase: f64,
}

impl Wave {
    fn along(bins: &[Bin<'_>], cycles: f64) -> Self {
        Self { start: bins[0].x, span: width(bins), cycles, phase: 0.0 }
    }

    fn angle(self, x: f64) -> f64 {
        TAU * self.cycles * (x - self.start) / self.span + self.phase
    }

    /// How strongly this frequency shows in the residuals, whatever its phase.
    fn power(self, bins: &[Bin<'_>], residuals: &[f64]) -> f64 {
        let mut sines = 0.0_f64;
        let mut cosines = 0.0;
        for (bin, residual) in bins.iter().zip(residuals) {
            let (sine, cosine) = self.angle(bin.x).sin_cos();
            sines += sine * (bin.weight * residual);
            cosines += cosine * (bin.weight * residual);
        }
        sines.hypot(cosines)
    }

    /// Fits the wave on top of a straight line. Its amplitude is coefficient 0.
    fn fit(self, bins: &[Bin<'_>]) -> Option<Fit> {
        Fit::of(bins, |x| vec![self.angle(x).sin(), 1.0, x - bins[0].x])
    }

    /// The same with a sine and a cosine, which together can have any phase.
    fn fit_any_phase(self, bins: &[Bin<'_>]) -> Option<Fit> {
        Fit::of(bins, |x| vec![self.angle(x).sin(), self.angle(x).cos(), 1.0, x - bins[0].x])
    }
}

pub fn period(bins: &[Bin<'_>], margin_pct: f64) -> Option<Period> {
    let line = Fit::of(bins, |x| vec![1.0, x - bins[0].x])?;
    // A quick look at every frequency, in what remains after subtracting a straight line.
    let tried = frequencies(bins);
    let (rough, _) = tried
        .iter()
        .map(|&cycles| (cycles, Wave::along(bins, cycles).power(bins, line.residuals())))
        .max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    if rough < FEWEST_CYCLES {
        return None;
    }
    let wave = best_wave_near(bins, rough)?;
    // The phase was searched too, which counts for several more tries at each frequency.
    let amplitude_ns = wave.fit(bins)?.confirmed(bins, 0, 4.0 * tried.len() as f64)?;

    // One step, or one bump, also has power at every frequency. A period shows all along the curve.
    let Wave { span, cycles, .. } = wave;
    let parts = (cycles.floor() as usize).clamp(2, 4);
    let is_throughout = bins.chunks(bins.len().div_ceil(parts)).all(|part| {
        wave.fit(part).is_some_and(|fit| fit.coefficients[0] > 0.4 * amplitude_ns.value)
    });
    let matters = exceeds_margin(2.0 * amplitude_ns.value, bins, margin_pct);
    // The error of a sinusoid's frequency follows from that of its amplitude. Harmonics also move
    // the peak, by up to a tenth of a cycle if there are few cycles.
    let error = 3f64.sqrt() / PI * amplitude_ns.half_width() / amplitude_ns.value + 0.3 / cycles;
    let length = Interval {
        value: span / cycles,
        low: span / (cycles + error),
        high: span / (cycles - error),
    };
    (is_throughout && matters).then_some(Period { length, amplitude_ns })
}

/// The numbers of cycles to try. They start below `FEWEST_CYCLES`, so that a slow bend has its peak
/// there, and is not taken for a period.
fn frequencies(bins: &[Bin<'_>]) -> Vec<f64> {
    let widest_gap = bins.windows(2).map(|pair| pair[1].x - pair[0].x).fold(0.0, f64::max);
    let most = (bins.len() as f64 / FEWEST_BINS_IN_A_CYCLE).min(width(bins) / widest_gap / 3.0);
    (OVERSAMPLING as u32..=(most * OVERSAMPLING) as u32)
        .map(|step| f64::from(step) / OVERSAMPLING)
        .collect()
}

/// The frequency and phase that fit best, within a quarter of a cycle of `cycles`.
fn best_wave_near(bins: &[Bin<'_>], cycles: f64) -> Option<Wave> {
    let (wave, fit) = (-20..=20)
        .map(|step| Wave::along(bins, cycles + f64::from(step) / 80.0))
        .filter_map(|wave| Some((wave, wave.fit_any_phase(bins)?)))
        .min_by(|(_, a), (_, b)| a.misfit.total_cmp(&b.misfit))?;
    Some(Wave { phase: fit.coefficients[1].atan2(fit.coefficients[0]), ..wave })
}
