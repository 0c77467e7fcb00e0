//! How much more code and memory a program needs than under its baseline.

use model::sweep::runs::ProgramDetails;
use model::units::{joined, rounded};

/// Smaller changes of code are negligible.
const LEAST_CODE_PCT: f64 = 1.0;
/// Peak memory varies by some pages from run to run, and by some percent with threads.
const LEAST_MEMORY_PCT: f64 = 5.0;
const LEAST_MEMORY_BYTES: f64 = 1e6;

/// In percent. Each is `None` where it is negligible, or not known.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Growth {
    code_pct: Option<f64>,
    memory_pct: Option<f64>,
}

impl Growth {
    pub fn of(own: &ProgramDetails, baseline: &ProgramDetails) -> Self {
        let code = own.coverage.zip(baseline.coverage);
        let code =
            code.map(|(own, baseline)| pct(own.code_bytes.0 as f64, baseline.code_bytes.0 as f64));
        let memory =
            own.usage.zip(baseline.usage).map(|(own, other)| (own.peak_bytes, other.peak_bytes));
        let memory = memory.filter(|(own, baseline)| (own - baseline).abs() >= LEAST_MEMORY_BYTES);
        Self {
            code_pct: code.filter(|pct| pct.is_finite() && pct.abs() >= LEAST_CODE_PCT),
            memory_pct: memory
                .map(|(own, baseline)| pct(own, baseline))
                .filter(|pct| pct.is_finite() && pct.abs() >= LEAST_MEMORY_PCT),
        }
    }

    /// A sentence for all the figures and builds of a profile, with a space before it.
    pub fn sentence(all: &[Self]) -> Option<String> {
        let code = phrase("code", all.iter().map(|growth| growth.code_pct));
        let memory = phrase("peak memory", all.iter().map(|growth| growth.memory_pct));
        let phrases = joined(code.into_iter().chain(memory));
        (!phrases.is_empty()).then(|| format!(" It {phrases}."))
    }
}

fn pct(own: f64, baseline: f64) -> f64 {
    100.0 * (own / baseline - 1.0)
}

/// Names the largest growth, or else the largest saving, as a limit unless all are alike.
fn phrase(what: &str, all: impl Iterator<Item = Option<f64>> + Clone) -> Option<String> {
    let largest = all
        .clone()
        .flatten()
        .max_by(|a, b| a.signum().total_cmp(&b.signum()).then(a.abs().total_cmp(&b.abs())))?;
    let are_alike =
        all.into_iter().all(|pct| pct.is_some_and(|pct| rounded(pct) == rounded(largest)));
    let (limit, size) = (if are_alike { "" } else { "up to " }, rounded(largest.abs()));
    Some(if largest > 0.0 {
        format!("adds {limit}{size}% to the {what}")
    } else {
        format!("saves {limit}{size}% of the {what}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::subject::program::Metric;
    use model::sweep::runs::{Coverage, Usage};
    use model::units::Bytes;

    fn growth(code: u64, peak_bytes: f64) -> Growth {
        let [own, baseline] =
            [(code, peak_bytes), (1000, 10e6)].map(|(code, peak_bytes)| ProgramDetails {
                quantity: Metric::Time.into(),
                usage: Some(Usage { peak_bytes, ..Usage::default() }),
                baseline_wall_ns: None,
                coverage: Some(Coverage { code_bytes: Bytes(code), ..Coverage::default() }),
                how_timed: None,
            });
        Growth::of(&own, &baseline)
    }

    #[test]
    fn only_what_is_not_negligible_is_named() {
        assert_eq!(Growth::sentence(&[growth(1005, 10.4e6)]), None);
        assert_eq!(
            Growth::sentence(&[growth(1250, 30e6), growth(1250, 10e6)]).unwrap(),
            " It adds 25.0% to the code and adds up to 200% to the peak memory."
        );
        assert_eq!(Growth::sentence(&[growth(880, 10e6)]).unwrap(), " It saves 12.0% of the code.");
        let mixed = Growth::sentence(&[growth(880, 10e6), growth(1110, 10e6)]);
        assert_eq!(mixed.unwrap(), " It adds up to 11.0% to the code.");
    }
}
