//! Runs a stored job of any kind, and records how it ended.

use crate::pace::{Event, Listener, Pace};
use crate::{Cancel, Engine, Error, Result, blocking};
use futures_util::future::BoxFuture;
use lab::chunk::Progress;
use model::job::{Job, Kind, State};
use serde::Serialize;
use store::{Claim, NewJob};

/// A job in the hands of this process.
pub(crate) struct Run<'a> {
    pub engine: &'a Engine,
    pub job: &'a Job,
    pub claim: &'a Claim,
    pub cancel: &'a Cancel,
    pub listener: Listener,
}

/// What is needed to store a job.
pub trait Input: Serialize + Sync {
    fn kind(&self) -> Kind;
    fn name(&self) -> String;
    fn expected_seconds(&self) -> f64;
    fn variants(&self) -> u64 {
        0
    }
}

pub(crate) fn new_job<'a, I: Input>(input: &'a I, parent: Option<&'a str>) -> NewJob<'a, I> {
    let name = input.name();
    let variants = input.variants();
    let seconds = input.expected_seconds();
    NewJob {
        kind: input.kind(),
        name,
        parent,
        variants,
        seconds,
        analysis_version: analysis::VERSION,
        input,
    }
}

impl Engine {
    /// Stores a job, which the caller then passes to [`Engine::run`].
    pub async fn start(&self, input: &impl Input) -> Result<(Job, Claim)> {
        Ok(self.store.start(&new_job(input, None)).await?)
    }

    /// Takes up a job that stopped, which the caller then passes to [`Engine::run`].
    pub async fn reopen(&self, job: &Job) -> Result<Claim> {
        let claim = self.claim(job)?;
        self.check_can_resume(job).await?;
        self.store.reopen(&claim, false).await?;
        Ok(claim)
    }

    /// Does what is left of a job. What was finished is kept however it ends.
    pub async fn run(
        &self,
        job: &Job,
        claim: Claim,
        stop: &Cancel,
        listener: Listener,
    ) -> Result<State> {
        let outcome = self.attempt(job, &claim, stop, listener).await;
        match (self.record(&claim, &outcome).await, outcome) {
            (recorded, Ok(()) | Err(Error::Lab(lab::Error::Cancelled))) => recorded,
            (_, Err(error)) => Err(error),
        }
    }

    /// Works on a job until it is done or fails, `stop` is cancelled, or any process cancels it.
    pub(crate) fn attempt<'a>(
        &'a self,
        job: &'a Job,
        claim: &'a Claim,
        stop: &'a Cancel,
        listener: Listener,
    ) -> BoxFuture<'a, Result<()>> {
        // Boxed, because a study runs its sweeps through here too.
        Box::pin(async move {
            let cancel = stop.child();
            let run = Run { engine: self, job, claim, cancel: &cancel, listener };
            let watch = async {
                while !self.store.is_cancel_requested(job.key).await.unwrap_or(false) {
                    tokio::time::sleep(crate::POLL).await;
                }
                cancel.cancel();
                std::future::pending().await
            };
            tokio::select! { outcome = run.work() => outcome, never = watch => never }
        })
    }

    pub(crate) async fn record(&self, claim: &Claim, outcome: &Result<()>) -> Result<State> {
        let (state, reason) = match outcome {
            Ok(()) => (State::Done, None),
            Err(Error::Lab(lab::Error::Cancelled)) => (State::Interrupted, None),
            Err(error) => (State::Failed, Some(error.to_string())),
        };
        Ok(self.store.set_state(claim, state, reason.as_deref()).await?)
    }
}

impl Run<'_> {
    async fn work(&self) -> Result<()> {
        match self.job.kind {
            Kind::Sweep => self.sweep().await,
            Kind::Explain => self.explain().await,
            Kind::Study => self.study().await,
            Kind::Split => self.split().await,
            Kind::Audit | Kind::Detect | Kind::Entropy | Kind::Odds => self.inquire().await,
        }
    }

    /// Does work in the lab, and passes on its progress. `share` turns the share of that work
    /// into the share of the job.
    pub async fn in_lab<T: Send + 'static>(
        &self,
        pace: &mut Pace,
        share: impl Fn(f64) -> f64,
        work: impl FnOnce(&Cancel, &dyn Fn(Progress)) -> lab::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, mut reports) = tokio::sync::mpsc::unbounded_channel();
        let cancel = self.cancel.clone();
        let reporting = async {
            while let Some(progress) = reports.recv().await {
                match progress {
                    Progress::Waiting => {
                        pace.wait();
                        (self.listener)(Event::Waiting);
                    }
                    Progress::Working(part) => self.report(share(part), pace).await,
                }
            }
        };
        Ok(tokio::join!(
            blocking(move || work(&cancel, &|progress| _ = sender.send(progress))),
            reporting
        )
        .0?)
    }

    pub async fn report(&self, share: f64, pace: &mut Pace) {
        let seconds_left = pace.seconds_left(share);
        (self.listener)(Event::Progress { share, seconds_left });
        // Only a hint for other readers, and no reason to abandon the work.
        let _ = self.engine.store.set_progress(self.claim, share, seconds_left).await;
    }

    pub async fn finish(&self, result: &(impl Serialize + Sync), headline: &str) -> Result<()> {
        Ok(self
            .engine
            .store
            .set_result(self.claim, result, Some(headline), analysis::VERSION)
            .await?)
    }
}
