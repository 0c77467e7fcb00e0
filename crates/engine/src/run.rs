//! Runs a job's work on a thread that may block, while its progress is stored and a cancel is watched for.

use crate::pace::{Event, Listener, Reporter};
use crate::{Cancel, Engine, Error, POLL, Result, blocking};
use model::jobs::{Job, State};
use model::sweep::finding::Conclusions;
use std::sync::Arc;
use store::{Claim, Store};

/// A job that this process is running. Its methods block.
pub struct Run {
    pub(crate) engine: Engine,
    pub(crate) job: Job,
    pub(crate) claim: Arc<Claim>,
    pub(crate) cancel: Cancel,
    pub(crate) reporter: Reporter,
}

/// Why a job that is done has not given all that was asked of it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shortfall {
    #[error("Nothing could be measured.")]
    NothingMeasured,
    /// Some of its input was bad. There is a message about each such part.
    #[error("{}", model::units::listed(.0.clone()))]
    BadInput(Vec<String>),
}

impl Shortfall {
    pub fn of_sweep(conclusions: &Conclusions) -> Option<Self> {
        (!conclusions.has_results()).then_some(Self::NothingMeasured)
    }
}

/// How work on a job ended. Even a job that is done may have given less than was asked.
pub type WorkResult = Result<Option<Shortfall>>;

/// All that is left to do of a job.
pub(crate) type Work = fn(&Run) -> WorkResult;

impl Run {
    pub(crate) fn store(&self) -> &Store {
        &self.engine.store
    }
}

/// Stops the work if whoever waits for it goes away, as its thread would otherwise run on.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Engine {
    /// Does the work once, and records how the job ended. What was finished is kept either way.
    pub(crate) async fn run_once(
        &self,
        work: Work,
        job: &Job,
        claim: Claim,
        stop: &Cancel,
        listener: Listener,
    ) -> Result<State> {
        let claim = Arc::new(claim);
        let outcome = self.attempt(work, job, &claim, stop, listener).await;
        match (self.record(&claim, &outcome).await, outcome) {
            (recorded, Ok(_) | Err(Error::Lab(lab::Error::Cancelled))) => recorded,
            (_, Err(error)) => Err(error),
        }
    }

    /// Works until the job is done or fails, `stop` is cancelled, or any process cancels the job.
    pub(crate) async fn attempt(
        &self,
        work: Work,
        job: &Job,
        claim: &Arc<Claim>,
        stop: &Cancel,
        listener: Listener,
    ) -> WorkResult {
        let cancel = CancelOnDrop(stop.child());
        let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
        let run = Run {
            engine: self.clone(),
            job: job.clone(),
            claim: claim.clone(),
            cancel: cancel.0.clone(),
            reporter: Reporter::new(sender),
        };
        let relaying = async {
            while let Some(event) = events.recv().await {
                if let Event::Progress { share, seconds_left } = event {
                    // This is only a hint for other readers, so a failure does not stop the work.
                    let _ = self.store.set_progress(claim, share, seconds_left).await;
                }
                listener(event);
            }
        };
        let working = async { tokio::join!(blocking(move || work(&run)), relaying).0 };
        let watching = async {
            while !self.store.is_cancel_requested(job.key).await.unwrap_or(false) {
                tokio::time::sleep(POLL).await;
            }
            cancel.0.cancel();
            std::future::pending().await
        };
        tokio::select! { outcome = working => outcome, never = watching => never }
    }

    pub(crate) async fn record(&self, claim: &Claim, outcome: &WorkResult) -> Result<State> {
        let (state, reason) = match outcome {
            Ok(shortfall) => (State::Done, shortfall.as_ref().map(Shortfall::to_string)),
            Err(Error::Lab(lab::Error::Cancelled)) => (State::Interrupted, None),
            Err(error) => (State::Failed, Some(error.to_string())),
        };
        Ok(self.store.set_state(claim, state, reason.as_deref()).await?)
    }
}
