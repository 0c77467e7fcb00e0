//! Checks the results of lockstep against the runs alone.

use crate::comparison::{Comparison, comparisons, exceeds};
use crate::ratio::Ratio;
use crate::runs::{Gathered, columns};
use model::subject::param::describe;
use model::subject::program::Metric;
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::row::Interval;
use model::sweep::runs::{Run, Series, Survey};
use model::units::counted;

const ADVICE: &str = "Measure with --timing sequential before you quote it.";

/// How much more of its time a build spends off the core than its baseline does, if that matters.
fn unseen_waiting(sweep: &Sweep, row: &Comparison<'_>) -> Option<Interval> {
    let shares = row.track.alone().map(wall_share).zip(row.baseline.alone().map(wall_share));
    let gap: Ratio = shares.collect();
    exceeds(sweep, gap.value.ln(), gap.uncertainty()?, 0.0).then_some(gap.pct()?)
}

fn is_by_cpu(row: &Comparison<'_>) -> bool {
    row.track.alone().any(|run| !run.cpu_values.is_empty() || run.values == [run.usage.cpu_ns])
}

fn wall_share(run: &Run) -> f64 {
    run.usage.wall_ns / run.usage.cpu_ns.max(1.0)
}

/// A sentence for each way in which lockstep may have misled.
pub fn doubts(sweep: &Sweep, survey: &Survey, passes: &[Vec<Series>]) -> Vec<String> {
    let gathered = Gathered::new(sweep, survey, passes);
    let programs = &sweep.spec.program;
    let (mut disagreements, mut waiting) = (Vec::new(), None);
    for column in columns(survey).filter(|column| survey.turns(column.figure.benchmark).is_some()) {
        let mut rows = comparisons(sweep, survey, &gathered, column);
        rows.retain(|&build, _| sweep.builds[build].role == Role::Compared);
        for (build, row) in rows {
            let profile = &sweep.builds[build].profile;
            if let [Some(in_turns), Some(alone)] = row.ratios.each_ref().map(Ratio::pct)
                && row.ways_disagree
                && row.weights()[0] > 0.0
            {
                let place = describe(&column.figure.params);
                let (in_turns, alone) = (in_turns.describe("%"), alone.describe("%"));
                disagreements.push(format!("{profile} at {place}: {in_turns} against {alone}"));
            }
            let misses_waiting = if row.track.is_own_figure {
                !survey.choices[column.figure.benchmark].habits.is_timed_by_wall
            } else {
                column.figure.quantity == Metric::Time.into() && is_by_cpu(&row)
            };
            if misses_waiting && let Some(gap) = unseen_waiting(sweep, &row) {
                waiting.get_or_insert(format!(
                    "Turns hide waiting, which changes the time of `{}` under {profile} by {}. {ADVICE}",
                    programs.benchmark_name(column.figure.benchmark),
                    gap.describe("%"),
                ));
            }
        }
    }
    let disagreement = disagreements.first().map(|first| {
        let variants = counted(disagreements.len() as u64, "variant");
        format!("Lockstep and the undisturbed runs disagree on {variants}, first {first}. {ADVICE}")
    });
    let mut doubts: Vec<String> = disagreement.into_iter().chain(waiting).collect();
    let mut series = passes.iter().flatten();
    if let Some((series, detail)) =
        series.find_map(|series| Some((series, series.failure_in_lockstep.as_ref()?)))
    {
        doubts.push(format!(
            "`{}` failed beside other runs under {} ({detail}), and those rounds were run again alone, \
             where it passed. Its runs may share a file, or it may fail now and then.",
            programs.benchmark_name(series.benchmark),
            sweep.builds[series.build].profile,
        ));
    }
    doubts
}
