//! Chooses the command that is most worth running after a program's sweep.

use super::program::{Outcome, Standing};
use model::subject::program::Metric;
use model::sweep::Sweep;
use model::sweep::answer::Answer;
use model::units::trimmed;

pub fn command(sweep: &Sweep, id: &str, outcomes: &[&Outcome]) -> Option<Answer> {
    let has_budget = sweep.spec.budget_pct.is_some();
    let cost = |outcome: &Outcome| outcome.summary.mean_pct.map_or(0.0, |pct| pct.value);
    let dearest = |test: &dyn Fn(&Outcome) -> bool| {
        outcomes.iter().copied().filter(|one| test(one)).max_by(|a, b| cost(a).total_cmp(&cost(b)))
    };
    let is_dear = |one: &Outcome| {
        if has_budget { one.fits == Some(false) } else { one.standing == Standing::Slower }
    };
    let is_open = |one: &Outcome| {
        if has_budget {
            one.fits.is_none() && one.standing != Standing::Failed
        } else {
            one.standing == Standing::Unclear
        }
    };
    let was_measured = outcomes.iter().any(|one| one.standing != Standing::Failed);
    let buys = || {
        let is_about_profiles = was_measured && !sweep.spec.is_versus();
        is_about_profiles.then(|| {
            Answer::next("see which bugs that stops", format!("coalmine detect --cost {id}"))
        })
    };
    // Nothing in an archive is ever run.
    sweep.check_may_run().ok()?;
    dearest(&is_dear)
        .and_then(|outcome| look_into(sweep, id, outcome))
        .or_else(|| measure_longer(sweep, id, dearest(&is_open)?))
        .or_else(buys)
}

/// Takes a bundle apart, and finds the functions that pay for a single protection.
fn look_into(sweep: &Sweep, id: &str, outcome: &Outcome) -> Option<Answer> {
    let spec = &sweep.spec;
    spec.program.are_built().then_some(())?;
    let curve = &outcome.summary.curve;
    let budget = spec.budget_pct.map(|budget| format!(" --budget {budget}%")).unwrap_or_default();
    let profile = format!("{id} --profile {}", shell_words::quote(&curve.profile));
    if spec.can_split(&curve.profile) {
        let aim = if budget.is_empty() {
            "see which of its members cost"
        } else {
            "choose the members that fit"
        };
        return Some(Answer::next(aim, format!("coalmine split {profile}{budget}")));
    }
    let is_own = |build: &&model::sweep::build::Build| {
        (sweep.compiler_name(build), build.opt, &build.profile)
            == (curve.compiler.as_str(), curve.opt, &curve.profile)
    };
    let mut build = profile;
    if sweep.compilers.len() > 1 {
        build += &format!(" --compiler {}", shell_words::quote(&curve.compiler));
    }
    if spec.opt.len() > 1 {
        build += &format!(" --opt {}", sweep.builds.iter().find(is_own)?.spec_opt);
    }
    // Samples explain only time.
    let is_time = |metric| matches!(metric, Metric::Time | Metric::Cpu);
    spec.program.benchmarks().all(|benchmark| is_time(benchmark.metric)).then_some(())?;
    if !budget.is_empty() && !spec.program.is_suite() && spec.can_trim(&curve.profile) {
        return Some(Answer::next(
            "find the functions to exempt",
            format!("coalmine trim {build}{budget}"),
        ));
    }
    if outcome.summary.points > 1 {
        let (point, _) = outcome.dearest.as_ref()?;
        for (name, value) in point {
            build += &format!(" --at {name}={}", shell_words::quote(&value.to_string()));
        }
    }
    Some(Answer::next("see which functions pay", format!("coalmine explain {build}")))
}

/// Asks for an interval a third as wide, which takes about nine times as long.
fn measure_longer(sweep: &Sweep, id: &str, outcome: &Outcome) -> Option<Answer> {
    /// Narrower than this is rarely worth the wait, or within a host's reach.
    const FINEST_PCT: f64 = 0.1;
    let reached = outcome.summary.mean_pct?.half_width();
    let wanted = (reached / 3.0).clamp(FINEST_PCT, 100.0);
    let place = 10f64.powf(wanted.log10().floor());
    let seconds = sweep
        .spec
        .given_seconds()
        .map(|given| format!(" --seconds {}", (9.0 * given).min(86_400.0)));
    let command = format!(
        "coalmine run {id} --precision {}%{}",
        trimmed((wanted / place).round() * place),
        seconds.unwrap_or_default()
    );
    (reached > FINEST_PCT).then(|| Answer::next("narrow that down", command))
}
