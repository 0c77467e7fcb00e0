//! How a program's time is divided into passes, and how much of it a spec gives.

use crate::sweep::precision::{self, MOST_PASSES};
use crate::sweep::spec::{Effort, Spec};
use serde::{Deserialize, Serialize};

/// Chunks are counted without the survey.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    /// A forecast, which is revised as chunks show what they take.
    #[serde(rename = "passes")]
    pub chunks: u32,
    pub pilot_chunks: u32,
    /// The links in a pass of each build whose layouts only the linker can make.
    #[serde(rename = "layouts")]
    pub links: usize,
    /// The rounds of a pass.
    pub rounds: usize,
    #[serde(rename = "pass_seconds")]
    pub chunk_seconds: f64,
    /// The time that all the chunks may take.
    pub allowed_seconds: f64,
    /// What the chunks so far have taken.
    pub spent_seconds: f64,
}

impl Schedule {
    /// The time for measuring. `variants` counts each benchmark once for each build that is timed.
    pub fn budget(spec: &Spec, variants: usize) -> f64 {
        let each = match spec.effort {
            Effort::Quick => 1.5,
            Effort::Normal => 8.0,
            Effort::Precise => 40.0,
        };
        precision::seconds_allowed(spec).or(spec.given_seconds()).unwrap_or(each * variants as f64)
    }

    /// The passes that every benchmark gets, unless they do not fit in the seconds that were given.
    pub fn pilot_passes(spec: &Spec) -> u32 {
        let usual = match spec.effort {
            Effort::Quick => 4,
            Effort::Normal => 8,
            Effort::Precise => 16,
        };
        Self::most_passes(spec).min(usual)
    }

    pub fn most_passes(spec: &Spec) -> u32 {
        let usual = match spec.effort {
            _ if spec.given_seconds().or(spec.precision_pct).is_some() => MOST_PASSES,
            Effort::Quick => 6,
            Effort::Normal => 40,
            Effort::Precise => 200,
        };
        spec.max_passes.unwrap_or(usual) as u32
    }

    /// How many chunks there will be, after `done` of them. Fewer fit if they take longer than the survey foresaw.
    pub fn expected_chunks(&self, done: u32) -> u32 {
        if done == 0 || done >= self.pilot_chunks {
            return self.chunks;
        }
        let fitting = self.allowed_seconds * f64::from(done) / self.spent_seconds;
        (fitting as u32).max(self.pilot_chunks).min(self.chunks)
    }

    /// What all its chunks are expected to take.
    pub fn seconds(&self) -> f64 {
        f64::from(self.chunks.max(1)) * self.chunk_seconds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_passes_lower_the_forecast_before_the_pilot_is_over() {
        let planned =
            Schedule { chunks: 30, pilot_chunks: 8, allowed_seconds: 60.0, ..Schedule::default() };
        let expected =
            |(done, spent_seconds)| Schedule { spent_seconds, ..planned }.expected_chunks(done);
        assert_eq!(
            [(0, 0.0), (2, 1.0), (2, 10.0), (2, 50.0), (8, 50.0)].map(expected),
            [30, 30, 12, 8, 30]
        );
    }
}
