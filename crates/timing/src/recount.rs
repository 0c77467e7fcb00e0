//! Sets how many chunks each benchmark still gets, once the pilot is over.
//!
//! Stopping when an interval merely looks narrow would make it too narrow. So the pilot's spread
//! alone sets the number of passes for a precision, and after that only the clock has a say.

use crate::comparison::comparisons;
use crate::runs::{Gathered, Way, columns};
use crate::schedule::fewest_passes;
use crate::variants::variants;
use analysis::estimate::{TurnCorrection, estimate, passes_needed};
use model::ids::PerBenchmark;
use model::sweep::Sweep;
use model::sweep::precision::{Allowance, Demand, Outlook};
use model::sweep::runs::{Series, Survey};
use model::sweep::schedule::Schedule;
use model::sweep::timing::Choice;

/// Gives the outlook for the rest after the pilot's last chunk.
pub fn recount(sweep: &Sweep, survey: &mut Survey, chunks: &[Vec<Series>]) -> Option<Outlook> {
    let (done, schedule) = (chunks.len() as u32, survey.schedule);
    let is_due = done.is_power_of_two()
        || schedule.spent_seconds > schedule.allowed_seconds
        || survey.choices.iter().any(|choice| choice.last_chunk.is_none_or(|last| last == done));
    if done < schedule.pilot_chunks || !is_due {
        return None;
    }
    if let (Some(target_pct), true) = (sweep.spec.precision_pct, done == schedule.pilot_chunks) {
        let needs = passes_for_precision(sweep, survey, chunks, target_pct);
        for (choice, need) in survey.choices.iter_mut().zip(needs) {
            choice.pilot_passes = Some(choice.passes_played);
            choice.passes_needed = Some(need);
        }
    }
    let (lasts, outlook) = share_out(sweep, survey, done as usize);
    let lacking = lack_an_interval(sweep, survey, chunks);
    for ((choice, last), lacks) in survey.choices.iter_mut().zip(lasts).zip(lacking) {
        if choice.last_chunk.is_none_or(|last| last >= done) {
            let missing = (fewest_passes(&sweep.spec) + choice.passes_discarded)
                .saturating_sub(choice.passes_played);
            let fewest = missing.div_ceil(per_chunk(choice));
            let room =
                most_passes(sweep, choice).saturating_sub(choice.passes_played) / per_chunk(choice);
            let more = (last - done as usize).max(fewest).min(room).max(lacks.is_some().into());
            choice.last_chunk = Some(done + more as u32);
            if lacks == Some(Way::Alone) {
                choice.share_alone = 1.0;
            }
        }
    }
    let schedule = &mut survey.schedule;
    schedule.chunks =
        survey.choices.iter().filter_map(|choice| choice.last_chunk).fold(done, u32::max);
    schedule.chunk_seconds =
        (schedule.spent_seconds + outlook.seconds) / f64::from(schedule.chunks);
    (done == schedule.pilot_chunks).then_some(outlook)
}

/// Discarded passes are made up for, unless the spec itself limits the passes.
fn most_passes(sweep: &Sweep, choice: &Choice) -> usize {
    let usual = Schedule::most_passes(&sweep.spec) as usize + choice.passes_discarded;
    sweep.spec.max_passes.unwrap_or(usual)
}

fn per_chunk(choice: &Choice) -> usize {
    choice.passes_per_chunk(choice.share_alone)
}

/// Shares out the time that is left. Gives each benchmark's last chunk.
fn share_out(sweep: &Sweep, survey: &Survey, done: usize) -> (Vec<usize>, Outlook) {
    let Schedule { spent_seconds, chunk_seconds, allowed_seconds, .. } = survey.schedule;
    // A scripted clock takes no time, and then the survey's forecast stands.
    let spent = if spent_seconds > 0.0 { spent_seconds } else { chunk_seconds * done as f64 };
    let mut planned = 0.0;
    for choice in &survey.choices {
        let played = choice.last_chunk.map_or(done, |last| done.min(last as usize));
        planned += choice.round_seconds * played as f64;
    }
    let (mut demands, mut most_chunks) = (Vec::new(), done);
    for choice in &survey.choices {
        let most = most_passes(sweep, choice);
        let has_ended = choice.last_chunk.is_some_and(|last| (last as usize) < done);
        let wanted = if has_ended { 0 } else { choice.passes_needed.unwrap_or(most) };
        let [wanted, most] = [wanted, most].map(|passes| {
            done + passes.saturating_sub(choice.passes_played).div_ceil(per_chunk(choice))
        });
        most_chunks = most_chunks.max(most);
        demands
            .push(Demand { passes: wanted, pass_seconds: spent * choice.round_seconds / planned });
    }
    let allowance = Allowance {
        target_pct: sweep.spec.precision_pct.unwrap_or_default(),
        pilot_passes: done,
        most_passes: most_chunks,
        // To the nearest chunk.
        seconds_left: allowed_seconds - spent + spent / done as f64 / 2.0,
    };
    allowance.share_out(&demands)
}

/// For each benchmark, the way in which some row rests on a single pass.
fn lack_an_interval(
    sweep: &Sweep,
    survey: &Survey,
    chunks: &[Vec<Series>],
) -> PerBenchmark<Option<Way>> {
    let gathered = Gathered::new(sweep, survey, chunks);
    let mut lacking: PerBenchmark<Option<Way>> = survey.choices.iter().map(|_| None).collect();
    for column in columns(survey) {
        let rows = comparisons(sweep, survey, &gathered, column);
        for row in rows.values().filter(|row| row.freedom() == 0.0) {
            let way = if row.weights()[0] > 0.5 { Way::Shared } else { Way::Alone };
            lacking[column.figure.benchmark] = Some(way);
        }
    }
    lacking
}

/// For each benchmark, what the noisiest of its variants needs.
fn passes_for_precision(
    sweep: &Sweep,
    survey: &Survey,
    pilot: &[Vec<Series>],
    target_pct: f64,
) -> PerBenchmark<usize> {
    let variants = variants(sweep, survey, pilot);
    let mut needs: PerBenchmark<usize> = survey.choices.iter().map(|_| 0).collect();
    for (variant, details) in &variants {
        let baseline = sweep.variant_number(variant.point, sweep.builds[variant.build].baseline);
        let (baseline, baseline_details) = &variants[baseline as usize];
        let Some((samples, others)) = variant.samples().zip(baseline.samples()) else { continue };
        let pct = estimate(Some(samples), Some(others))
            .overhead
            .map_or(0.0, |overhead| overhead.pct.value);
        let correction = TurnCorrection::new(pct, details.lengthenings(baseline_details));
        // The noise must leave room for the allowance, but it is never held to less than half.
        let allowance = correction.allowance_pct / (1.0 + pct / 100.0).max(1.0);
        let room = (target_pct.powi(2) - allowance.powi(2)).sqrt().max(target_pct / 2.0);
        let need = &mut needs[survey.figures[variant.point as usize].benchmark];
        *need = passes_needed(samples, others, room / correction.factor).max(*need);
    }
    needs
}
