//! Sweeps that are measured as parts of another job.

use crate::pace::{Event, Pace};
use crate::run::{Run, new_job};
use crate::{Result, Results, blocking, prepare};
use model::build::Compiler;
use model::finding::{Warning, WarningKind};
use model::job::{Job, State, Sweep};
use model::spec::Spec;
use std::path::Path;
use std::sync::Arc;

pub(crate) struct Children<'a> {
    run: &'a Run<'a>,
    pub pace: Pace,
    /// The share of the parent that is done.
    pub done: f64,
    /// Later sweeps of a program stay with the source that the first one copied.
    snapshot: Option<String>,
    warnings: Vec<Warning>,
}

/// A name for a compiler that holds wherever the job is resumed.
pub(crate) fn lasting_name(compiler: &Compiler) -> String {
    if compiler.name.contains('/') {
        shell_words::join(&compiler.command)
    } else {
        compiler.name.clone()
    }
}

impl<'a> Children<'a> {
    pub fn new(run: &'a Run<'a>, expected_seconds: f64) -> Self {
        Self {
            run,
            pace: Pace::new(expected_seconds, 0.0),
            done: 0.0,
            snapshot: None,
            warnings: Vec::new(),
        }
    }

    pub async fn prepare(&self, spec: Spec) -> Result<Sweep> {
        let cancel = self.run.cancel.clone();
        let sweep = blocking(move || prepare::prepare(spec, Path::new("/"), &cancel)).await?;
        Ok(Sweep { snapshot: self.snapshot.clone(), ..sweep })
    }

    /// A child is known by its name. `share` is its part of the parent's work.
    pub async fn measure(&mut self, spec: Spec, share: f64) -> Result<Results> {
        let child = self.child(spec, share).await?;
        let results = self.run.engine.results(&child.id).await?;
        self.snapshot.clone_from(&results.sweep.snapshot);
        self.warnings.extend(results.summary.conclusions.warnings.clone());
        Ok(results)
    }

    /// The first warning of each kind that bears on the parent.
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
        self.warnings
    }

    /// Measures a sweep as a child, or finishes the one that an earlier run began.
    async fn child(&mut self, spec: Spec, share: f64) -> Result<Job> {
        let engine = self.run.engine;
        let parent = &self.run.job.id;
        let before = self.done;
        self.done += share;
        let earlier = engine.jobs().await?.into_iter().find(|job| {
            job.parent.as_ref() == Some(parent) && Some(&job.name) == spec.name.as_ref()
        });
        let (job, claim) = match earlier {
            Some(job) if job.state == State::Done => return Ok(job),
            Some(job) => (job.clone(), engine.reopen(&job).await?),
            None => {
                let sweep = self.prepare(spec).await?;
                engine.store.start(&new_job(&sweep, Some(parent))).await?
            }
        };
        let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
        let measuring =
            engine.run(&job, claim, self.run.cancel, Arc::new(move |event| _ = sender.send(event)));
        let reporting = async {
            while let Some(event) = events.recv().await {
                match event {
                    Event::Waiting | Event::Notice(_) => (self.run.listener)(event),
                    Event::Progress { share: part, .. } => {
                        self.run.report(before + part * share, &mut self.pace).await
                    }
                }
            }
        };
        match tokio::join!(measuring, reporting).0? {
            State::Done => return Ok(job),
            // Cancelling one of its sweeps cancels the parent, which cannot go on without it.
            State::Cancelled => engine.store.request_cancel(self.run.job.key).await?,
            _ => {}
        }
        Err(lab::Error::Cancelled.into())
    }
}
