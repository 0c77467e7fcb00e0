//! The ratio of two means, from values that were measured in pairs.

use analysis::stats::Uncertainty;
use model::sweep::row::Interval;

pub struct Ratio {
    /// It is not a number if there are no pairs.
    pub value: f64,
    /// Both values are divided by the mean of the second.
    pub pairs: Vec<(f64, f64)>,
}

impl FromIterator<(f64, f64)> for Ratio {
    fn from_iter<I: IntoIterator<Item = (f64, f64)>>(pairs: I) -> Self {
        let pairs: Vec<_> = pairs.into_iter().collect();
        let (first, second) = pairs.iter().fold((0.0, 0.0), |sum, (a, b)| (sum.0 + a, sum.1 + b));
        let unit = second / pairs.len() as f64;
        Self {
            value: first / second,
            pairs: pairs.iter().map(|(a, b)| (a / unit, b / unit)).collect(),
        }
    }
}

impl Ratio {
    /// The sum of the squares by which the pairs deviate from the ratio, as shares of it.
    pub fn squares(&self) -> f64 {
        self.pairs.iter().map(|(first, second)| (first / self.value - second).powi(2)).sum()
    }

    pub fn freedom(&self) -> f64 {
        self.pairs.len().saturating_sub(1) as f64
    }

    /// As a share of the ratio. `None` for fewer than two pairs.
    pub fn uncertainty(&self) -> Option<Uncertainty> {
        let freedom = self.freedom();
        let error = (self.squares() / freedom / (freedom + 1.0)).sqrt();
        (freedom > 0.0).then_some(Uncertainty { error, freedom })
    }

    /// By how many percent the first values are larger, with its 95% interval.
    pub fn pct(&self) -> Option<Interval> {
        Some(self.pct_within(self.uncertainty()?.half_width()))
    }

    /// The same with one more degree of freedom, as Student's interval is boundless for two pairs.
    pub fn rough_pct(&self) -> Option<Interval> {
        let rough = self.uncertainty().map(|own| Uncertainty { freedom: own.freedom + 1.0, ..own });
        self.value.is_finite().then(|| self.pct_within(rough.map_or(0.0, Uncertainty::half_width)))
    }

    fn pct_within(&self, share: f64) -> Interval {
        Interval::around(self.value - 1.0, share * self.value).times(100.0).possible()
    }
}
