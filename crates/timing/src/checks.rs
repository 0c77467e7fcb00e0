//! Checks the results of lockstep against the runs alone.

use crate::runs::{Column, Gathered, LogRatio, Track, columns};
use analysis::estimate::TurnCorrection;
use analysis::stats::{Uncertainty, mean};
use model::ids::BuildId;
use model::subject::param::describe;
use model::subject::program::Metric;
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::runs::{Run, Series, Survey};
use model::sweep::timing::Shares;
use model::units::counted;

const ADVICE: &str = "Measure with --timing sequential before you quote it.";

/// A profile beside its baseline, in a benchmark that can take turns.
pub struct Comparison<'a> {
    pub build: BuildId,
    pub column: Column<'a>,
    pub track: Track<'a>,
    baseline: Track<'a>,
    shares: Shares,
    /// A smaller difference does not matter, as a share of the baseline.
    margin: f64,
}

pub fn comparisons<'a>(
    sweep: &Sweep,
    survey: &'a Survey,
    gathered: &'a Gathered<'a>,
) -> Vec<Comparison<'a>> {
    let mut all = Vec::new();
    for column in columns(survey) {
        let Some(turns) = survey.turns(column.figure.benchmark) else { continue };
        for (build, about) in sweep.builds.iter_enumerated() {
            if about.role == Role::Compared
                && let Ok(track) = gathered.track(build, column)
                && let Ok(baseline) = gathered.track(about.baseline, column)
                && !track.passes.is_empty()
            {
                let (shares, margin) = (turns.shares, sweep.spec.margin_pct / 100.0);
                all.push(Comparison { build, column, track, baseline, shares, margin });
            }
        }
    }
    all
}

impl Comparison<'_> {
    /// The cost in lockstep, and alone.
    pub fn both_ways(&self) -> Option<(LogRatio, LogRatio)> {
        self.track.ratio_in_lockstep(self.baseline).zip(self.track.ratio_alone(self.baseline))
    }

    /// What the interval of a cost in lockstep allows for turns, as a logarithm.
    pub fn allowance(&self, cost: LogRatio) -> f64 {
        if self.shares == Shares::Equal {
            return 0.0;
        }
        let both = [self.track, self.baseline].map(|track| track.lengthening().map(LogRatio::pct));
        let pct = cost.pct().value;
        TurnCorrection::new(pct, both).allowance_pct / (100.0 + pct)
    }

    /// The same without the error of the lengthening, which further passes will shrink.
    pub fn least_allowance(&self, cost: LogRatio) -> f64 {
        if self.shares == Shares::Equal {
            return 0.0;
        }
        let lengthening = mean(self.baseline.lengthenings().map(|(_, ratio)| ratio - 1.0));
        lengthening.max(0.0) * -(-cost.value.abs()).exp_m1()
    }

    /// Whether the two ways differ by more than the allowance, and by no chance among so many checks.
    pub fn ways_disagree(&self, checks: usize) -> bool {
        self.both_ways().is_some_and(|(together, alone)| {
            let uncertainty = Uncertainty::combined(&[together.uncertainty, alone.uncertainty]);
            let gap = LogRatio { value: together.value - alone.value, uncertainty, ..alone };
            exceeds(gap, self.margin + self.allowance(together), checks)
        })
    }

    /// How much more of its time it spends off the core than its baseline does, if that matters.
    fn unseen_waiting(&self, checks: usize) -> Option<LogRatio> {
        let rounds = self.track.undisturbed().zip(self.baseline.undisturbed());
        let gap =
            LogRatio::mean_of(rounds.map(|(run, other)| wall_share(run) / wall_share(other)))?;
        let is_time = self.column.figure.quantity == Metric::Time.into();
        (is_time && exceeds(gap, self.margin, checks)).then_some(gap)
    }
}

fn wall_share(run: &Run) -> f64 {
    run.usage.wall_ns / run.usage.cpu_ns.max(1.0)
}

fn exceeds(gap: LogRatio, tolerated: f64, checks: usize) -> bool {
    // As if there were five times the checks, so that one sound sweep in a hundred is doubted.
    gap.value.abs() > tolerated && !gap.uncertainty.around_one_of(gap.value, 5 * checks).holds(0.0)
}

/// A sentence for each way in which lockstep may have misled.
pub fn doubts(sweep: &Sweep, survey: &Survey, passes: &[Vec<Series>]) -> Vec<String> {
    let gathered = Gathered::new(sweep, survey, passes);
    let all = comparisons(sweep, survey, &gathered);
    let programs = &sweep.spec.program;
    let mut doubts = Vec::new();
    let disagreeing: Vec<_> = all
        .iter()
        .filter(|row| !survey.is_apart(row.build, row.column.figure.benchmark))
        .filter(|row| row.ways_disagree(all.len()))
        .collect();
    if let Some(first) = disagreeing.first()
        && let Some((together, alone)) = first.both_ways()
    {
        doubts.push(format!(
            "Lockstep and the undisturbed runs disagree on {}, first {} at {}: {} against {}. {ADVICE}",
            counted(disagreeing.len() as u64, "variant"),
            sweep.builds[first.build].profile,
            describe(&first.column.figure.params),
            together.pct().describe("%"),
            alone.pct().describe("%"),
        ));
    }
    if let Some((first, gap)) =
        all.iter().find_map(|row| Some((row, row.unseen_waiting(all.len())?)))
    {
        doubts.push(format!(
            "Only CPU time was compared, but waiting changes the time of `{}` under {} by {}. {ADVICE}",
            programs.benchmark_name(first.column.figure.benchmark),
            sweep.builds[first.build].profile,
            gap.pct().describe("%"),
        ));
    }
    let mut series = passes.iter().flatten();
    if let Some((series, detail)) =
        series.find_map(|series| Some((series, series.failure_in_lockstep.as_ref()?)))
    {
        doubts.push(format!(
            "`{}` failed in lockstep under {} ({detail}), and those rounds were run again alone, \
             where it passed. Its runs may share a file, or it may fail now and then.",
            programs.benchmark_name(series.benchmark),
            sweep.builds[series.build].profile,
        ));
    }
    doubts
}
