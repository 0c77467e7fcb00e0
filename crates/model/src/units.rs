//! Sizes, times and counts, and how they are written for people.

use serde::{Deserialize, Serialize};
use std::fmt;
use utoipa::ToSchema;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
pub struct Bytes(pub u64);

pub const PAGE: Bytes = Bytes(4096);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0 as f64;
        match self.0 {
            0..1024 => write!(f, "{} B", self.0),
            1024..0x10_0000 => write!(f, "{} KiB", trimmed(size / 1024.0)),
            0x10_0000..0x4000_0000 => write!(f, "{} MiB", trimmed(size / 1_048_576.0)),
            _ => write!(f, "{} GiB", trimmed(size / 1_073_741_824.0)),
        }
    }
}

/// Three significant digits, but never more than three decimals nor an exponent.
pub fn rounded(value: f64) -> String {
    match value.abs() {
        size if size >= 999.5 => {
            let sign = if value < 0.0 { "-" } else { "" };
            format!("{sign}{}", count(size.round() as u64))
        }
        size if size >= 99.95 => format!("{value:.0}"),
        size if size >= 9.995 => format!("{value:.1}"),
        size if size >= 0.0995 => format!("{value:.2}"),
        _ => format!("{value:.3}"),
    }
}

/// As [`rounded`], without trailing zeros.
pub fn trimmed(value: f64) -> String {
    let text = rounded(value);
    if text.contains('.') {
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    } else {
        text
    }
}

/// As [`rounded`], always with a sign.
pub fn signed(value: f64) -> String {
    format!("{}{}", if value < 0.0 { "-" } else { "+" }, rounded(value.abs()))
}

/// A count with thousands separators.
pub fn count(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}

/// A count and its noun: "1 point", "2,000 points".
pub fn counted(value: u64, noun: &str) -> String {
    let plural = match noun {
        _ if value == 1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{plural}", count(value))
}

/// The first few of some names, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 5;
    let names: Vec<_> = names.into_iter().collect();
    match names.len().checked_sub(SHOWN + 1) {
        None | Some(0) => names.join(", "),
        Some(more) => format!("{} and {} more", names[..SHOWN].join(", "), count(more as u64 + 1)),
    }
}

/// As "a, b and c".
pub fn joined(items: impl IntoIterator<Item = impl Into<String>>) -> String {
    let mut items: Vec<String> = items.into_iter().map(Into::into).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// A time given in nanoseconds, in the unit that suits it.
pub fn time(ns: f64) -> String {
    match ns.abs() {
        size if size >= 1e9 => format!("{} s", rounded(ns / 1e9)),
        size if size >= 1e6 => format!("{} ms", rounded(ns / 1e6)),
        size if size >= 1e3 => format!("{} µs", rounded(ns / 1e3)),
        _ => format!("{} ns", rounded(ns)),
    }
}

/// A waiting time, no more exact than a forecast deserves.
pub fn wait(seconds: f64) -> String {
    match seconds {
        ..100.0 => format!("{:.0} s", seconds.max(1.0)),
        ..6000.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_and_their_sign() {
        let written = [0.0123, 0.123, 1.234, -12.34, 123.4, -1234.5, 999.7].map(signed);
        assert_eq!(written, ["+0.012", "+0.12", "+1.23", "-12.3", "+123", "-1,235", "+1,000"]);
    }

    #[test]
    fn sizes_use_binary_units() {
        let written = [8, 4096, 6144, 1 << 20].map(|size| Bytes(size).to_string());
        assert_eq!(written, ["8 B", "4 KiB", "6 KiB", "1 MiB"]);
    }
}
