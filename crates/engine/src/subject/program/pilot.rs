//! Decides, once and for all, how many passes follow a program's pilot.
//!
//! Stopping when an interval merely looks narrow would make it too narrow. So the pilot's spread
//! alone sets the number for a precision, and otherwise only the time that the pilot took.

use analysis::estimate::{passes_needed, turns_allowance};
use model::ids::PerBenchmark;
use model::sweep::Sweep;
use model::sweep::precision::{Allowance, Demand};
use model::sweep::runs::{Series, Survey};
use model::sweep::schedule::Schedule;
use model::units::rounded;

/// What one benchmark needs for a precision.
#[derive(Clone, Copy, Default)]
struct Need {
    passes: usize,
    /// The allowance for turns, where it is too large for further passes to make up for.
    lasting_pct: f64,
}

/// Gives the outlook, if a precision was asked for.
pub fn settle_passes(sweep: &mut Sweep, pilot: &[Vec<Series>]) -> Option<String> {
    let mut survey = sweep.survey().cloned().expect("it comes before the pilot");
    let spec = &sweep.spec;
    let schedule = &mut survey.schedule;
    // A scripted clock takes no time, and then the survey's forecast stands.
    if schedule.spent_seconds > 0.0 {
        schedule.pass_seconds = schedule.spent_seconds / pilot.len() as f64;
    }
    let Schedule { pass_seconds, spent_seconds, .. } = *schedule;
    let round_seconds: f64 = survey.choices.iter().map(|choice| choice.round_seconds).sum();
    let demand = |(choice, need): (&model::sweep::timing::Choice, Need)| Demand {
        passes: need.passes,
        pass_seconds: pass_seconds * choice.round_seconds / round_seconds,
    };
    let needs = match spec.precision_pct {
        Some(pct) => needs(sweep, &survey, pilot, pct),
        None => {
            let need = Need { passes: Schedule::most_passes(spec) as usize, lasting_pct: 0.0 };
            vec![need; survey.choices.len()].into()
        }
    };
    let lasting_pct = needs.iter().map(|need| need.lasting_pct).fold(0.0, f64::max);
    let allowance = Allowance {
        target_pct: spec.precision_pct.unwrap_or_default(),
        pilot_passes: pilot.len(),
        most_passes: Schedule::most_passes(spec) as usize,
        seconds_left: Schedule::budget(spec, sweep.timed_cells().len()) - spent_seconds,
    };
    let demands: Vec<_> = survey.choices.iter().zip(needs).map(demand).collect();
    let (passes, outlook) = allowance.share_out(&demands);
    for (choice, &passes) in survey.choices.iter_mut().zip(&passes) {
        choice.passes = Some(passes as u32);
    }
    survey.schedule.passes = passes.into_iter().max().unwrap_or(pilot.len()) as u32;
    sweep.chunks = 1 + survey.schedule.passes;
    *sweep.survey_mut().expect("it was read above") = survey;
    let mut news = outlook.describe();
    if lasting_pct > 0.0 {
        news += &format!(
            " Intervals may end wider, as they allow up to ±{}% for what taking turns can hide.",
            rounded(lasting_pct)
        );
    }
    sweep.spec.precision_pct.map(|_| news)
}

/// For each benchmark, what the noisiest of its variants needs.
fn needs(
    sweep: &Sweep,
    survey: &Survey,
    pilot: &[Vec<Series>],
    target_pct: f64,
) -> PerBenchmark<Need> {
    let variants = analysis::program::variants(sweep, survey, pilot);
    let mut needs = PerBenchmark::from(vec![Need::default(); survey.choices.len()]);
    for (variant, details) in &variants {
        let baseline = sweep.variant_number(variant.point, sweep.builds[variant.build].baseline);
        let (baseline, its_details) = &variants[baseline as usize];
        let Some((own, baseline)) = variant.samples().zip(baseline.samples()) else { continue };
        // The noise must leave room for the allowance, but it is never held to less than half.
        let allowance = turns_allowance(own, baseline, details.lengthening(its_details));
        let room = allowance.min(target_pct / 2.0);
        let need = &mut needs[survey.figures[variant.point as usize].benchmark];
        need.passes = passes_needed(own, baseline, target_pct - room).max(need.passes);
        if allowance > room {
            need.lasting_pct = allowance.max(need.lasting_pct);
        }
    }
    needs
}
