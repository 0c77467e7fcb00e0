//! Decides from the chunks so far how the rest are timed.

use crate::comparison::{Comparison, comparisons};
use crate::eligibility::SequentialReason;
use crate::recount::recount;
use crate::runs::{Gathered, Track, columns};
use crate::tuning::{FEWEST_TURNS, LONGEST_TURN_NS, MOST_LENGTHENING};
use crate::turns::{first_turns, usable};
use analysis::stats::mean;
use model::ids::{BenchmarkId, CellId};
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::precision::Outlook;
use model::sweep::runs::{Series, Survey};
use model::sweep::timing::{Choice, Turns};
use model::sweep::variant::Conditions;
use std::collections::HashMap;

/// Revises the survey after each chunk. After the pilot's last, it gives the outlook for the rest.
pub fn revise(
    sweep: &Sweep,
    survey: &mut Survey,
    chunks: &[Vec<Series>],
    last: &Conditions,
) -> Option<Outlook> {
    survey.schedule.spent_seconds += last.linking_seconds + last.timing_seconds;
    let (done, pilot) = (chunks.len(), survey.schedule.pilot_chunks as usize);
    take_in(survey, chunks);
    // This reads all passes so far, so it is done ever more rarely.
    if done <= pilot || done.is_power_of_two() {
        let known = survey.clone();
        let gathered = Gathered::new(sweep, &known, chunks);
        for (benchmark, choice) in survey.choices.iter_mut_enumerated() {
            if !known.is_in_chunk(benchmark, done as u32) {
                continue;
            }
            let baselines = baselines(sweep, &known, &gathered, benchmark);
            let rows = profiles(sweep, &known, &gathered, benchmark);
            let all = choice.last_chunk.unwrap_or(known.schedule.chunks) as usize;
            let rounds = (all.saturating_sub(done) * known.schedule.rounds) as f64;
            let turns = choice.turns;
            choice.turns = turns.map(|turns| {
                if are_turns_useless(sweep, benchmark, &rows) {
                    return Turns::of(LONGEST_TURN_NS);
                }
                let tolerated = tolerated_lengthening(&rows, rounds * choice.jobs as f64);
                fit_turn(&baselines, choice, turns, tolerated)
            });
            let have_turns_grown =
                choice.turns.zip(turns).is_some_and(|(new, old)| new.ns > old.ns);
            // A disagreement first brings more rounds alone, which show whether it was chance.
            if choice.share_alone > 0.5 && disagree(sweep, &known, &gathered, benchmark)
                || !have_turns_grown && are_crowded(&baselines)
            {
                choice.jobs = choice.jobs.div_ceil(2);
            }
            let passes = baselines.first().map_or(&[][..], |track| track.passes);
            choice.passes_discarded =
                passes.iter().filter(|pass| pass.neighbours >= choice.jobs).count();
            choice.share_alone = best_share_alone(&rows, choice, rounds);
        }
    }
    recount(sweep, survey, chunks)
}

/// Counts the last chunk's passes, and keeps each cell's time at the mean of its chunks so far, in
/// place of the survey's one run.
fn take_in(survey: &mut Survey, chunks: &[Vec<Series>]) {
    let mut passes = HashMap::<CellId, usize>::new();
    for series in chunks.last().into_iter().flatten() {
        *passes.entry(series.cell()).or_default() += 1;
    }
    for (benchmark, choice) in survey.choices.iter_mut_enumerated() {
        let own = passes.iter().filter(|(cell, _)| cell.benchmark == benchmark);
        choice.passes_played += own.map(|(_, &count)| count).max().unwrap_or(0);
    }
    for series in chunks.last().into_iter().flatten() {
        let figures = survey.figures_of(series.benchmark);
        let values = series.shared().flat_map(|run| figures.iter().zip(&run.values));
        let costs = values.map(|(figure, &value)| figure.quantity.flip(value).ln());
        let log_cost = mean(costs.filter(|log| log.is_finite()));
        let choice = &mut survey.choices[series.benchmark];
        let last_ns = mean(series.shared().map(|run| run.usage.run_ns(&choice.habits)));
        let cell = &mut survey.cells[series.build][series.benchmark];
        let weight = (chunks.len() * passes[&series.cell()]) as f64;
        if last_ns.is_finite() {
            cell.run_ns += (last_ns - cell.run_ns) / weight;
        }
        if log_cost.is_finite() {
            let known = cell.log_cost.get_or_insert(log_cost);
            *known += (log_cost - *known) / weight;
        }
        // What collides from the start will go on doing so.
        if let (Some(detail), [_]) = (&series.failure_in_lockstep, chunks) {
            choice.reason = SequentialReason::Collision(detail.clone()).to_string();
            (choice.turns, choice.jobs) = (None, 1);
        }
    }
}

/// Each figure of a benchmark that follows the machine's speed, under each baseline.
fn baselines<'a>(
    sweep: &Sweep,
    survey: &'a Survey,
    gathered: &'a Gathered<'a>,
    benchmark: BenchmarkId,
) -> Vec<Track<'a>> {
    let mut tracks = Vec::new();
    for column in columns(survey).filter(|column| column.figure.benchmark == benchmark) {
        let builds = sweep.builds.indices().filter(|&build| sweep.is_baseline(build));
        if !column.figure.quantity.is_steady() {
            tracks.extend(builds.flat_map(|build| gathered.track(build, column)));
        }
    }
    tracks
}

/// Each figure of a benchmark under each profile.
fn profiles<'a>(
    sweep: &Sweep,
    survey: &'a Survey,
    gathered: &'a Gathered<'a>,
    benchmark: BenchmarkId,
) -> Vec<Comparison<'a>> {
    let own = columns(survey).filter(|column| column.figure.benchmark == benchmark);
    let rows = own.flat_map(|column| comparisons(sweep, survey, gathered, column));
    rows.filter(|(build, _)| sweep.builds[*build].role != Role::Control)
        .map(|(_, row)| row)
        .collect()
}

/// On a quiet host, turns add more noise than they cancel. A benchmark's own figures keep them all
/// the same, as a clock that runs on shows itself only in many turns.
fn are_turns_useless(sweep: &Sweep, benchmark: BenchmarkId, rows: &[Comparison<'_>]) -> bool {
    sweep.spec.program.benchmark(benchmark).read.is_none()
        && !rows.is_empty()
        && rows.iter().all(Comparison::is_quieter_alone)
}

/// The share by which turns may lengthen runs. Where even the smallest cost would have a larger
/// allowance than noise, longer turns serve all rows, and unlike rounds alone they leave all cores at work.
fn tolerated_lengthening(rows: &[Comparison<'_>], more_rounds: f64) -> f64 {
    let harmless = rows.iter().map(|row| row.harmless_lengthening(more_rounds));
    harmless.reduce(f64::max).unwrap_or(f64::INFINITY).min(MOST_LENGTHENING)
}

/// Makes turns as short as they can be without lengthening the baselines' runs by more than is tolerated.
fn fit_turn(baselines: &[Track<'_>], choice: &Choice, turns: Turns, tolerated: f64) -> Turns {
    let usages = baselines.iter().filter_map(|track| track.usual_usage());
    let run_ns = usages.map(|usage| usage.run_ns(&choice.habits)).fold(f64::INFINITY, f64::min);
    // A short turn ends before it has refilled the caches, so longer ones tell more.
    let (mut lost, mut weight) = (0.0, 0.0);
    for pair in baselines.iter().flat_map(|track| track.lengthenings()) {
        let turn_ns = pair.turn_ns.filter(|&ns| ns < run_ns).unwrap_or(0.0);
        lost += turn_ns * turn_ns * (pair.shared / pair.alone - 1.0);
        weight += turn_ns;
    }
    let lost_per_turn = lost / weight;
    if !lost_per_turn.is_finite() {
        return turns;
    }
    let needed = (lost_per_turn / tolerated).min(run_ns / FEWEST_TURNS);
    Turns::of(usable(needed).max(first_turns(run_ns).ns))
}

/// Whether shared rounds are clearly much longer than rounds alone. One pair of them shows nothing.
fn are_crowded(baselines: &[Track<'_>]) -> bool {
    let known = baselines.iter().filter(|track| track.lengthenings().len() > 1);
    mean(known.filter_map(|track| Some(track.lengthening_pct()?.low))) > 100.0 * MOST_LENGTHENING
}

/// Whether some cost is another in shared rounds than alone.
fn disagree(
    sweep: &Sweep,
    survey: &Survey,
    gathered: &Gathered<'_>,
    benchmark: BenchmarkId,
) -> bool {
    let own = columns(survey).filter(|column| column.figure.benchmark == benchmark);
    own.flat_map(|column| comparisons(sweep, survey, gathered, column).into_values())
        .any(|row| row.ways_disagree && !row.has_running_clock)
}

/// The share of the time for so many further rounds that should go to rounds alone, in tenths. It is
/// the one that makes the product of the profiles' intervals the narrowest.
fn best_share_alone(rows: &[Comparison<'_>], choice: &Choice, rounds: f64) -> f64 {
    let mut gains: Vec<(f64, f64)> =
        (0..=10).map(|tenths| (f64::from(tenths) / 10.0, 0.0)).collect();
    for row in rows {
        let so_far_ns = mean(row.baseline.passes.iter().filter_map(|pass| pass.turn_ns));
        let switches = choice.turns.map_or(1.0, |turns| (so_far_ns / turns.ns).min(1.0));
        for (share, gain) in &mut gains {
            let passes = choice.passes_per_chunk(*share) as f64;
            let [shared, alone] =
                row.precisions([rounds * passes * (1.0 - *share), rounds * *share], switches);
            *gain += (shared + alone).ln();
        }
    }
    gains
        .into_iter()
        .reduce(|best, other| if other.1 > best.1 { other } else { best })
        .map_or(0.0, |best| best.0)
}
