//! Chooses the most useful command to run after a program's sweep.

use super::program::{Outcome, OutcomeKind};
use model::subject::program::Metric;
use model::sweep::Sweep;
use model::sweep::answer::Answer;
use model::units::trimmed;

pub fn command(sweep: &Sweep, id: &str, outcomes: &[&Outcome]) -> Option<Answer> {
    // An imported sweep is never built or run, so no command applies to it.
    sweep.check_may_run().ok()?;
    let has_budget = sweep.spec.budget_pct.is_some();
    if let Some(outcome) = most_expensive(outcomes, |one| is_too_expensive(one, has_budget))
        && let Some(answer) = investigate(sweep, id, outcome)
    {
        return Some(answer);
    }
    if let Some(outcome) = most_expensive(outcomes, |one| is_undecided(one, has_budget))
        && let Some(answer) = measure_longer(sweep, id, outcome)
    {
        return Some(answer);
    }
    let was_measured = outcomes.iter().any(|one| one.kind != OutcomeKind::Failed);
    (was_measured && !sweep.spec.is_versus())
        .then(|| Answer::next("see which bugs that stops", format!("coalmine detect --cost {id}")))
}

fn most_expensive<'a>(
    outcomes: &[&'a Outcome],
    condition: impl Fn(&Outcome) -> bool,
) -> Option<&'a Outcome> {
    let matching = outcomes.iter().copied().filter(|one| condition(one));
    matching.max_by(|a, b| a.mean_or_zero().value.total_cmp(&b.mean_or_zero().value))
}

fn is_too_expensive(outcome: &Outcome, has_budget: bool) -> bool {
    if has_budget { outcome.fits == Some(false) } else { outcome.kind == OutcomeKind::Slower }
}

fn is_undecided(outcome: &Outcome, has_budget: bool) -> bool {
    if has_budget {
        outcome.fits.is_none() && outcome.kind != OutcomeKind::Failed
    } else {
        outcome.kind == OutcomeKind::Unclear
    }
}

/// Suggests `split` for a bundle, and `trim` or `explain` for a single protection.
fn investigate(sweep: &Sweep, id: &str, outcome: &Outcome) -> Option<Answer> {
    let spec = &sweep.spec;
    if !spec.program.are_built() {
        return None;
    }
    let curve = &outcome.summary.curve;
    let budget = spec.budget_pct.map(|budget| format!(" --budget {budget}%")).unwrap_or_default();
    let mut args = format!("{id} --profile {}", shell_words::quote(&curve.profile));
    if spec.can_split(&curve.profile) {
        let aim = if budget.is_empty() {
            "see which of its members cost"
        } else {
            "choose the members that fit"
        };
        return Some(Answer::next(aim, format!("coalmine split {args}{budget}")));
    }
    if sweep.compilers.len() > 1 {
        args += &format!(" --compiler {}", shell_words::quote(&curve.compiler));
    }
    if spec.opt.len() > 1 {
        let build = sweep.builds.iter().find(|build| {
            sweep.compiler_name(build) == curve.compiler
                && build.opt == curve.opt
                && build.profile == curve.profile
        })?;
        args += &format!(" --opt {}", build.spec_opt);
    }
    // Sampling can explain time, but not memory or instructions.
    if !spec.program.benchmarks().all(|one| matches!(one.metric, Metric::Time | Metric::Cpu)) {
        return None;
    }
    if !budget.is_empty() && !spec.program.is_suite() && spec.can_trim(&curve.profile) {
        return Some(Answer::next(
            "find the functions to exempt",
            format!("coalmine trim {args}{budget}"),
        ));
    }
    if outcome.summary.points > 1 {
        let (point, _) = outcome.most_expensive.as_ref()?;
        for (name, value) in point {
            args += &format!(" --at {name}={}", shell_words::quote(&value.to_string()));
        }
    }
    Some(Answer::next("see which functions pay", format!("coalmine explain {args}")))
}

/// Asks for an interval a third as wide, which takes about nine times as long.
fn measure_longer(sweep: &Sweep, id: &str, outcome: &Outcome) -> Option<Answer> {
    /// A narrower interval is rarely worth the wait, and few hosts can reach it.
    const FINEST_PCT: f64 = 0.1;
    let reached = outcome.summary.mean_pct?.half_width();
    let wanted = (reached / 3.0).clamp(FINEST_PCT, 100.0);
    let first_digit = 10f64.powf(wanted.log10().floor());
    let precision = trimmed((wanted / first_digit).round() * first_digit);
    let mut command = format!("coalmine run {id} --precision {precision}%");
    if let Some(seconds) = sweep.spec.given_seconds() {
        command += &format!(" --seconds {}", (9.0 * seconds).min(86_400.0));
    }
    (reached > FINEST_PCT).then(|| Answer::next("narrow that down", command))
}
