//! Maps values onto an axis, and chooses its ticks.

use model::units::{self, Bytes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spacing {
    Linear,
    Log,
    /// Linear near zero and logarithmic far from it, on both sides. The value is where it turns.
    SignedLog(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Bytes,
    Number,
    /// Places for named levels, which have no ticks.
    Levels,
    Time,
    Percent,
}

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub spacing: Spacing,
    pub quantity: Quantity,
    pub low: f64,
    pub high: f64,
}

impl Spacing {
    fn forward(self, value: f64) -> f64 {
        match self {
            Self::Linear => value,
            Self::Log => value.max(1e-6).ln(),
            Self::SignedLog(knee) => (value / knee).asinh(),
        }
    }

    fn back(self, place: f64) -> f64 {
        match self {
            Self::Linear => place,
            Self::Log => place.exp(),
            Self::SignedLog(knee) => place.sinh() * knee,
        }
    }
}

/// The least and the greatest of some values; `None` if there are none.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

impl Scale {
    /// Covers a range with a margin, which is a share of its length. A single value gets room too.
    pub fn covering(
        (low, high): (f64, f64),
        margin: f64,
        spacing: Spacing,
        quantity: Quantity,
    ) -> Self {
        let from = spacing.forward(low);
        let to = spacing.forward(high);
        let margin = if to > from { (to - from) * margin } else { (from.abs() * 0.5).max(1.0) };
        let keeps_zero = low == 0.0 && quantity == Quantity::Time;
        Self {
            spacing,
            quantity,
            low: if keeps_zero { 0.0 } else { spacing.back(from - margin) },
            high: spacing.back(to + margin),
        }
    }

    /// From 0 at the low end to 1 at the high end, and never outside them.
    pub fn share(&self, value: f64) -> f64 {
        let at = self.spacing.forward(value);
        let from = self.spacing.forward(self.low);
        let to = self.spacing.forward(self.high);
        ((at - from) / (to - from)).clamp(0.0, 1.0)
    }

    /// An axis' title, which says so if the scale is not linear.
    pub fn title(&self, name: &str) -> String {
        if self.spacing == Spacing::Linear {
            name.to_owned()
        } else {
            format!("{name} (log scale)")
        }
    }

    pub fn holds(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// At most about `most` round values, with their labels.
    pub fn ticks(&self, most: f64) -> Vec<(f64, String)> {
        if self.quantity == Quantity::Levels {
            return Vec::new();
        }
        let mut values = match self.spacing {
            Spacing::Linear => self.even(most),
            Spacing::Log | Spacing::SignedLog(_) => self.powers(most),
        };
        if values.len() < 2 {
            values = self.even(most);
        }
        values.into_iter().map(|value| (value, self.label(value))).collect()
    }

    fn even(&self, most: f64) -> Vec<f64> {
        let least = (self.high - self.low) / most.max(2.0);
        let step = match self.quantity {
            Quantity::Bytes => least.log2().ceil().exp2().max(1.0),
            _ => {
                let decade = 10f64.powf(least.log10().floor());
                let step = [1.0, 2.0, 5.0]
                    .map(|digit| digit * decade)
                    .into_iter()
                    .find(|&step| step >= least);
                step.unwrap_or(10.0 * decade).max(if self.quantity == Quantity::Number {
                    1.0
                } else {
                    0.001
                })
            }
        };
        let first = (self.low / step).ceil();
        (0..50)
            .map(|index| (first + f64::from(index)) * step)
            .take_while(|&value| value <= self.high)
            .collect()
    }

    fn powers(&self, most: f64) -> Vec<f64> {
        for stride in [1, 2, 3, 4, 6] {
            let values = self.powers_with_stride(stride);
            if values.len() as f64 <= most {
                return values;
            }
        }
        self.powers_with_stride(12)
    }

    fn powers_with_stride(&self, stride: usize) -> Vec<f64> {
        let base: f64 = if self.quantity == Quantity::Bytes { 2.0 } else { 10.0 };
        let smallest = if let Spacing::SignedLog(knee) = self.spacing { knee } else { 0.0 };
        let sizes = (-12..64).step_by(stride).map(|power| base.powi(power));
        let mut values = vec![0.0];
        for size in sizes.filter(|&size| size >= smallest) {
            values.extend([-size, size]);
        }
        values.retain(|&value| self.holds(value));
        values.sort_by(f64::total_cmp);
        values
    }

    pub fn label(&self, value: f64) -> String {
        match self.quantity {
            // Two ticks must never read the same, so a size that would be rounded is written out.
            Quantity::Bytes
                if value >= 1024.0
                    && value % (if value < 1e6 { 512.0 } else { 524_288.0 }) != 0.0 =>
            {
                format!("{} B", units::count(value as u64))
            }
            Quantity::Bytes => Bytes(value as u64).to_string(),
            Quantity::Number | Quantity::Levels => units::trimmed(value),
            Quantity::Percent if value.abs() >= 1e6 => format!("{}M%", units::trimmed(value / 1e6)),
            Quantity::Percent => format!("{}%", units::trimmed(value + 0.0)),
            Quantity::Time => {
                let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
                let (size, unit) =
                    units.into_iter().find(|(size, _)| value.abs() >= *size).unwrap_or((1.0, "ns"));
                format!("{} {unit}", units::trimmed(value / size + 0.0))
            }
        }
    }
}
