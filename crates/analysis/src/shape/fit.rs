//! Weighted least squares with a few terms.

use super::Bin;
use crate::stats::Uncertainty;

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
    /// `None` where the bins cannot tell the terms apart.
    pub fn of(bins: &[Bin<'_>], terms: impl Fn(f64) -> Vec<f64>) -> Option<Self> {
        let rows: Vec<Vec<f64>> = bins.iter().map(|bin| terms(bin.x)).collect();
        let size = Some(rows.first()?.len()).filter(|&size| size < bins.len())?;
        let weighted: Vec<Vec<f64>> = rows
            .iter()
            .zip(bins)
            .map(|(row, bin)| row.iter().map(|term| term * bin.weight).collect())
            .collect();
        let product = |a: usize, b: usize| {
            weighted.iter().zip(&rows).map(|(left, right)| left[a] * right[b]).sum()
        };
        let inverse =
            inverted((0..size).map(|a| (0..size).map(|b| product(a, b)).collect()).collect())?;
        let moments: Vec<f64> = (0..size)
            .map(|a| weighted.iter().zip(bins).map(|(row, bin)| row[a] * bin.y).sum())
            .collect();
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
    pub fn influence(&self, coefficient: usize) -> impl Iterator<Item = f64> {
        self.weighted.iter().map(move |row| dot(&self.inverse[coefficient], row))
    }

    /// From the scatter. The usual error trusts the weights, and the robust one trusts a few
    /// residuals, so this is the larger of them.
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
}

/// Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix.
fn inverted(mut matrix: Vec<Vec<f64>>) -> Option<Vec<Vec<f64>>> {
    let diagonal: Vec<f64> = (0..matrix.len()).map(|index| matrix[index][index]).collect();
    for (step, original) in diagonal.into_iter().enumerate() {
        let pivot = Some(std::mem::replace(&mut matrix[step][step], 1.0))
            .filter(|&pivot| pivot > 1e-10 * original)?;
        matrix[step].iter_mut().for_each(|cell| *cell /= pivot);
        let pivot_row = matrix[step].clone();
        for (_, row) in matrix.iter_mut().enumerate().filter(|(index, _)| *index != step) {
            let factor = std::mem::take(&mut row[step]);
            row.iter_mut().zip(&pivot_row).for_each(|(cell, above)| *cell -= factor * above);
        }
    }
    Some(matrix)
}
