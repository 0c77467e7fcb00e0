//! A program's variants, from the passes so far.

use crate::program::check;
use crate::program::runs::{Column, Runs, gather};
use model::ids::{BuildId, CellId};
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::row::Timing;
use model::sweep::runs::{ProgramDetails, Series, Survey};
use model::sweep::schedule::Schedule;
use model::sweep::timing::{Choice, HowTimed, LARGE_COST, LAUNCHER};
use model::sweep::variant::{Frame, Outcome, Samples, Status, Variant};

/// Every variant, in the order of their numbers.
pub fn variants(
    sweep: &Sweep,
    survey: &Survey,
    passes: &[Vec<Series>],
) -> Vec<(Variant, ProgramDetails)> {
    let mut gathered = gather(survey, passes);
    // A control is its baseline again, so what befell it befell that.
    for (build, about) in
        sweep.builds.iter_enumerated().filter(|(_, one)| one.role == Role::Control)
    {
        for benchmark in survey.cells[build].indices() {
            let control = CellId { build, benchmark };
            let baseline = CellId { build: about.baseline, benchmark };
            if let (&Err(failure), Ok(_)) = (&gathered[&control], &gathered[&baseline]) {
                gathered.insert(baseline, Err(failure));
            }
        }
    }
    let mut all = Vec::new();
    for (build, about) in sweep.builds.iter_enumerated() {
        for (point, column) in Column::all(survey).enumerate() {
            let benchmark = column.figure.benchmark;
            let cell = &survey.cells[build][benchmark];
            let choice = survey.choices.get(benchmark);
            let runs = |build: BuildId| {
                column.within(
                    &survey.cells[build][benchmark],
                    &gathered[&CellId { build, benchmark }],
                )
            };
            let (own, baseline) = (runs(build), runs(about.baseline));
            let partner = baseline.ok().filter(|_| !sweep.is_baseline(build));
            // One factor serves all rivals that are compared with each other, so ratios stay as they are.
            let scale = survey.turns(benchmark).and_then(|_| {
                let mut rivals = [sweep.root(build), about.baseline, build].into_iter();
                rivals.find_map(|rival| runs(rival).ok()?.scale(column))
            });
            let samples = |own: &Runs<'_>| {
                let costs = if survey.is_apart(build, benchmark) {
                    own.costs_apart(partner, column)
                } else {
                    own.costs(partner, column)
                };
                samples(sweep, own, costs.into_iter().map(|cost| cost * scale.unwrap_or(1.0)))
            };
            let (outcome, detail) = match (own, baseline) {
                (Err(failure), Ok(_)) if failure.status == Status::Skipped => (
                    Outcome::Failed(Status::WrongOutput),
                    Some(format!("unlike under its baseline, {}", failure.detail)),
                ),
                (Err(failure), _) => {
                    (Outcome::Failed(failure.status), Some(failure.detail.clone()))
                }
                (Ok(_), Err(failure)) if cell.is_same_code => {
                    (Outcome::Failed(failure.status), Some(failure.detail.clone()))
                }
                (Ok(own), _) if cell.is_same_code => {
                    (Outcome::SameCode((own.passes > 0).then(|| samples(own))), None)
                }
                (Ok(own), baseline) => (
                    Outcome::Timed(samples(own)),
                    baseline.is_err().then(|| "its baseline was not measured".to_owned()),
                ),
            };
            let frame = cell.coverage.map(|all| Frame {
                bytes: None,
                canary: all.with_canary > 0,
                probes: None,
                code_bytes: all.code_bytes,
            });
            let compared = baseline.ok().filter(|_| about.baseline != build);
            let details = ProgramDetails {
                quantity: column.figure.quantity.clone(),
                usage: own.ok().and_then(Runs::usage),
                baseline_wall_ns: baseline.ok().and_then(Runs::usage).map(|usage| usage.wall_ns),
                coverage: cell.coverage,
                how_timed: choice
                    .map(|choice| how_timed(sweep, choice, build, column, own.ok(), compared)),
            };
            all.push((Variant { point: point as u32, build, outcome, frame, detail }, details));
        }
    }
    all
}

fn samples(sweep: &Sweep, runs: &Runs<'_>, costs: impl ExactSizeIterator<Item = f64>) -> Samples {
    // Only for a precision does the pilot's spread decide the number of passes.
    let pilot = sweep.spec.precision_pct.map(|_| Schedule::pilot_passes(&sweep.spec) as usize);
    Samples {
        layouts_per_pass: costs.len().checked_div(runs.passes).unwrap_or(1),
        pilot_passes: pilot.unwrap_or(usize::MAX).min(runs.passes),
        ns: costs.map(|cost| cost as f32).collect(),
    }
}

fn how_timed(
    sweep: &Sweep,
    choice: &Choice,
    build: BuildId,
    column: Column<'_>,
    own: Option<&Runs<'_>>,
    baseline: Option<&Runs<'_>>,
) -> HowTimed {
    let turns = choice.turns_of(build);
    let why_apart = if sweep.builds[build].has_launcher() { LAUNCHER } else { LARGE_COST };
    let in_lockstep = own.filter(|_| turns.is_some());
    HowTimed {
        timing: turns.map_or(Timing::Sequential, |_| Timing::Lockstep),
        reason: if turns == choice.turns { &choice.reason } else { why_apart }.to_owned(),
        turn_ns: turns.map(|turns| turns.ns),
        lengthening_pct: in_lockstep
            .zip(turns)
            .and_then(|(own, turns)| check::lengthening(own, turns))
            .map(check::LogRatio::pct),
        undisturbed_pct: in_lockstep
            .zip(baseline)
            .and_then(|(own, baseline)| check::undisturbed(own, baseline, column))
            .map(check::LogRatio::pct),
    }
}
