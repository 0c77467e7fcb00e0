//! A program's variants, from the passes so far.

use crate::eligibility::SequentialReason;
use crate::runs::{Column, Gathered, LogRatio, Track, columns};
use analysis::stats::{mean, median};
use model::ids::BuildId;
use model::sweep::Sweep;
use model::sweep::row::Timing;
use model::sweep::runs::{ProgramDetails, Run, Series, Survey};
use model::sweep::schedule::Schedule;
use model::sweep::timing::{HowTimed, Shares};
use model::sweep::variant::{Frame, Outcome, Samples, Status, Variant};

/// Every variant, in the order of their numbers.
pub fn variants(
    sweep: &Sweep,
    survey: &Survey,
    passes: &[Vec<Series>],
) -> Vec<(Variant, ProgramDetails)> {
    let gathered = Gathered::new(sweep, survey, passes);
    let mut all = Vec::new();
    for build in sweep.builds.indices() {
        for (point, column) in (0..).zip(columns(survey)) {
            let row = Row { sweep, survey, gathered: &gathered, build, column };
            all.push((row.variant(point), row.details()));
        }
    }
    all
}

/// One figure under one build.
#[derive(Clone, Copy)]
struct Row<'a> {
    sweep: &'a Sweep,
    survey: &'a Survey,
    gathered: &'a Gathered<'a>,
    build: BuildId,
    column: Column<'a>,
}

impl<'a> Row<'a> {
    fn track(self) -> Option<Track<'a>> {
        self.gathered.track(self.build, self.column).ok()
    }

    fn baseline(self) -> Self {
        Self { build: self.sweep.builds[self.build].baseline, ..self }
    }

    fn variant(self, point: u32) -> Variant {
        let Self { build, column, gathered, .. } = self;
        let cell = &self.survey.cells[build][column.figure.benchmark];
        let baseline = gathered.track(self.baseline().build, column);
        let (outcome, detail) = match (gathered.track(build, column), baseline) {
            (Err(failure), Ok(_)) if failure.status == Status::Skipped => {
                let detail = format!("unlike under its baseline, {}", failure.detail);
                (Outcome::Failed(Status::WrongOutput), Some(detail))
            }
            (Err(failure), _) => (Outcome::Failed(failure.status), Some(failure.detail.clone())),
            (Ok(_), Err(failure)) if cell.is_same_code => {
                (Outcome::Failed(failure.status), Some(failure.detail.clone()))
            }
            (Ok(track), _) if cell.is_same_code => {
                (Outcome::SameCode((!track.passes.is_empty()).then(|| self.samples())), None)
            }
            (Ok(_), baseline) => {
                let detail = baseline.is_err().then(|| "its baseline was not measured".to_owned());
                (Outcome::Timed(self.samples()), detail)
            }
        };
        let frame = cell.coverage.map(|coverage| Frame {
            bytes: None,
            canary: coverage.with_canary > 0,
            probes: None,
            code_bytes: coverage.code_bytes,
        });
        Variant { point, build, outcome, frame, detail }
    }

    fn samples(self) -> Samples {
        // One factor serves all rivals that are compared with each other, so ratios stay as they are.
        let root = Self { build: self.sweep.root(self.build), ..self };
        let scale = [root, self.baseline(), self].into_iter().find_map(Self::scale).unwrap_or(1.0);
        let passes = self.costs();
        // Only for a precision does the pilot's spread decide the number of passes.
        let pilot = self.sweep.spec.precision_pct.map(|_| Schedule::pilot_passes(&self.sweep.spec));
        Samples {
            layouts_per_pass: passes.first().map_or(1, Vec::len),
            pilot_passes: pilot.map_or(passes.len(), |pilot| passes.len().min(pilot as usize)),
            ns: passes.iter().flatten().map(|cost| (cost * scale) as f32).collect(),
        }
    }

    /// The factor that takes its costs by the CPU clock to those of a usual run alone.
    fn scale(self) -> Option<f64> {
        self.survey.turns(self.column.figure.benchmark)?;
        Some(self.track()?.usual_cost()? / mean(self.costs().into_iter().flatten()))
    }

    /// The cost of each layout, pass by pass.
    fn costs(self) -> Vec<Vec<f64>> {
        let Some(track) = self.track() else { return Vec::new() };
        let baseline = self.baseline().track().filter(|track| !track.passes.is_empty());
        let baseline = if self.sweep.is_baseline(self.build) { None } else { baseline };
        if !self.survey.is_apart(self.build, self.column.figure.benchmark) {
            return layout_costs(track, baseline);
        }
        let Some(baseline) = baseline else {
            return costs_alone(track).map(|cost| vec![cost]).collect();
        };
        // The baseline's samples may be from lockstep, so the ratio of the runs alone is applied to them.
        let ratios =
            costs_alone(track).zip(costs_alone(baseline)).map(|(cost, other)| cost / other);
        let passes = self.baseline().costs().into_iter().zip(ratios);
        passes.map(|(costs, ratio)| costs.iter().map(|cost| cost * ratio).collect()).collect()
    }

    fn details(self) -> ProgramDetails {
        let figure = self.column.figure;
        let baseline = self.baseline().track().and_then(Track::usual_usage);
        ProgramDetails {
            quantity: figure.quantity.clone(),
            usage: self.track().and_then(Track::usual_usage),
            baseline_wall_ns: baseline.map(|usage| usage.wall_ns),
            coverage: self.survey.cells[self.build][figure.benchmark].coverage,
            how_timed: Some(self.how_timed()),
        }
    }

    fn how_timed(self) -> HowTimed {
        let choice = &self.survey.choices[self.column.figure.benchmark];
        let turns = choice.turns_of(self.build);
        let mut how = HowTimed {
            timing: turns.map_or(Timing::Sequential, |_| Timing::Lockstep),
            reason: choice.reason.clone(),
            turn_ns: turns.map(|turns| turns.ns),
            lengthening_pct: None,
            undisturbed_pct: None,
        };
        if turns != choice.turns {
            let has_launcher = self.sweep.builds[self.build].has_launcher();
            let reason =
                if has_launcher { SequentialReason::Launcher } else { SequentialReason::Narrower };
            how.reason = reason.to_string();
        }
        if let Some((turns, track)) = turns.zip(self.track()) {
            how.turn_ns = track.passes.last().map_or(how.turn_ns, |pass| pass.turn_ns);
            // Under equal shares a figure may be by the wall clock, which the others' turns stretch.
            if turns.shares == Shares::Proportional {
                how.lengthening_pct = track.lengthening().map(LogRatio::pct);
            }
            if let Some(baseline) = self.baseline().track()
                && self.baseline().build != self.build
            {
                how.undisturbed_pct = track.ratio_alone(baseline).map(LogRatio::pct);
            }
        }
        how
    }
}

/// The mean cost of the runs alone, pass by pass.
fn costs_alone(track: Track<'_>) -> impl Iterator<Item = f64> {
    track.passes.iter().map(move |pass| track.mean_cost(&pass.undisturbed))
}

fn layout_costs(track: Track<'_>, baseline: Option<Track<'_>>) -> Vec<Vec<f64>> {
    let mut others =
        baseline.iter().flat_map(|track| track.passes).flat_map(|pass| pass.runs.iter().flatten());
    let layouts = track.passes.iter().map(|pass| pass.runs.iter().flatten());
    layouts
        .map(|all| all.filter_map(|runs| layout_cost(track, runs, others.next())).collect())
        .collect()
}

/// The host's speed changes between the repeats of a layout. So beside a baseline, the cost is the
/// baseline's median times the median of the rounds' ratios.
fn layout_cost(track: Track<'_>, runs: &[Run], baseline: Option<&Vec<Run>>) -> Option<f64> {
    let Some(others) = baseline else { return median(runs.iter().map(|run| track.cost(run))) };
    let ratios = runs.iter().zip(others).map(|(run, other)| track.cost(run) / track.cost(other));
    Some(median(others.iter().map(|run| track.cost(run)))? * median(ratios)?)
}
