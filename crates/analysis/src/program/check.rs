//! Checks results from lockstep against the undisturbed runs.

use crate::program::runs::{Column, Runs, gather};
use crate::stats::{Uncertainty, mean, variance};
use model::ids::{BenchmarkId, BuildId, CellId};
use model::subject::param::describe;
use model::subject::program::Metric;
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::row::Interval;
use model::sweep::runs::{Run, Series, Survey};
use model::sweep::timing::{MOST_LENGTHENING, Shares, Turns};
use model::units::counted;

/// Lockstep may be off by this share of a cost before anyone is warned.
const TOLERATED_SHARE: f64 = 0.1;
const ADVICE: &str = "Measure with --timing sequential before you quote it.";

/// The logarithm of a ratio.
#[derive(Clone, Copy)]
pub struct LogRatio {
    value: f64,
    uncertainty: Uncertainty,
}

impl LogRatio {
    fn mean_of(logs: impl Iterator<Item = f64>) -> Option<Self> {
        let logs: Vec<_> = logs.into_iter().collect();
        let count = logs.len() as f64;
        (count >= 2.0).then(|| Self {
            value: mean(logs.iter().copied()),
            uncertainty: Uncertainty {
                error: (variance(&logs) / count).sqrt(),
                freedom: count - 1.0,
            },
        })
    }

    /// Leaves out the lowest and the highest quarter. The error is Tukey and McLaughlin's.
    fn trimmed_mean_of(mut logs: Vec<f64>) -> Option<Self> {
        logs.sort_by(f64::total_cmp);
        let middle = &logs[logs.len() / 4..logs.len() - logs.len() / 4];
        let [least, .., most] = *middle else { return None };
        let clamped: Vec<_> = logs.iter().map(|log| log.clamp(least, most)).collect();
        let kept = middle.len() as f64;
        let error = (variance(&clamped) * logs.len() as f64).sqrt() / kept;
        let uncertainty = Uncertainty { error, freedom: kept - 1.0 };
        Some(Self { value: mean(middle.iter().copied()), uncertainty })
    }

    fn between<'a>(
        pairs: impl Iterator<Item = (&'a Run, &'a Run)>,
        column: Column<'_>,
    ) -> Option<Self> {
        Self::mean_of(pairs.map(|(own, baseline)| (column.cost(own) / column.cost(baseline)).ln()))
    }

    fn less(self, other: Self) -> Self {
        let uncertainty = Uncertainty::combined(&[self.uncertainty, other.uncertainty]);
        Self { value: self.value - other.value, uncertainty }
    }

    /// Whether it is beyond `tolerated`, and no chance among so many checks.
    fn exceeds(self, tolerated: f64, checks: usize) -> bool {
        // As if there were five times the checks, so that one sound sweep in a hundred is doubted.
        self.value.abs() > tolerated
            && !self.uncertainty.around_one_of(self.value, 5 * checks).holds(0.0)
    }

    pub fn pct(self) -> Interval {
        let Interval { value, low, high } = self.uncertainty.around(self.value);
        let pct = |log: f64| 100.0 * log.exp_m1();
        Interval { value: pct(value), low: pct(low), high: pct(high) }
    }
}

pub fn undisturbed(own: &Runs<'_>, baseline: &Runs<'_>, column: Column<'_>) -> Option<LogRatio> {
    let pairs = own.undisturbed.iter().copied().zip(baseline.undisturbed.iter().copied());
    LogRatio::between(pairs, column)
}

fn together(own: &Runs<'_>, baseline: &Runs<'_>, column: Column<'_>) -> Option<LogRatio> {
    let pairs =
        own.layouts.iter().copied().flatten().zip(baseline.layouts.iter().copied().flatten());
    LogRatio::between(pairs, column)
}

/// The host's speed changes by more than turns add, so each run is set beside the next one alone.
/// A benchmark that reports its own figures mostly runs for a set time, so its CPU time tells nothing.
pub fn lengthening(runs: &Runs<'_>, turns: Turns) -> Option<LogRatio> {
    let log = |run: &Run| run.usage.cpu_ns.max(1.0).ln();
    let logs = runs.repeated.iter().map(|(together, alone)| log(together) - log(alone));
    LogRatio::trimmed_mean_of(logs.collect()).filter(|_| turns.shares == Shares::Proportional)
}

/// How much more of its time on the wall a rival spends off the core than its baseline does.
fn more_waiting(own: &Runs<'_>, baseline: &Runs<'_>) -> Option<LogRatio> {
    let log = |run: &Run| (run.usage.wall_ns / run.usage.cpu_ns.max(1.0)).ln();
    let pairs = own.undisturbed.iter().zip(&baseline.undisturbed);
    LogRatio::mean_of(pairs.map(|(own, baseline)| log(own) - log(baseline)))
}

/// A sentence for each way in which lockstep may have misled.
pub fn doubts(sweep: &Sweep, survey: &Survey, passes: &[Vec<Series>]) -> Vec<String> {
    let gathered = gather(survey, passes);
    let name = |benchmark: BenchmarkId| sweep.spec.program.benchmark_name(benchmark);
    let mut checks = Vec::new();
    let mut waits = Vec::new();
    let mut longest = None::<(f64, BenchmarkId)>;
    for column in Column::all(survey) {
        let benchmark = column.figure.benchmark;
        let Some(turns) = survey.turns(benchmark) else { continue };
        for (build, about) in sweep.builds.iter_enumerated() {
            let runs = |build: BuildId| {
                column
                    .within(
                        &survey.cells[build][benchmark],
                        &gathered[&CellId { build, benchmark }],
                    )
                    .ok()
            };
            let Some((own, baseline)) = runs(build).zip(runs(about.baseline)) else { continue };
            if about.role == Role::Compared {
                let both = together(own, baseline, column).zip(undisturbed(own, baseline, column));
                checks.extend(both.map(|(together, alone)| (about, column, together, alone)));
                if column.figure.quantity == Metric::Time.into() {
                    let found = both.zip(more_waiting(own, baseline));
                    waits.extend(found.map(|((cost, _), gap)| (about, benchmark, cost, gap)));
                }
            } else if let Some(pct) = lengthening(own, turns).map(LogRatio::pct)
                && pct.low > 100.0 * MOST_LENGTHENING
                && longest.is_none_or(|(most, _)| pct.value > most)
            {
                longest = Some((pct.value, benchmark));
            }
        }
    }
    let count = checks.len();
    let tolerated =
        |cost: LogRatio| (TOLERATED_SHARE * cost.value.abs()).max(sweep.spec.margin_pct / 100.0);
    checks
        .retain(|(_, _, together, alone)| together.less(*alone).exceeds(tolerated(*alone), count));
    let disagreement = checks.first().map(|(build, column, together, alone)| {
        format!(
            "Lockstep and the undisturbed runs disagree on {}, first {} at {}: {} against {}. {ADVICE}",
            counted(checks.len() as u64, "variant"),
            build.profile,
            describe(&column.figure.params),
            together.pct().describe("%"),
            alone.pct().describe("%"),
        )
    });
    let unseen = waits.into_iter().find(|(_, _, cost, gap)| gap.exceeds(tolerated(*cost), count));
    let waiting = unseen.map(|(build, benchmark, _, gap)| {
        format!(
            "Lockstep counts only CPU time, but waiting changes the time of `{}` under {} by {}. {ADVICE}",
            name(benchmark),
            build.profile,
            gap.pct().describe("%"),
        )
    });
    let dilution = longest.map(|(pct, benchmark)| {
        format!(
            "Taking turns made `{}` {pct:.0}% longer, which can hide part of a cost. {ADVICE}",
            name(benchmark)
        )
    });
    let failure = passes.iter().flatten().find_map(|series| {
        Some(format!(
            "`{}` failed in lockstep under {} ({}), and those rounds were run again alone, where it \
             passed. Its runs may share a file, or it may fail now and then.",
            name(series.benchmark),
            sweep.builds[series.build].profile,
            series.failure_in_lockstep.as_ref()?,
        ))
    });
    [disagreement, waiting, dilution, failure].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::sweep::runs::Usage;

    #[test]
    fn a_host_that_changes_speed_is_not_taken_for_lengthening() {
        let run = |cpu_ns| Run::new(Usage { cpu_ns, ..Usage::default() }, Vec::new());
        let pairs = [[110.0, 100.0], [176.0, 160.0], [176.0, 100.0], [110.0, 100.0]];
        let pairs = pairs.map(|pair| pair.map(run));
        let repeated = pairs.iter().map(|[together, alone]| (together, alone)).collect();
        let turns = Turns { ns: 1e6, shares: Shares::Proportional };
        let found = lengthening(&Runs { repeated, ..Runs::default() }, turns).unwrap();
        assert!((found.pct().value - 10.0).abs() < 1e-9);
    }
}
