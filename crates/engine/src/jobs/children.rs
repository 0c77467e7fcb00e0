//! Sweeps that are measured as parts of another job. All of this blocks.

use crate::run::{Run, WorkResult};
use crate::sweep::read::Results;
use crate::sweep::{measure, plan, unchanged};
use crate::threads::wait;
use crate::{Event, Result};
use indexmap::IndexSet;
use model::jobs::split::Cost;
use model::jobs::{Job, State};
use model::sweep::Sweep;

use model::sweep::finding::{Warning, WarningKind};
use model::sweep::source::Source;
use model::sweep::spec::Spec;
use std::path::Path;
use std::sync::Arc;
use store::{Claim, NewJob};

pub struct Children<'a> {
    run: &'a Run,
    /// The share of the parent that is done.
    pub done: f64,
    /// Later sweeps of a program use the source that the first one copied.
    sources: Vec<Source>,
    warnings: Vec<Warning>,
    /// The point at which a cost was taken, if a curve's mean stands for none of its points.
    middle: Option<String>,
    /// The programs of a suite that were left out of a mean.
    pub left_out: IndexSet<String>,
}

impl Results {
    /// A profile's mean overhead, in a sweep with one curve for it.
    pub(crate) fn cost(&self, profile: &str) -> Cost {
        let found =
            self.summary.conclusions.curves.iter().find(|summary| summary.curve.profile == profile);
        found.map_or(
            Cost { failure: Some("unsupported".to_owned()), ..Cost::default() },
            analysis::split::cost,
        )
    }
}

impl<'a> Children<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            done: 0.0,

            sources: Vec::new(),
            warnings: Vec::new(),
            middle: None,
            left_out: IndexSet::new(),
        }
    }

    /// Makes its sweeps use the same copy of the source as an earlier one.
    pub fn use_sources(&mut self, sources: Vec<Source>) {
        self.sources = sources;
    }

    /// For a parent that has dealt with the failures of its sweeps so far.
    pub fn forget_failures(&mut self) {
        self.warnings.retain(|warning| {
            !matches!(warning.kind, WarningKind::Unsupported | WarningKind::Failed)
        });
    }

    pub fn prepare(&self, spec: Spec) -> Result<Sweep> {
        let mut sweep = plan::prepare(spec, Path::new("/"), &self.run.cancel)?;
        if let Some(programs) = sweep.programs_mut() {
            programs.sources.clone_from(&self.sources);
        }
        Ok(sweep)
    }

    /// Measures a sweep as a child, or finishes the one of that name that an earlier run began.
    /// `share` is its part of the parent's work.
    pub fn measure(&mut self, spec: Spec, share: f64) -> Result<Results> {
        let Run { engine, job: parent, .. } = self.run;
        let earlier = wait(engine.jobs())?.into_iter().find(|job| {
            job.parent.as_ref() == Some(&parent.id) && Some(&job.name) == spec.name.as_ref()
        });
        let child = match earlier {
            Some(job) if job.state == State::Done => job,
            Some(job) => {
                let claim = engine.claim(&job)?;
                unchanged::check_can_resume(engine, &job)?;
                wait(engine.store.reopen(&claim, false))?;
                self.finish(job, claim, share)?
            }
            None => {
                let new = NewJob {
                    parent: Some(parent.id.clone()),
                    ..plan::new_job(&self.prepare(spec)?)
                };
                let (job, claim) = wait(engine.store.start(&new))?;
                self.finish(job, claim, share)?
            }
        };
        self.done += share;
        let results = wait(engine.results(&child.id))?;
        self.sources = results.sweep.sources().to_vec();
        self.warnings.extend(results.summary.conclusions.warnings.clone());
        let curves = &results.summary.conclusions.curves;
        let programs = curves.iter().flat_map(|curve| &curve.programs);
        self.left_out.extend(programs.filter(|one| one.is_left_out).map(|one| one.name.clone()));
        self.middle =
            self.middle.take().or(curves.iter().find_map(|curve| Some(curve.middle()?.at.clone())));
        Ok(results)
    }

    fn finish(&self, child: Job, claim: Claim, share: f64) -> Result<Job> {
        let Run { engine, job: parent, cancel, .. } = self.run;
        let reporter = self.run.reporter.clone();
        let before = self.done;
        let listener = Arc::new(move |event| match event {
            Event::Waiting => reporter.waiting(),
            Event::Notice(text) => reporter.notice(text),
            Event::Progress { share: part, .. } => reporter.progress(before + part * share),
        });

        match wait(engine.run_once(measure_stored_sweep, &child, claim, cancel, listener))? {
            State::Done => return Ok(child),
            // Cancelling one of its sweeps cancels the parent, which cannot go on without it.
            State::Cancelled => wait(engine.store.request_cancel(parent.key))?,
            _ => {}
        }
        Err(lab::Error::Cancelled.into())
    }

    /// The first warning of each kind that matters to the parent.
    pub fn warnings(mut self) -> Vec<Warning> {
        self.warnings.retain(|warning| {
            matches!(
                warning.kind,
                WarningKind::Unsupported
                    | WarningKind::Failed
                    | WarningKind::BusyHost
                    | WarningKind::FailingControl
            )
        });
        self.warnings.sort_by_key(|warning| warning.kind);
        self.warnings.dedup_by_key(|warning| warning.kind);
        self.warnings.extend(self.middle.map(|at| Warning {
            kind: WarningKind::Note,
            text: format!("A cost that spans orders of magnitude along the curve is given at its middle, {at}. Narrow the range to the sizes that you have."),
        }));
        self.warnings
    }
}

fn measure_stored_sweep(run: &Run) -> WorkResult {
    measure::measure(wait(run.store().input(run.job.key))?, run)
}
