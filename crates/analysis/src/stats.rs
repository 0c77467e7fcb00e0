//! The few general statistics that the rest is built on.

use model::sweep::row::Interval;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median};

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// The sample variance of two or more values.
pub fn variance(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() - 1) as f64
}

/// The value below which `share` of the values lie; `None` if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    let index = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(index, f64::total_cmp).1)
}

/// For an even count, it lies midway between the two in the middle.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values: Vec<f64> = values.into_iter().collect();
    (!values.is_empty()).then(|| Data::new(values).median())
}

/// A standard error, with the degrees of freedom that it was estimated from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Uncertainty {
    pub error: f64,
    pub freedom: f64,
}

impl Uncertainty {
    fn student(self) -> StudentsT {
        StudentsT::new(0.0, 1.0, self.freedom).expect("there were two passes or more")
    }

    /// Half of the 95% interval.
    pub fn half_width(self) -> f64 {
        self.student().inverse_cdf(0.975) * self.error
    }

    pub fn around(self, value: f64) -> Interval {
        Interval::around(value, self.half_width())
    }

    /// What a 95% interval over this many passes was made from.
    pub fn of(interval: Interval, passes: u32) -> Self {
        let unit = Self { error: 1.0, freedom: f64::from(passes - 1) };
        Self { error: interval.half_width() / unit.half_width(), ..unit }
    }

    /// With an independent error added, which no number of passes reduces.
    pub fn and(self, error: f64) -> Self {
        Self { error: self.error.hypot(error), ..self }
    }

    /// Of a sum or difference of independent values.
    pub fn combined(parts: &[Self]) -> Self {
        let error = parts.iter().map(|part| part.error.powi(2)).sum::<f64>().sqrt();
        Self { error, freedom: parts.iter().map(|part| part.freedom).fold(f64::INFINITY, f64::min) }
    }

    /// An interval that holds, at 95%, for all of `count` values at once (Bonferroni).
    pub fn around_one_of(self, value: f64, count: usize) -> Interval {
        Interval::around(value, self.student().inverse_cdf(1.0 - 0.025 / count as f64) * self.error)
    }

    /// The two-sided chance of a value this far from zero, if the truth were zero.
    pub fn p_value(self, value: f64) -> f64 {
        if value == 0.0 { 1.0 } else { 2.0 * self.student().cdf(-(value / self.error).abs()) }
    }
}
