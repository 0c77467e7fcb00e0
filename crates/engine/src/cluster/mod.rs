//! Runs a sweep's chunks on a Slurm cluster. Only the submitter opens the database.

mod dispatch;
mod folder;
mod intake;
pub mod task;

use crate::pace::Pace;
use crate::run::{Input, Run};
use crate::{Engine, Error, POLL, Result, blocking};
use dispatch::Dispatcher;
use folder::Folder;
use intake::Intake;
use model::input::InputError;
use model::job::{Job, Kind, State, Sweep};
use model::slurm::Slurm;

/// Decides where a prepared sweep runs.
pub fn place(mut sweep: Sweep, slurm: Option<&Slurm>) -> Result<Sweep> {
    if let Some(ending) = sweep.spec.node_type.as_ref().map(|node_type| format!(" on {node_type}"))
        && !sweep.name().ends_with(&ending)
    {
        sweep.spec.name = Some(format!("{}{ending}", sweep.name()));
    }
    match (slurm, sweep.spec.node_type.as_deref()) {
        (None, Some(_)) => Err(InputError::field(
            "node_type",
            "a node type needs a cluster; add --backend slurm to `run` or `serve`",
        )
        .into()),
        (slurm, node_type) => Ok(Sweep { slurm: slurm.map(|slurm| slurm.on(node_type)), ..sweep }),
    }
}

fn job_name(job: &Job) -> String {
    format!("coalmine-{}", job.id)
}

impl Engine {
    async fn slurm_of(&self, job: &Job) -> Result<Option<Slurm>> {
        Ok(match job.kind {
            Kind::Sweep => self.store.input::<Sweep>(job.key).await?.slurm,
            _ => None,
        })
    }

    pub async fn is_on_cluster(&self, job: &Job) -> Result<bool> {
        Ok(self.slurm_of(job).await?.is_some())
    }

    /// Takes a sweep's tasks off the cluster. The results that they have written stay.
    pub async fn withdraw(&self, job: &Job) -> Result<()> {
        if !self.is_on_cluster(job).await? {
            return Ok(());
        }
        let name = job_name(job);
        let refusal = |why| {
            Error::Refused(format!(
                "its tasks may still run, as Slurm did not take the cancel: {why}; try `scancel --name {}`",
                job_name(job)
            ))
        };
        blocking(move || lab::slurm::cancel(&name, &[])).await?.map_err(refusal)
    }

    /// Leaves nothing of a sweep on the cluster. Where that is out of reach, deleting still works.
    pub(crate) async fn leave_cluster(&self, job: &Job) -> Result<()> {
        if let Some(settings) = self.slurm_of(job).await? {
            if job.state != State::Done {
                let _ = self.withdraw(job).await;
            }
            Folder::of(&settings, &job.id).remove();
        }
        Ok(())
    }
}

impl Run<'_> {
    pub(crate) async fn on_cluster(&self, sweep: Sweep, settings: Slurm) -> Result<()> {
        let outcome = self.submit_and_take_in(sweep, &settings).await;
        let is_cancelled =
            self.engine.store.is_cancel_requested(self.job.key).await.unwrap_or(false);
        match &outcome {
            Ok(()) => self.engine.leave_cluster(self.job).await?,
            Err(Error::Refused(_)) => drop(self.engine.withdraw(self.job).await),
            Err(_) if is_cancelled => drop(self.engine.withdraw(self.job).await),
            // The tasks go on, and the next submitter finds them.
            Err(_) => {}
        }
        outcome
    }

    async fn submit_and_take_in(&self, sweep: Sweep, settings: &Slurm) -> Result<()> {
        let folder = Folder::of(settings, &self.job.id);
        let mut intake = Intake::open(self, sweep, &folder).await?;
        let mut pace = Pace::new(intake.sweep.expected_seconds(), intake.share());
        let mut dispatcher = Dispatcher::new(self, settings, &folder);
        loop {
            // A task that had left the queue before the folder was read, and left no result, is dead.
            let queue = dispatcher.look().await?;
            while let Some(news) = intake.take_next().await? {
                dispatcher.hear(news, &intake)?;
                self.report(intake.share(), &mut pace).await;
                self.cancel.check()?;
            }
            if intake.wanted().is_empty() {
                return self.engine.conclude(self.claim, &intake.sweep).await.map(drop);
            }
            if let Some(queue) = queue {
                dispatcher.refill(&queue, &mut intake).await?;
            }
            tokio::time::sleep(POLL).await;
            self.cancel.check()?;
        }
    }
}
