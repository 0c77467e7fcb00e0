//! Whether a change made a program slower, or its hardening more expensive.

use model::sweep::finding::{Curve, CurveSummary};
use model::sweep::revision::{self, Change, Revision};
use model::sweep::row::Interval;
use model::units::signed;

pub fn changes(revision: &Revision, curves: &[CurveSummary]) -> Vec<Change> {
    curves.iter().filter_map(|summary| change(revision, summary, curves)).collect()
}

/// `None` unless the summary compares the working tree with the revision.
fn change(revision: &Revision, summary: &CurveSummary, curves: &[CurveSummary]) -> Option<Change> {
    let curve = &summary.curve;
    let profile = revision::changed(&curve.profile)?;
    let slower_pct = if summary.is_whole() { summary.mean_pct } else { None };
    let speed = match slower_pct {
        Some(pct) => {
            let direction = direction(pct, "faster", "slower");
            format!("the program is {direction}: {}", pct.describe("%"))
        }
        None if summary.is_same_code() => {
            "the measured code and the files that it reads are the same".to_owned()
        }
        None => "not every benchmark was measured at both".to_owned(),
    };
    let build = curve.opt.with(&curve.compiler);
    let mut text = format!("Since {}, with {build} under {profile}, {speed}.", revision.name);

    let mut cost_change = None;
    if !summary.is_same_code()
        && let Some(then) = overhead(curves, curve, &revision::earlier(profile, &revision.name))
        && let Some(now) = overhead(curves, curve, profile)
    {
        // The two overheads share no runs, so their errors add in quadrature.
        let half_width = now.half_width().hypot(then.half_width());
        let difference = Interval::around(now.value - then.value, half_width);
        if difference.half_width() > 0.0 {
            cost_change = Some(difference);
            text += &format!(
                " Its hardening is {}: {}, from {}% to {}%.",
                direction(difference, "cheaper", "more expensive"),
                difference.describe(" points"),
                signed(then.value),
                signed(now.value)
            );
        }
    }
    Some(Change {
        compiler: curve.compiler.clone(),
        opt: curve.opt,
        profile: profile.to_owned(),
        slower_pct,
        dearer_points: cost_change,
        text,
    })
}

/// The mean overhead of `profile` with the compiler and level of `like`, if no benchmark failed.
fn overhead(curves: &[CurveSummary], like: &Curve, profile: &str) -> Option<Interval> {
    let summary = curves.iter().find(|CurveSummary { curve, .. }| {
        curve.compiler == like.compiler && curve.opt == like.opt && curve.profile == profile
    })?;
    summary.is_whole().then(|| summary.mean_pct.unwrap_or(Interval::around(0.0, 0.0)))
}

fn direction(difference: Interval, less: &str, more: &str) -> String {
    if difference.holds(0.0) {
        format!("not clearly {more} or {less}")
    } else if difference.value > 0.0 {
        more.to_owned()
    } else {
        less.to_owned()
    }
}
