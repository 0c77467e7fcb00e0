//! How a program's time is divided into passes, and how much of it a spec gives.

use crate::sweep::precision::{self, MOST_PASSES};
use crate::sweep::spec::{Effort, Spec};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// A forecast, until the pilot is over.
    pub passes: u32,
    /// The links in a pass of each build whose layouts only the linker can make.
    #[serde(rename = "layouts")]
    pub links: usize,
    /// The rounds of a pass.
    pub rounds: usize,
    pub pass_seconds: f64,
    /// What the passes so far have taken.
    #[serde(default)]
    pub spent_seconds: f64,
}

impl Schedule {
    /// The time for all passes. `variants` counts each benchmark once for each build that is timed.
    pub fn budget(spec: &Spec, variants: usize) -> f64 {
        let each = match spec.effort {
            Effort::Quick => 1.5,
            Effort::Normal => 8.0,
            Effort::Precise => 40.0,
        };
        precision::seconds_allowed(spec).or(spec.given_seconds()).unwrap_or(each * variants as f64)
    }

    /// The passes that every benchmark gets.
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

    /// How many passes there will be, after `done` of them. Fewer fit if they take longer than the survey foresaw.
    pub fn expected_passes(&self, spec: &Spec, variants: usize, done: u32) -> u32 {
        let pilot = Self::pilot_passes(spec);
        if done == 0 || done >= pilot {
            return self.passes;
        }
        let fitting = Self::budget(spec, variants) * f64::from(done) / self.spent_seconds;
        (fitting as u32).max(pilot).min(self.passes)
    }

    /// What all its passes are expected to take.
    pub fn seconds(&self) -> f64 {
        f64::from(self.passes.max(1)) * self.pass_seconds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slow_passes_lower_the_forecast_before_the_pilot_is_over() {
        let spec = Spec { seconds: Some(60.0), ..Spec::default() };
        let expected = |(done, spent_seconds)| {
            Schedule { passes: 30, spent_seconds, ..Schedule::default() }
                .expected_passes(&spec, 3, done)
        };
        assert_eq!(
            [(0, 0.0), (2, 1.0), (2, 10.0), (2, 50.0), (8, 50.0)].map(expected),
            [30, 30, 12, 8, 30]
        );
    }
}
