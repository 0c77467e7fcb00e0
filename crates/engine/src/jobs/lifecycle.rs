//! Prepares, starts, resumes, runs, reads and deletes a job of any kind.

use crate::engine::Problem;
use crate::jobs::kind::{Needs, Preparation};
use crate::jobs::list::{KindEntry, kind_of};
use crate::jobs::product::Product;
use crate::{Cancel, Engine, Error, Listener, Result, blocking};
use model::input::document::Document;
use model::jobs::{Job, State};
use store::{Claim, NewJob};

impl Preparation {
    /// Checks a request for a job of any kind. This blocks, as it may run compilers.
    pub fn prepare(&self, request: &Document) -> Result<NewJob> {
        let kind = KindEntry::asked_in(request).map_err(Error::Input);
        kind.and_then(|kind| (kind.prepare)(&request.root(), self)).map_err(|error| match error {
            Error::Input(error) => request.locate(error).into(),
            other => other,
        })
    }
}

impl Engine {
    /// Calls one of a kind's functions where it may block.
    async fn ask<T: Send + 'static>(
        &self,
        job: &Job,
        question: fn(&Engine, &Job) -> Result<T>,
    ) -> Result<T> {
        let engine = self.clone();
        let job = job.clone();
        blocking(move || question(&engine, &job)).await
    }

    /// Stores a job, which the caller then passes to [`Engine::run`].
    pub async fn start(&self, job: &NewJob) -> Result<(Job, Claim)> {
        Ok(self.store.start(job).await?)
    }

    /// Takes up a job that stopped, which the caller then passes to [`Engine::run`].
    pub async fn reopen(&self, job: &Job) -> Result<Claim> {
        let claim = self.claim(job)?;
        self.check_can_resume(job).await?;
        self.store.reopen(&claim, false).await?;
        Ok(claim)
    }

    pub(crate) async fn check_can_resume(&self, job: &Job) -> Result<()> {
        self.ask(job, kind_of(job)?.check_can_resume).await
    }

    /// Does what is left of a job. What was finished is kept however it ends.
    pub async fn run(
        &self,
        job: &Job,
        claim: Claim,
        stop: &Cancel,
        listener: Listener,
    ) -> Result<State> {
        self.run_once(kind_of(job)?.work, job, claim, stop, listener).await
    }

    /// What a stored job would have the host do.
    pub async fn needs_of(&self, job: &Job) -> Result<Needs> {
        self.ask(job, kind_of(job)?.needs).await
    }

    /// What a job has made so far. Only a sweep has anything before it is done.
    pub async fn product(&self, job: &Job) -> Result<Option<Product>> {
        self.ask(job, kind_of(job)?.product).await
    }

    /// The same, but a job with nothing to show is an error.
    pub async fn finished_product(&self, job: &Job) -> Result<Product> {
        let problem = Problem::NoResult { state: job.state, error: job.error.clone() };
        self.product(job).await?.ok_or_else(|| problem.of(job))
    }

    pub async fn delete(&self, id: &str) -> Result<Job> {
        let job = self.job(id).await?;
        // A job that is under way still needs its sweeps.
        let _parent = match &job.parent {
            Some(parent) => Some(self.claim(&self.job(parent).await?)?),
            None => None,
        };
        let claim = self.claim(&job)?;
        self.leave_cluster(&job).await?;
        self.store.delete(claim).await?;
        Ok(job)
    }
}
