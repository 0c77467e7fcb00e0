//! What a reader must know before quoting a sweep's numbers, each with its remedy.

use crate::curve::CurvePoint;
use crate::stats::median;
use indexmap::{IndexMap, IndexSet};
use model::build::Support;
use model::finding::{CurveSummary, Warning, WarningKind};
use model::job::Sweep;
use model::plan::Role;
use model::units::counted;
use model::variant::Status;

/// Layouts this far apart in speed are the ones for which the harness and stand-alone programs
/// have been seen to part by several points.
const TWO_SPEED_SPREAD: f64 = 1.25;

/// Gathers the evidence curve by curve, so that a sweep need not be in memory at once.
#[derive(Default)]
pub struct Warnings {
    /// Each kind of failure: how many, and the first of them.
    failures: IndexMap<Status, (u64, String)>,
    two_speed: IndexSet<String>,
}

impl Warnings {
    /// `place` names the variant, and `detail` is its reason.
    pub fn add_failure(&mut self, status: Status, place: impl FnOnce() -> String, detail: &str) {
        let first = || (0, format!("{}: {}", place(), detail.lines().next().unwrap_or_default()));
        self.failures.entry(status).or_insert_with(first).0 += 1;
    }

    pub fn add_curve(&mut self, summary: &CurveSummary, points: &[CurvePoint], role: Role) {
        let spread = median(points.iter().filter_map(|point| point.layout_spread));
        if role != Role::Control && spread.is_some_and(|spread| spread > TWO_SPEED_SPREAD) {
            self.two_speed.insert(format!("{} -{}", summary.curve.compiler, summary.curve.opt));
        }
    }

    pub fn finish(self, sweep: &Sweep) -> Vec<Warning> {
        let mut warnings = of_builds(sweep);
        let mut warn = |kind, text| warnings.push(Warning { kind, text });
        for (status, (count, first)) in self.failures {
            warn(
                WarningKind::Failed,
                format!("{} {status}, first {first}", counted(count, "variant")),
            );
        }
        if !self.two_speed.is_empty() {
            let panels = Vec::from_iter(self.two_speed).join(", ");
            warn(
                WarningKind::TwoSpeed,
                format!(
                    "With {panels} the same code runs at two speeds, depending on where it lies. Figures are \
                 means over layouts, and a stand-alone program can differ from them by several points."
                ),
            );
        }
        warnings.sort_by_key(|warning| warning.kind);
        warnings
    }
}

/// What is known before anything is measured.
pub fn of_builds(sweep: &Sweep) -> Vec<Warning> {
    let mut texts = IndexSet::new();
    for build in sweep.builds.iter().filter(|build| build.role != Role::Control) {
        let (profile, compiler) = (&build.profile, &sweep.compilers[build.compiler].name);
        match &build.support {
            Support::Unsupported(reason) => {
                let reason = reason.lines().next().unwrap_or_default();
                texts.insert((
                    WarningKind::Unsupported,
                    format!("`{profile}` is unsupported by {compiler}: {reason}"),
                ));
            }
            Support::Supported(recipe) => {
                let left_out = |member| {
                    (
                        WarningKind::LeftOut,
                        format!("`{profile}` with {compiler} goes without {member}"),
                    )
                };
                texts.extend(recipe.left_out.iter().map(left_out));
                texts.extend(recipe.notes.iter().map(|note| (WarningKind::Note, note.clone())));
            }
        }
    }
    texts.into_iter().map(|(kind, text)| Warning { kind, text }).collect()
}
