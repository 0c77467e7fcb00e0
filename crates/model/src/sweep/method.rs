//! How much timing each effort stands for.

use crate::sweep::precision::MOST_PASSES;
use crate::sweep::spec::{Effort, Spec};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Method {
    pub layouts_per_pass: usize,
    /// Passes that every point gets. Their spread decides how many more it needs.
    pub pilot_passes: usize,
    pub most_passes: usize,
    /// The half-width of interval that further passes aim at, in percent of the slower side.
    pub target_pct: f64,
    /// Samples in one layout, of which the median is kept.
    pub samples: u32,
    pub sample_ns: f64,
}

impl From<Effort> for Method {
    fn from(effort: Effort) -> Self {
        // Layouts differ far more than samples of one layout do, so the time goes to layouts.
        let normal = Self {
            layouts_per_pass: 8,
            pilot_passes: 5,
            most_passes: 10,
            target_pct: 1.5,
            samples: 3,
            sample_ns: 7_000.0,
        };
        match effort {
            Effort::Quick => {
                Self { pilot_passes: 4, most_passes: 4, samples: 1, sample_ns: 15_000.0, ..normal }
            }
            Effort::Normal => normal,
            Effort::Precise => Self {
                layouts_per_pass: 16,
                pilot_passes: 12,
                most_passes: 256,
                target_pct: 0.2,
                samples: 5,
                sample_ns: 10_000.0,
            },
        }
    }
}

impl Method {
    pub fn of(spec: &Spec) -> Self {
        let method = Self::from(spec.effort);
        let (pilot, most) = match spec.precision_pct {
            // A few passes are over in milliseconds, and would meet too little of the host's noise.
            Some(_) => (method.pilot_passes.max(24), MOST_PASSES),
            None => (method.pilot_passes, method.most_passes),
        };
        let most_passes = spec.max_passes.unwrap_or(most);
        Self {
            most_passes,
            pilot_passes: pilot.min(most_passes),
            target_pct: spec.precision_pct.unwrap_or(method.target_pct),
            ..method
        }
    }
}
