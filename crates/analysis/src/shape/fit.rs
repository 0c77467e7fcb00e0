//! Weighted least squares with a few terms.

use super::bins::Bin;
use crate::curve::{Unit, pool};
use crate::stats::Uncertainty;
use model::sweep::row::Interval;

/// The chance that one detector reports a shape in a curve of pure noise.
pub const FALSE_ALARM: f64 = 0.001;

pub struct Fit {
    pub coefficients: Vec<f64>,
    /// The weighted sum of squared residuals.
    pub misfit: f64,
    inverse: Vec<Vec<f64>>,
    /// Each bin's terms, times its weight.
    weighted: Vec<Vec<f64>>,
    residuals: Vec<f64>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Fit {
    /// `None` if the bins are too few or too alike to separate the terms.
    pub fn of(bins: &[Bin<'_>], terms: impl Fn(f64) -> Vec<f64>) -> Option<Self> {
        let rows: Vec<Vec<f64>> = bins.iter().map(|bin| terms(bin.x)).collect();
        let size = rows.first()?.len();
        if size >= bins.len() {
            return None;
        }
        // The normal equations: `matrix` times the coefficients equals `moments`.
        let mut matrix = vec![vec![0.0; size]; size];
        let mut moments = vec![0.0; size];
        let mut weighted = Vec::with_capacity(rows.len());
        for (row, bin) in rows.iter().zip(bins) {
            let weighted_row: Vec<f64> = row.iter().map(|term| term * bin.weight).collect();
            for (index, weighted_term) in weighted_row.iter().enumerate() {
                moments[index] += weighted_term * bin.y;
                for (cell, term) in matrix[index].iter_mut().zip(row) {
                    *cell += weighted_term * term;
                }
            }
            weighted.push(weighted_row);
        }
        let inverse = inverted(matrix)?;
        let coefficients: Vec<f64> = inverse.iter().map(|row| dot(row, &moments)).collect();
        let residuals: Vec<f64> =
            rows.iter().zip(bins).map(|(row, bin)| bin.y - dot(row, &coefficients)).collect();
        let misfit = residuals
            .iter()
            .zip(bins)
            .map(|(residual, bin)| bin.weight * residual * residual)
            .sum();
        Some(Self { coefficients, misfit, inverse, weighted, residuals })
    }

    pub fn residuals(&self) -> &[f64] {
        &self.residuals
    }

    /// How much each bin's value counts towards a coefficient.
    fn influence(&self, coefficient: usize) -> impl Iterator<Item = f64> {
        self.weighted.iter().map(move |row| dot(&self.inverse[coefficient], row))
    }

    /// A coefficient's error, from the scatter of the bins. The usual error is too small if the weights
    /// are wrong, and the robust one if there are few residuals, so this is the larger of the two.
    pub fn uncertainty(&self, coefficient: usize) -> Uncertainty {
        let freedom = (self.residuals.len() - self.coefficients.len()) as f64;
        let usual = self.inverse[coefficient][coefficient] * self.misfit / freedom;
        let robust: f64 = self
            .influence(coefficient)
            .zip(&self.residuals)
            .map(|(share, residual)| (share * residual).powi(2))
            .sum();
        Uncertainty { error: usual.max(robust).max(1e-24).sqrt(), freedom }
    }

    /// One coefficient, if it is significant even after `searched` tries. `bins` are those of the fit.
    pub fn confirmed(
        &self,
        bins: &[Bin<'_>],
        coefficient: usize,
        searched: f64,
    ) -> Option<Interval> {
        let value = self.coefficients[coefficient];
        let scatter = self.uncertainty(coefficient);
        if scatter.p_value(value) * searched > FALSE_ALARM {
            return None;
        }
        let shares = bins.iter().zip(self.influence(coefficient));
        let terms = shares.flat_map(|(bin, share)| {
            bin.points.iter().map(move |&point| (point, share / bin.points.len() as f64))
        });
        let (_, between_passes) = pool(terms, Unit::Ns)?;
        // The passes have few degrees of freedom, so they decide only if they show far more error.
        let (freedom, tries) = if between_passes.error > 1.5 * scatter.error {
            (between_passes.freedom, 1.0)
        } else {
            (scatter.freedom, searched)
        };
        let larger = Uncertainty { error: scatter.error.max(between_passes.error), freedom };
        (larger.p_value(value) * tries <= FALSE_ALARM).then(|| larger.around(value))
    }
}

/// Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix.
fn inverted(mut matrix: Vec<Vec<f64>>) -> Option<Vec<Vec<f64>>> {
    let diagonal: Vec<f64> = (0..matrix.len()).map(|index| matrix[index][index]).collect();
    for (step, original) in diagonal.into_iter().enumerate() {
        let pivot = Some(std::mem::replace(&mut matrix[step][step], 1.0))
            .filter(|&pivot| pivot > 1e-10 * original)?;
        for cell in &mut matrix[step] {
            *cell /= pivot;
        }
        let pivot_row = matrix[step].clone();
        for (_, row) in matrix.iter_mut().enumerate().filter(|(index, _)| *index != step) {
            let factor = std::mem::take(&mut row[step]);
            for (cell, above) in row.iter_mut().zip(&pivot_row) {
                *cell -= factor * above;
            }
        }
    }
    Some(matrix)
}
