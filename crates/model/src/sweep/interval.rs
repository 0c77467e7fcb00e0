//! A figure with its interval, and how the two are written with no more digits than they support.

use crate::units;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A figure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn around(value: f64, half_width: f64) -> Self {
        Self { value, low: value - half_width, high: value + half_width }
    }

    /// The longer of its two sides.
    pub fn half_width(&self) -> f64 {
        (self.high - self.value).max(self.value - self.low)
    }

    /// For an overhead in percent. Nothing can save more than all of the time.
    pub fn possible(&self) -> Self {
        Self { low: self.low.max(-100.0), ..*self }
    }

    /// With so much added at each end.
    pub fn widened(&self, by: f64) -> Self {
        Self { low: self.low - by, high: self.high + by, ..*self }
    }

    /// With the half-width of an independent error added to its own, as variances add.
    pub fn with_error(&self, half_width: f64) -> Self {
        self.widened(self.half_width().hypot(half_width) - self.half_width())
    }

    pub fn holds(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn times(&self, factor: f64) -> Self {
        Self { value: self.value * factor, low: self.low * factor, high: self.high * factor }
    }

    /// The least interval that holds both, with its value midway between theirs.
    pub fn with(self, other: Self) -> Self {
        Self {
            value: (self.value + other.value) / 2.0,
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.low <= other.high && other.low <= self.high
    }

    /// With the opposite sign.
    pub fn negated(&self) -> Self {
        Self { value: -self.value, low: -self.high, high: -self.low }
    }

    /// Takes nanoseconds, and gives them in the unit that suits them.
    pub fn as_time(&self) -> (Self, &'static str) {
        match self.value.abs() {
            1e9.. => (self.times(1e-9), " s"),
            1e6.. => (self.times(1e-6), " ms"),
            1e3.. => (self.times(1e-3), " µs"),
            _ => (*self, " ns"),
        }
    }

    pub fn describe_time(&self) -> String {
        let (time, unit) = self.as_time();
        time.describe(unit)
    }

    /// The power of ten of the last digit worth writing. That is the half-width's first digit, or
    /// its second where the first is a 1 or a 2. No figure gets more than three digits.
    fn last_place(&self) -> i32 {
        let by_width = first_place(self.half_width() / 3.0);
        by_width.max(first_place(self.value) - 2)
    }

    /// The value alone, to the digits that the interval supports.
    pub fn signed_value(&self) -> String {
        signed(self.value, self.last_place(), f64::round)
    }

    /// Rounding never takes it past -100, which no saving in percent can reach.
    fn signed_low(&self, place: i32) -> String {
        let is_near = (-100.0..0.0).contains(&self.low);
        signed(self.low, if is_near { place.min(2) } else { place }, down)
    }

    /// As `+1.20 ns [+1.10, +1.30]`; `unit` brings its own space. The ends are rounded outwards.
    pub fn describe(&self, unit: &str) -> String {
        let low = self.signed_low(self.last_place());
        let high = signed(self.high, self.last_place(), up);
        format!("{}{unit} [{low}, {high}]", self.signed_value())
    }

    /// Only its ends, for a sentence: `0.3–0.8 ns`, or `-0.2 to +0.4%` if it reaches below zero.
    /// They have the digits that [`Self::describe`] gives them in a table.
    pub fn range(&self, unit: &str) -> String {
        let place = self.last_place();
        if self.low < 0.0 {
            let low = self.signed_low(place);
            return format!("{low} to {}{unit}", signed(self.high, place, up));
        }
        match [digits(self.low, place, down), digits(self.high, place, up)] {
            [low, high] if low == high => format!("{low}{unit}"),
            [low, high] => format!("{low}–{high}{unit}"),
        }
    }

    pub fn time_range(&self) -> String {
        let (time, unit) = self.as_time();
        time.range(unit)
    }
}

/// Keeps an end that is a round number from moving by the error of floating point.
const SLACK: f64 = 1e-6;

fn down(value: f64) -> f64 {
    (value + SLACK).floor()
}

fn up(value: f64) -> f64 {
    (value - SLACK).ceil()
}

/// The power of ten of a number's first digit, but never below that of a thousandth.
fn first_place(value: f64) -> i32 {
    (value.abs().max(1e-3).log10() + SLACK).floor() as i32
}

/// A value without its sign, rounded to a power of ten.
fn digits(value: f64, place: i32, round: fn(f64) -> f64) -> String {
    let size = (round(value / 10f64.powi(place)) * 10f64.powi(place)).abs();
    match place {
        0.. => units::count(size as u64),
        _ => format!("{size:.0$}", -place as usize),
    }
}

/// What rounds to zero has no sign.
fn signed(value: f64, place: i32, round: fn(f64) -> f64) -> String {
    let sign = match round(value / 10f64.powi(place)) {
        0.0 => "",
        ..0.0 => "-",
        _ => "+",
    };
    format!("{sign}{}", digits(value, place, round))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_has_the_digits_that_its_interval_supports_and_is_never_narrowed() {
        let cases = [
            (1.234, 0.123, "+1.23% [+1.11, +1.36]", "1.11–1.36%"),
            (0.94, 0.75, "+0.9% [+0.1, +1.7]", "0.1–1.7%"),
            (28_202.0, 1_234.0, "+28,200% [+26,900, +29,500]", "26,900–29,500%"),
            (-0.0004, 0.4, "0.0% [-0.5, +0.4]", "-0.5 to +0.4%"),
            (12.0, 0.0, "+12.0% [+12.0, +12.0]", "12.0%"),
            (-15.7, 6.0, "-16% [-22, -9]", "-22 to -9%"),
            (9000.0, 9100.0, "+9,000% [-100, +19,000]", "-100 to +19,000%"),
            (1.5, 1.2, "+1.5% [+0.3, +2.7]", "0.3–2.7%"),
            (1.0, 12.0, "+1% [-11, +13]", "-11 to +13%"),
            (-0.3, 1.1, "-0.3% [-1.4, +0.8]", "-1.4 to +0.8%"),
        ];
        for (value, half_width, described, range) in cases {
            let interval = Interval::around(value, half_width);
            assert_eq!([interval.describe("%"), interval.range("%")], [described, range]);
        }
    }
}
