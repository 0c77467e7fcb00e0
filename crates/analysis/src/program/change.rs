//! Whether a change made a program slower, or its hardening dearer.

use model::sweep::finding::CurveSummary;
use model::sweep::revision::{self, Change, Revision};
use model::sweep::row::Interval;

pub fn changes(revision: &Revision, curves: &[CurveSummary]) -> Vec<Change> {
    let change = |summary: &CurveSummary| {
        let curve = &summary.curve;
        let profile = revision::changed(&curve.profile)?;
        let overhead = |profile: &str| {
            let is_meant = |other: &&CurveSummary| {
                (&other.curve.compiler, other.curve.opt, &*other.curve.profile)
                    == (&curve.compiler, curve.opt, profile)
            };
            let found = curves.iter().find(is_meant).filter(|found| found.is_whole())?;
            Some(found.mean_pct.unwrap_or(Interval::around(0.0, 0.0)))
        };
        let both = overhead(&revision::earlier(profile, &revision.name)).zip(overhead(profile));
        // The two overheads share no runs, so their errors add in quadrature.
        let dearer_points = both
            .map(|(then, now)| {
                Interval::around(now.value - then.value, now.half_width().hypot(then.half_width()))
            })
            .filter(|points| points.half_width() > 0.0 && !summary.is_same_code());
        let slower_pct = summary.mean_pct.filter(|_| summary.is_whole());
        let speed = match slower_pct {
            Some(pct) => {
                format!("the program is {}: {}", word(pct, ["faster", "slower"]), pct.describe("%"))
            }
            None if summary.is_same_code() => {
                "the measured code and the files that it reads are the same".to_owned()
            }
            None => "not every benchmark was measured at both".to_owned(),
        };
        let hardening = both.zip(dearer_points).map(|((then, now), points)| {
            format!(
                " Its hardening is {}: {}, from {}% to {}%.",
                word(points, ["cheaper", "dearer"]),
                points.describe(" points"),
                model::units::signed(then.value),
                model::units::signed(now.value)
            )
        });
        let place = format!(
            "Since {}, with {} under {profile}",
            revision.name,
            curve.opt.with(&curve.compiler)
        );
        Some(Change {
            compiler: curve.compiler.clone(),
            opt: curve.opt,
            profile: profile.to_owned(),
            slower_pct,
            dearer_points,
            text: format!("{place}, {speed}.{}", hardening.unwrap_or_default()),
        })
    };
    curves.iter().filter_map(change).collect()
}

fn word(difference: Interval, [less, more]: [&str; 2]) -> String {
    match difference {
        _ if difference.holds(0.0) => format!("not clearly {more} or {less}"),
        _ if difference.value > 0.0 => more.to_owned(),
        _ => less.to_owned(),
    }
}
