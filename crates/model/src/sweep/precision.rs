//! Shares out the time that is left after a pilot, so that intervals become as narrow as was asked.

use crate::sweep::spec::Spec;
use crate::units::{rounded, trimmed, wait};

pub const MOST_PASSES: usize = 1000;
const USUAL_SECONDS: f64 = 600.0;

/// The longest that a spec may measure for its precision, if it asks for one.
pub fn seconds_allowed(spec: &Spec) -> Option<f64> {
    spec.precision_pct.map(|_| spec.given_seconds().unwrap_or(USUAL_SECONDS))
}

/// What one point asks for, going by its pilot.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    /// With the pilot's own.
    pub passes: usize,
    pub pass_seconds: f64,
}

/// What the rest of the measuring may use.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub target_pct: f64,
    pub pilot_passes: usize,
    pub most_passes: usize,
    pub seconds_left: f64,
}

/// What a pilot says of the precision that was asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outlook {
    pub target_pct: f64,
    /// How many times wider than the target the intervals will be. It is 1 if they reach it.
    pub widening: f64,
    /// The further time that will be spent, and the further time that the target needs.
    pub seconds: f64,
    pub needed_seconds: f64,
}

impl Allowance {
    fn passes(self, demand: &Demand, cap: usize) -> usize {
        demand.passes.min(cap).max(self.pilot_passes)
    }

    /// What the passes after the pilot take, if no point has more than `cap` in all.
    fn seconds(self, demands: &[Demand], cap: usize) -> f64 {
        let mut seconds = 0.0;
        for demand in demands {
            seconds += (self.passes(demand, cap) - self.pilot_passes) as f64 * demand.pass_seconds;
        }
        seconds
    }

    /// The passes of each point. If not all demands can be met, the largest are cut to one size.
    pub fn share_out(self, demands: &[Demand]) -> (Vec<usize>, Outlook) {
        let caps: Vec<_> = (self.pilot_passes + 1..=self.most_passes).collect();
        let cap = self.pilot_passes
            + caps.partition_point(|&cap| self.seconds(demands, cap) <= self.seconds_left);
        // Among hundreds of points, some pilot is always unlucky, so the worst tenth does not speak for all.
        let mut needs: Vec<_> = demands.iter().map(|demand| demand.passes).collect();
        needs.sort_unstable();
        let need = needs.get(needs.len() * 9 / 10).copied().unwrap_or(0);
        let outlook = Outlook {
            target_pct: self.target_pct,
            widening: (need as f64 / cap as f64).sqrt().max(1.0),
            seconds: self.seconds(demands, cap),
            needed_seconds: self.seconds(demands, need.max(cap)),
        };
        (demands.iter().map(|demand| self.passes(demand, cap)).collect(), outlook)
    }
}

impl Outlook {
    /// For a sweep of so many parts like the one that was seen.
    pub fn times(self, parts: f64) -> Self {
        Self { seconds: parts * self.seconds, needed_seconds: parts * self.needed_seconds, ..self }
    }

    pub fn describe(self) -> String {
        /// A pilot's own estimate of the noise is no better than this.
        const NEAR_ENOUGH: f64 = 1.1;
        let target = trimmed(self.target_pct);
        match self.widening < NEAR_ENOUGH {
            true if self.seconds == 0.0 => format!("The first passes already give ±{target}%."),
            true => format!(
                "If the noise stays as it is, ±{target}% takes about {} more.",
                wait(self.seconds)
            ),
            false => format!(
                "±{target}% would take about {} more. The {} left will give about ±{}%; raise --seconds for better.",
                wait(self.needed_seconds),
                wait(self.seconds),
                rounded(self.target_pct * self.widening)
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modest_demands_are_met_and_the_largest_get_what_is_left() {
        let demands = [2, 20, 400].map(|passes| Demand { passes, pass_seconds: 1.0 });
        let allowance =
            Allowance { target_pct: 0.5, pilot_passes: 8, most_passes: 1000, seconds_left: 104.0 };
        let (passes, outlook) = allowance.share_out(&demands);
        assert_eq!(passes, [8, 20, 100]);
        assert_eq!(
            outlook,
            Outlook { target_pct: 0.5, widening: 2.0, seconds: 104.0, needed_seconds: 404.0 }
        );
        assert!(outlook.describe().contains("give about ±1"), "{}", outlook.describe());

        let (passes, outlook) = Allowance { seconds_left: 1e4, ..allowance }.share_out(&demands);
        assert_eq!(passes, [8, 20, 400]);
        assert!(outlook.describe().contains("±0.5% takes about"));

        let (passes, _) = Allowance { seconds_left: -5.0, ..allowance }.share_out(&demands);
        assert_eq!(passes, [8, 8, 8]);
    }
}
