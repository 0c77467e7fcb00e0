//! How a program's time is spent. It is fixed before any timed run, so that no result decides
//! when measuring stops.

use crate::sweep::spec::{Effort, Spec};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub passes: u32,
    pub layouts: usize,
    /// Runs of each variant in one layout.
    pub rounds: usize,
    pub pass_seconds: f64,
}

impl Schedule {
    /// The time for all passes. `variants` counts each benchmark once for each build that is timed.
    pub fn budget(spec: &Spec, variants: usize) -> f64 {
        let each = match spec.effort {
            Effort::Quick => 1.5,
            Effort::Normal => 8.0,
            Effort::Precise => 40.0,
        };
        spec.program.as_ref().and_then(|program| program.seconds).unwrap_or(each * variants as f64)
    }

    /// `round` is the seconds for one run of every variant, and `linking` for one layout of every build.
    pub fn new(spec: &Spec, variants: usize, round: f64, linking: f64) -> Self {
        let (fewest, most) = match spec.effort {
            Effort::Quick => (4, 6),
            Effort::Normal => (8, 40),
            Effort::Precise => (16, 200),
        };
        let has_seconds = spec.program.as_ref().is_some_and(|program| program.seconds.is_some());
        let most =
            spec.max_passes.map_or(if has_seconds { 1000 } else { most }, |most| most as u32);
        let fit = |(layouts, rounds): (usize, usize)| {
            let pass_seconds = layouts as f64 * (linking + rounds as f64 * round);
            let passes = (Self::budget(spec, variants) / pass_seconds) as u32;
            Self { passes, layouts, rounds, pass_seconds }
        };
        // A median of rounds sheds disturbed runs, which is worth more than further layouts.
        let roomy = [(4, 5), (4, 3), (2, 3), (1, 3)]
            .map(fit)
            .into_iter()
            .find(|plan| plan.passes >= (3 * fewest / 2).min(most));
        let chosen = roomy.unwrap_or(fit((1, 1)));
        Self { passes: chosen.passes.max(fewest).min(most), ..chosen }
    }
}
