//! How a program's time is spent. The untimed runs fix the shape of a pass, and the pilot the
//! number of passes, so that no later result decides when measuring stops.

use crate::sweep::precision::{self, MOST_PASSES};
use crate::sweep::spec::{Effort, Spec};
use crate::sweep::timing::Choice;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// A forecast, until the pilot is over.
    pub passes: u32,
    pub layouts: usize,
    /// Runs of each variant in one layout. In lockstep each of them has a layout of its own.
    pub rounds: usize,
    pub pass_seconds: f64,
    /// So many passes move functions about in the same linked files.
    #[serde(default)]
    pub passes_per_link: u32,
    /// What the passes so far have taken.
    #[serde(default)]
    pub spent_seconds: f64,
}

/// What the parts of a pass take, in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    /// One run of every variant.
    pub round: f64,
    /// One link of every build whose functions can be moved afterwards.
    pub linking: f64,
    /// One link of every other build, which each layout needs anew.
    pub relinking: f64,
}

/// An interval for the undisturbed runs needs so many, however long they take.
const FEWEST_CHECKS: u32 = 3;
/// The share of the time that linking may take, where fewer links will do.
const LINKING_SHARE: f64 = 0.1;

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

    pub fn new(spec: &Spec, variants: usize, costs: Costs) -> Self {
        let fewest = Self::pilot_passes(spec);
        let most = Self::most_passes(spec);
        let budget = Self::budget(spec, variants);
        let fit = |(layouts, rounds): (usize, usize)| {
            let timing = layouts as f64 * (costs.relinking + rounds as f64 * costs.round);
            let passes_per_link = (costs.linking / (LINKING_SHARE * timing)).ceil().max(1.0);
            let pass_seconds = timing + costs.linking / passes_per_link;
            Self {
                passes: (budget / pass_seconds) as u32,
                layouts,
                rounds,
                pass_seconds,
                passes_per_link: passes_per_link as u32,
                spent_seconds: 0.0,
            }
        };
        // A pilot that is to say what can be reached must be over early.
        let enough = match spec.precision_pct {
            Some(_) => fewest.max((f64::from(fewest) * budget / 10.0) as u32).max(4 * fewest),
            None => 3 * fewest / 2,
        };
        // A median of rounds sheds disturbed runs, which is worth more than further layouts.
        let shapes = [(4, 5), (4, 3), (2, 3), (1, 3), (2, 1)].map(fit);
        let roomy = shapes.into_iter().find(|plan| plan.passes >= enough.min(most));
        let chosen = roomy.unwrap_or(fit((1, 1)));
        Self { passes: chosen.passes.clamp(fewest, most), ..chosen }
    }

    /// What all its passes are expected to take.
    pub fn seconds(&self) -> f64 {
        f64::from(self.passes.max(1)) * self.pass_seconds
    }

    /// Whether an undisturbed round follows a round of lockstep. Both count from 0.
    pub fn is_checked(&self, choice: &Choice, pass: u32, round: usize) -> bool {
        if !choice.apart.is_empty() {
            // A rival that runs apart needs a run in every pass.
            return round.is_multiple_of(choice.rounds_per_check());
        }
        let so_far = pass as usize * self.layouts * self.rounds + round + 1;
        so_far.is_multiple_of(choice.rounds_per_check()) || round == 0 && pass < FEWEST_CHECKS
    }
}
