//! Decides from the pilot's passes how the rest are timed, and how many there are.
//!
//! Stopping when an interval merely looks narrow would make it too narrow. So the pilot's spread
//! alone sets the number for a precision, and otherwise only the time that the pilot took.

use crate::checks::{Comparison, comparisons};
use crate::runs::{Gathered, LogRatio, columns};
use crate::schedule::rounds_per_alone;
use crate::tuning::{FEWEST_TURNS, MOST_LENGTHENING, ROUNDS_PER_ALONE};
use crate::turns::{first_turns, usable};
use crate::variants::variants;
use analysis::estimate::{TurnCorrection, estimate, passes_needed};
use analysis::stats::{Uncertainty, mean};
use model::ids::{BenchmarkId, BuildId, CellId, PerBenchmark};
use model::subject::program::AskedTiming;
use model::sweep::Sweep;
use model::sweep::precision::{Allowance, Demand, Outlook};
use model::sweep::runs::{Series, Survey};
use model::sweep::schedule::Schedule;
use model::sweep::timing::{Shares, Turns};
use model::sweep::variant::Conditions;
use std::collections::BTreeMap;

/// Revises the survey after each pass. After the pilot's last, it gives the outlook for the rest.
pub fn revise(
    sweep: &Sweep,
    survey: &mut Survey,
    passes: &[Vec<Series>],
    last: &Conditions,
) -> Option<Outlook> {
    survey.schedule.spent_seconds += last.linking_seconds + last.timing_seconds;
    survey.schedule.linking_seconds += last.linking_seconds;
    let pilot = Schedule::pilot_passes(&sweep.spec) as usize;
    fit_shares(survey, passes);
    if passes.len() <= pilot {
        fit_turns(sweep, survey, passes);
    }
    if passes.len() < pilot {
        // A clear case need not wait, as the rest of the pilot would be spent on the wrong way.
        choose_ways(sweep, survey, passes);
    }
    if passes.len() != pilot {
        return None;
    }
    let mut foreseen_seconds = 0.0;
    for series in passes.iter().flatten() {
        let runs = series.runs.iter().flatten().flatten().count() + series.undisturbed.len();
        foreseen_seconds += runs as f64 * run_seconds(survey, series.cell());
    }
    let Schedule { spent_seconds, linking_seconds, .. } = survey.schedule;
    // A scripted clock takes no time, and then the survey's forecast stands.
    let pace = if spent_seconds > 0.0 {
        (spent_seconds - linking_seconds) / foreseen_seconds
    } else {
        1.0
    };
    // The better way depends on how many passes follow, and their number on what each way takes.
    count_passes(sweep, survey, passes, pace);
    choose_ways(sweep, survey, passes);
    Some(count_passes(sweep, survey, passes, pace))
}

/// Makes turns as short as they can be without lengthening the baselines' runs too much.
fn fit_turns(sweep: &Sweep, survey: &mut Survey, passes: &[Vec<Series>]) {
    let known = survey.clone();
    let gathered = Gathered::new(sweep, &known, passes);
    let baselines: Vec<BuildId> =
        sweep.builds.indices().filter(|&build| sweep.is_baseline(build)).collect();
    for (benchmark, choice) in survey.choices.iter_mut_enumerated() {
        let Some(Turns { ns, shares: Shares::Proportional }) = &mut choice.turns else { continue };
        let (mut lost_per_turn, mut run_ns) = (Vec::new(), f64::INFINITY);
        for column in columns(&known).filter(|column| column.figure.benchmark == benchmark) {
            for track in baselines.iter().flat_map(|&build| gathered.track(build, column)) {
                lost_per_turn
                    .extend(track.lengthenings().map(|(turn, ratio)| turn * (ratio - 1.0)));
                run_ns = track.usual_usage().map_or(run_ns, |usage| usage.cpu_ns.min(run_ns));
            }
        }
        if !lost_per_turn.is_empty() {
            let needed = (mean(lost_per_turn) / MOST_LENGTHENING).min(run_ns / FEWEST_TURNS);
            *ns = usable(needed).max(first_turns(run_ns, Shares::Proportional).ns);
        }
    }
}

/// Keeps each cell's CPU time at the mean of its passes so far, in place of the survey's one run.
fn fit_shares(survey: &mut Survey, passes: &[Vec<Series>]) {
    for series in passes.last().into_iter().flatten() {
        if let (Ok(rounds), Some(_)) = (&series.runs, series.turn_ns) {
            let last_ns = mean(rounds.iter().flatten().map(|run| run.usage.cpu_ns));
            let cell = &mut survey.cells[series.build][series.benchmark];
            cell.cpu_ns += (last_ns - cell.cpu_ns) / passes.len() as f64;
        }
    }
}

/// The one rule: a build runs alone if its intervals will be narrower that way, allowance included.
fn choose_ways(sweep: &Sweep, survey: &mut Survey, pilot: &[Vec<Series>]) {
    let known = survey.clone();
    let gathered = Gathered::new(sweep, &known, pilot);
    let all = comparisons(sweep, &known, &gathered);
    let rounds = known.schedule.layouts * known.schedule.rounds;
    for (about, (benchmark, choice)) in
        sweep.spec.program.benchmarks().zip(survey.choices.iter_mut_enumerated())
    {
        let total = choice.passes.unwrap_or(Schedule::pilot_passes(&sweep.spec));
        let later = total as usize - pilot.len();
        let checks = choice.passes.map(|_| all.len());
        // For each build, its gain if all rounds are run alone, and if only some are.
        let mut gains = BTreeMap::<BuildId, (f64, f64)>::new();
        for row in all.iter().filter(|row| row.column.figure.benchmark == benchmark) {
            if about.timing == AskedTiming::Auto && !choice.apart.contains(&row.build) {
                let (if_all, if_some) = gains.entry(row.build).or_default();
                *if_all += gain_alone(row, later, rounds, rounds, checks);
                *if_some +=
                    gain_alone(row, later, rounds, rounds.div_ceil(ROUNDS_PER_ALONE), checks);
            }
        }
        if !gains.is_empty() && gains.values().all(|&(if_all, _)| if_all > 0.0) {
            // Nothing is left to take turns for, so every later round is run alone.
            choice.apart = sweep.builds.indices().collect();
        } else {
            gains.retain(|&build, (_, if_some)| *if_some > 0.0 && !sweep.is_baseline(build));
            choice.apart.extend(gains.keys());
        }
    }
}

/// The logarithm of how much narrower a row's interval will be alone than in lockstep, after
/// `later` more passes of so many `rounds`, of which `rounds_alone` would be run alone.
/// `checks` is the number of rows, once the pilot is over. Until then only what is sure counts.
fn gain_alone(
    row: &Comparison<'_>,
    later: usize,
    rounds: usize,
    rounds_alone: usize,
    checks: Option<usize>,
) -> f64 {
    let Some((together, alone)) = row.both_ways() else { return 0.0 };
    let allowance = match checks {
        Some(checks) if row.ways_disagree(checks) => return f64::INFINITY,
        Some(_) => row.allowance(together),
        None => row.least_allowance(together),
    };
    let mut passes_alone: Vec<usize> =
        row.track.passes.iter().map(|pass| pass.undisturbed.len()).collect();
    passes_alone.extend(vec![rounds_alone; later]);
    let passes_together = vec![rounds; row.track.passes.len() + later];
    let in_lockstep = half_width(together, &passes_together).hypot(allowance);
    // A few runs alone can agree by chance, but they have the same layouts as those in lockstep.
    let alone = LogRatio { variance: alone.variance.max(together.variance), ..alone };
    // The two widths are estimates too, so a gain counts only beyond their own standard error.
    let error = (2.0 * alone.uncertainty.freedom).sqrt().recip();
    let gain = (in_lockstep / half_width(alone, &passes_alone)).ln() - error;
    // A figure that never varies has no interval either way.
    if gain.is_nan() { 0.0 } else { gain }
}

/// For the mean of passes that have so many rounds each, if the rounds vary as the pilot's did.
fn half_width(pilot: LogRatio, passes: &[usize]) -> f64 {
    let count = passes.len() as f64;
    let variance = mean(passes.iter().map(|&rounds| pilot.variance / rounds as f64));
    let freedom = pilot.uncertainty.freedom.min(count - 1.0);
    Uncertainty { error: (variance / count).sqrt(), freedom }.half_width()
}

/// What one run of a cell takes, going by the survey.
fn run_seconds(survey: &Survey, cell: CellId) -> f64 {
    let round_ns: f64 = survey.cells.iter().map(|cells| cells[cell.benchmark].cpu_ns).sum();
    survey.choices[cell.benchmark].round_seconds * survey.cell(cell).cpu_ns / round_ns.max(1.0)
}

/// The same for a benchmark's part of a pass after the pilot.
fn pass_seconds(survey: &Survey, benchmark: BenchmarkId) -> f64 {
    let choice = &survey.choices[benchmark];
    let in_turns = survey.cells.indices().filter(|&build| choice.turns_of(build).is_some());
    let mut seconds: f64 =
        in_turns.map(|build| run_seconds(survey, CellId { build, benchmark })).sum();
    let rounds_per_alone =
        if seconds > 0.0 { rounds_per_alone(survey.schedule, choice, false) } else { 1 };
    seconds += choice.round_seconds / rounds_per_alone as f64;
    seconds * (survey.schedule.layouts * survey.schedule.rounds) as f64
}

/// Shares out the time that is left. `pace` is how much longer the pilot took than was foreseen.
fn count_passes(sweep: &Sweep, survey: &mut Survey, pilot: &[Vec<Series>], pace: f64) -> Outlook {
    let spec = &sweep.spec;
    let most_passes = Schedule::most_passes(spec) as usize;
    let needs = match spec.precision_pct {
        Some(target_pct) => passes_for_precision(sweep, survey, pilot, target_pct),
        None => survey.choices.iter().map(|_| most_passes).collect(),
    };
    let linking = survey.schedule.linking_seconds / (pilot.len() * needs.len()) as f64;
    let demands: Vec<Demand> = needs
        .iter_enumerated()
        .map(|(benchmark, &passes)| Demand {
            passes,
            pass_seconds: pace * pass_seconds(survey, benchmark) + linking,
        })
        .collect();
    let budget = Schedule::budget(spec, sweep.timed_cells().len());
    let allowance = Allowance {
        target_pct: spec.precision_pct.unwrap_or_default(),
        pilot_passes: pilot.len(),
        most_passes,
        seconds_left: budget - survey.schedule.spent_seconds,
    };
    let (passes, outlook) = allowance.share_out(&demands);
    for (choice, &passes) in survey.choices.iter_mut().zip(&passes) {
        choice.passes = Some(passes as u32);
    }
    let schedule = &mut survey.schedule;
    schedule.passes = passes.into_iter().max().unwrap_or(pilot.len()) as u32;
    schedule.pass_seconds = (schedule.spent_seconds + outlook.seconds) / f64::from(schedule.passes);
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
    let rounds = (survey.schedule.layouts * survey.schedule.rounds) as f64;
    for (benchmark, need) in needs.iter_mut_enumerated() {
        if survey.choices[benchmark].apart.len() == sweep.builds.len() {
            // Later passes have every round alone, and so only this share of the pilot's variance.
            let own = pilot.iter().flatten().filter(|series| series.benchmark == benchmark);
            let share =
                1.0 / mean(own.map(|series| rounds / series.undisturbed.len().max(1) as f64));
            let (passes, pilot) = (*need as f64, pilot.len() as f64);
            let half = passes * share / 2.0;
            *need = (half + (half * half + passes * pilot * (1.0 - share)).sqrt()).ceil() as usize;
        }
    }
    needs
}
