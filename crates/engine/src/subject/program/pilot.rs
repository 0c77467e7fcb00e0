//! Decides, once and for all, how many passes follow a program's pilot.
//!
//! Stopping when an interval merely looks narrow would make it too narrow. So the pilot's spread
//! alone sets the number for a precision, and otherwise only the time that the pilot took.

use analysis::estimate::passes_needed;
use model::sweep::Sweep;
use model::sweep::precision::{Allowance, Demand, Outlook};
use model::sweep::runs::{Series, Survey};
use model::sweep::schedule::Schedule;

/// Gives the outlook, if a precision was asked for.
pub fn settle_passes(sweep: &mut Sweep, pilot: &[Vec<Series>]) -> Option<Outlook> {
    let mut survey = sweep.survey.clone().expect("it comes before the pilot");
    let spec = &sweep.spec;
    let schedule = &mut survey.schedule;
    // A scripted clock takes no time, and then the survey's forecast stands.
    if schedule.spent_seconds > 0.0 {
        schedule.pass_seconds = schedule.spent_seconds / pilot.len() as f64;
    }
    let Schedule { pass_seconds, spent_seconds, .. } = *schedule;
    let round_seconds: f64 = survey.choices.iter().map(|choice| choice.round_seconds).sum();
    let demand = |(choice, passes): (&model::sweep::timing::Choice, usize)| Demand {
        passes,
        pass_seconds: pass_seconds * choice.round_seconds / round_seconds,
    };
    let needs = match spec.precision_pct {
        Some(pct) => needs(sweep, &survey, pilot, pct),
        None => vec![Schedule::most_passes(spec) as usize; survey.choices.len()],
    };
    let allowance = Allowance {
        target_pct: spec.precision_pct.unwrap_or_default(),
        pilot_passes: pilot.len(),
        most_passes: Schedule::most_passes(spec) as usize,
        seconds_left: Schedule::budget(spec, sweep.timed_cells().len()) - spent_seconds,
    };
    let demands = Vec::from_iter(survey.choices.iter().zip(needs).map(demand));
    let (passes, outlook) = allowance.share_out(&demands);
    for (choice, &passes) in survey.choices.iter_mut().zip(&passes) {
        choice.passes = Some(passes as u32);
    }
    survey.schedule.passes = passes.into_iter().max().unwrap_or(pilot.len()) as u32;
    sweep.chunks = 1 + survey.schedule.passes;
    sweep.survey = Some(survey);
    sweep.spec.precision_pct.map(|_| outlook)
}

/// For each benchmark, the passes that the noisiest of its variants needs.
fn needs(sweep: &Sweep, survey: &Survey, pilot: &[Vec<Series>], target_pct: f64) -> Vec<usize> {
    let variants = analysis::program::variants(sweep, survey, pilot);
    let mut needs = vec![0; survey.choices.len()];
    for (own, _) in &variants {
        let baseline = sweep.variant_number(own.point, sweep.builds[own.build].baseline);
        if let Some((own_samples, baseline)) =
            own.samples().zip(variants[baseline as usize].0.samples())
        {
            let need = &mut needs[survey.figures[own.point as usize].benchmark];
            *need = passes_needed(own_samples, baseline, target_pct).max(*need);
        }
    }
    needs
}
