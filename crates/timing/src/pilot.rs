//! Decides from the pilot's passes how the rest are timed, and how many there are.
//!
//! Stopping when an interval merely looks narrow would make it too narrow. So the pilot's spread
//! alone sets the number for a precision, and otherwise only the time that the pilot took.

use crate::comparison::comparisons;
use crate::runs::{Gathered, columns};
use crate::tuning::{FEWEST_TURNS, MOST_LENGTHENING};
use crate::turns::{first_turns, usable};
use crate::variants::variants;
use analysis::estimate::{TurnCorrection, estimate, passes_needed};
use analysis::stats::mean;
use model::ids::{BenchmarkId, PerBenchmark};
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::precision::{Allowance, Demand, Outlook};
use model::sweep::runs::{Series, Survey};
use model::sweep::schedule::Schedule;
use model::sweep::timing::{Shares, Turns};
use model::sweep::variant::Conditions;

/// Revises the survey after each pass. After the pilot's last, it gives the outlook for the rest.
pub fn revise(
    sweep: &Sweep,
    survey: &mut Survey,
    passes: &[Vec<Series>],
    last: &Conditions,
) -> Option<Outlook> {
    survey.schedule.spent_seconds += last.linking_seconds + last.timing_seconds;
    let (done, pilot) = (passes.len(), Schedule::pilot_passes(&sweep.spec) as usize);
    fit_shares(survey, passes);
    let outlook = (done == pilot).then(|| count_passes(sweep, survey, passes));
    // This reads all passes so far, so it is done ever more rarely.
    if done <= pilot || done.is_power_of_two() {
        let known = survey.clone();
        let gathered = Gathered::new(sweep, &known, passes);
        for (benchmark, choice) in survey.choices.iter_mut_enumerated() {
            let Some(turns) = &mut choice.turns else { continue };
            if done <= pilot {
                fit_turn(sweep, &known, &gathered, benchmark, turns);
            }
            // Until their number is known, as many passes again are taken to follow.
            let later = choice.passes.map_or(done, |all| (all as usize).saturating_sub(done));
            let rounds = (later * known.schedule.rounds) as f64;
            choice.share_alone = best_share_alone(sweep, &known, &gathered, benchmark, rounds);
        }
    }
    outlook
}

/// Makes turns as short as they can be without lengthening the baselines' runs too much.
fn fit_turn(
    sweep: &Sweep,
    survey: &Survey,
    gathered: &Gathered<'_>,
    benchmark: BenchmarkId,
    turns: &mut Turns,
) {
    let (mut lost_per_turn, mut run_ns) = (Vec::new(), f64::INFINITY);
    for build in sweep.builds.indices().filter(|&build| sweep.is_baseline(build)) {
        let own = columns(survey).filter(|column| column.figure.benchmark == benchmark);
        for track in own.flat_map(|column| gathered.track(build, column)) {
            for (turn_ns, (in_turns, alone)) in track.lengthenings() {
                lost_per_turn.push(turn_ns * (in_turns / alone - 1.0));
            }
            run_ns = track.usual_usage().map_or(run_ns, |usage| usage.cpu_ns.min(run_ns));
        }
    }
    if turns.shares == Shares::Proportional && !lost_per_turn.is_empty() {
        let needed = (mean(lost_per_turn) / MOST_LENGTHENING).min(run_ns / FEWEST_TURNS);
        turns.ns = usable(needed).max(first_turns(run_ns, turns.shares).ns);
    }
}

/// The share of so many further rounds that should be played alone, in tenths. It is the one that
/// makes the product of the profiles' intervals the narrowest.
fn best_share_alone(
    sweep: &Sweep,
    survey: &Survey,
    gathered: &Gathered<'_>,
    benchmark: BenchmarkId,
    rounds: f64,
) -> f64 {
    let mut gains: Vec<(f64, f64)> =
        (0..=10).map(|tenths| (f64::from(tenths) / 10.0, 0.0)).collect();
    for column in columns(survey).filter(|column| column.figure.benchmark == benchmark) {
        let mut rows = comparisons(sweep, survey, gathered, column);
        rows.retain(|&build, _| sweep.builds[build].role != Role::Control);
        for row in rows.values() {
            for (share, gain) in &mut gains {
                let [in_turns, alone] = row.precisions([rounds * (1.0 - *share), rounds * *share]);
                *gain += (in_turns + alone).ln();
            }
        }
    }
    gains
        .into_iter()
        .reduce(|best, other| if other.1 > best.1 { other } else { best })
        .map_or(0.0, |best| best.0)
}

/// Keeps each cell's CPU time at the mean of its passes so far, in place of the survey's one run.
fn fit_shares(survey: &mut Survey, passes: &[Vec<Series>]) {
    for series in passes.last().into_iter().flatten() {
        let last_ns = mean(series.in_turns().map(|run| run.usage.cpu_ns));
        if last_ns.is_finite() {
            let cell = &mut survey.cells[series.build][series.benchmark];
            cell.cpu_ns += (last_ns - cell.cpu_ns) / passes.len() as f64;
        }
    }
}

/// Shares out the time that is left.
fn count_passes(sweep: &Sweep, survey: &mut Survey, pilot: &[Vec<Series>]) -> Outlook {
    let spec = &sweep.spec;
    let most_passes = Schedule::most_passes(spec) as usize;
    let needs = match spec.precision_pct {
        Some(target_pct) => passes_for_precision(sweep, survey, pilot, target_pct),
        None => survey.choices.iter().map(|_| most_passes).collect(),
    };
    let Schedule { spent_seconds, pass_seconds, .. } = survey.schedule;
    // A scripted clock takes no time, and then the survey's forecast stands.
    let pass_seconds =
        if spent_seconds > 0.0 { spent_seconds / pilot.len() as f64 } else { pass_seconds };
    let round_seconds: f64 = survey.choices.iter().map(|choice| choice.round_seconds).sum();
    let mut demands = Vec::new();
    for (&passes, choice) in needs.iter().zip(&survey.choices) {
        demands.push(Demand {
            passes,
            pass_seconds: pass_seconds * choice.round_seconds / round_seconds,
        });
    }
    let allowance = Allowance {
        target_pct: spec.precision_pct.unwrap_or_default(),
        pilot_passes: pilot.len(),
        most_passes,
        seconds_left: Schedule::budget(spec, sweep.timed_cells().len()) - spent_seconds,
    };
    let (passes, outlook) = allowance.share_out(&demands);
    for (choice, &passes) in survey.choices.iter_mut().zip(&passes) {
        choice.passes = Some(passes as u32);
    }
    let schedule = &mut survey.schedule;
    schedule.passes = passes.into_iter().max().unwrap_or(pilot.len()) as u32;
    schedule.pass_seconds = (spent_seconds + outlook.seconds) / f64::from(schedule.passes);
    outlook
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
