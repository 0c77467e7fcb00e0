//! A program's variants, from the passes so far.

use crate::comparison::{Comparison, comparisons, costs_with_control};
use crate::eligibility::SequentialReason;
use crate::runs::{Column, Gathered, Track, WAYS, Way, columns};
use analysis::stats::mean;
use model::ids::BuildId;
use model::sweep::Sweep;
use model::sweep::row::Timing;
use model::sweep::runs::{ProgramDetails, Series, Survey};
use model::sweep::timing::HowTimed;
use model::sweep::variant::{Frame, Outcome, Samples, Status, Variant};
use std::collections::BTreeMap;

const TOO_COARSE: &str =
    "the benchmark prints too few digits to show a cost; print more, or use a larger input";

/// Every variant, in the order of their numbers.
pub fn variants(
    sweep: &Sweep,
    survey: &Survey,
    passes: &[Vec<Series>],
) -> Vec<(Variant, ProgramDetails)> {
    let gathered = &Gathered::new(sweep, survey, passes);
    let mut all = Vec::new();
    for (point, column) in (0..).zip(columns(survey)) {
        let comparisons = &comparisons(sweep, survey, gathered, column);
        for build in sweep.builds.indices() {
            let row = Row { sweep, survey, gathered, comparisons, build, column };
            all.push((row.variant(point), row.details()));
        }
    }
    all.sort_by_key(|(variant, _)| variant.build);
    all
}

/// One figure under one build.
#[derive(Clone, Copy)]
struct Row<'a> {
    sweep: &'a Sweep,
    survey: &'a Survey,
    gathered: &'a Gathered<'a>,
    comparisons: &'a BTreeMap<BuildId, Comparison<'a>>,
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
                (Outcome::SameCode((!track.passes.is_empty()).then(|| self.samples(track))), None)
            }
            (Ok(track), baseline) => {
                let detail = match baseline {
                    Err(_) => Some("its baseline was not measured"),
                    Ok(_) => self.is_too_coarse().then_some(TOO_COARSE),
                };
                (Outcome::Timed(self.samples(track)), detail.map(str::to_owned))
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

    fn samples(self, track: Track<'_>) -> Samples {
        let (costs, passes) = (self.costs(), track.passes.len());
        // Only for a precision does the pilot's spread decide the number of passes.
        let pilot = self.survey.choices[self.column.figure.benchmark].pilot_passes;
        // What rests on one pass has no interval.
        let has_spread = self.comparisons.get(&self.build).is_none_or(|row| row.freedom() > 0.0)
            && !self.is_too_coarse();
        Samples {
            layouts_per_pass: (costs.len() / passes.max(1)).max(1),
            pilot_passes: passes.min(if has_spread { pilot.unwrap_or(passes) } else { 1 }),
            ns: costs.into_iter().map(|cost| cost as f32).collect(),
        }
    }

    /// Whether rounding could hide a cost, or feign one. Noise that is as large as the last digit evens that out.
    fn is_too_coarse(self) -> bool {
        let step_pct = self.column.figure.step_pct.unwrap_or(0.0);
        let row = self.comparisons.get(&self.build);
        step_pct > 2.0 * self.sweep.spec.margin_pct
            && row.is_some_and(|row| row.track.hardly_varies() || row.baseline.hardly_varies())
    }

    /// A cost for each round. Where some were shared, both ways are scaled to a usual run alone.
    fn costs(self) -> Vec<f64> {
        if let Some(comparison) = self.comparisons.get(&self.build) {
            return comparison.costs(&self.baseline().costs());
        }
        let Self { sweep, gathered, build, column, .. } = self;
        let Some(track) = self.track() else { return Vec::new() };
        // Only a round alone shows whether its clock ran on in the turns of others.
        if track.is_own_figure
            && track.alone().next().is_none()
            && self.survey.turns(column.figure.benchmark).is_some()
        {
            return Vec::new();
        }
        let has_shared = track.rounds().any(|(way, _)| way != Way::Alone);
        let usual = if has_shared { track.usual_cost() } else { None };
        let mut ways = WAYS.map(|way| {
            let costs = costs_with_control(sweep, gathered, build, column, way);
            let scale = usual.map_or(1.0, |usual| usual / mean(costs.iter().copied()));
            costs.into_iter().map(move |cost| cost * scale)
        });
        let costs = track.rounds().map(|(way, _)| ways.get_mut(way as usize)?.next());
        costs.filter_map(|cost| cost.or(usual)).collect()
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
        let comparison = self.comparisons.get(&self.build);
        // A baseline has no weights, and goes by the way of most of its rounds.
        let shared = self
            .track()
            .map(|track| mean(track.rounds().map(|(way, _)| f64::from(way == Way::Shared))));
        let has_running_clock = self.comparisons.values().any(|row| {
            row.has_running_clock
                && [row.track, row.baseline].iter().any(|track| track.passes[0].build == self.build)
        });
        let shared = if has_running_clock { Some(0.0) } else { shared };
        let weight =
            comparison.map(|row| row.weights()[0]).or(shared).filter(|weight| weight.is_finite());
        let turns = if weight.is_some_and(|weight| weight < 0.5) { None } else { choice.turns };
        let reason = if turns == choice.turns {
            choice.reason.clone()
        } else if self.sweep.builds[self.build].has_launcher() {
            SequentialReason::Launcher.to_string()
        } else if has_running_clock && self.track().is_some_and(Self::is_shortened) {
            SequentialReason::SetTime.to_string()
        } else if has_running_clock {
            SequentialReason::WallClock.to_string()
        } else {
            SequentialReason::Narrower.to_string()
        };
        HowTimed {
            timing: turns.map_or(Timing::Sequential, |_| Timing::Lockstep),
            reason,
            turn_ns: turns.map(|turns| turns.ns),
            lengthening_pct: self.track().and_then(Track::lengthening_pct),
            undisturbed_pct: turns.and(comparison).and_then(|row| row.ratios[1].pct()),
            weight_alone: weight.map_or(0.0, |weight| 1.0 - weight),
            cpus: choice.habits.cpus,
            jobs: Some(if weight.is_some_and(|weight| weight < 0.5) { 1 } else { choice.jobs }),
        }
    }

    fn is_shortened(track: Track<'_>) -> bool {
        track.lengthening_pct().is_some_and(|pct| pct.value < 0.0)
    }
}
