//! The daemon's side of jobs: adding them to the queue, cancelling them, and working through them.

use crate::engine::Problem;
use crate::jobs::kind_of;
use crate::run::WorkResult;
use crate::{Cancel, Engine, Error, Event, POLL, Result};
use futures_util::FutureExt;
use model::jobs::{Job, JobEvent, State};
use std::sync::Arc;
use std::time::Duration;
use store::{Claim, Idempotency, NewJob, Obstacle};

const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_secs(1);
/// If the daemon dies this often during one job, with no chunk stored in between, the job fails.
const MOST_STARTS: u32 = 50;

#[derive(Debug, thiserror::Error)]
enum GaveUp {
    #[error("the daemon died {MOST_STARTS} times in a row while it ran this job")]
    KeepsDying,
    #[error("coalmine met a bug of its own; the daemon's log has the details")]
    Panicked,
}

impl Engine {
    /// The job that the same request made before, if any. Refuses what the queue cannot take.
    pub async fn admit(&self, once: Option<&Idempotency>) -> Result<Option<Job>> {
        match self.store.obstacle(once).await? {
            Some(obstacle) => self.earlier_job_or_refusal(obstacle).await.map(Some),
            None => Ok(None),
        }
    }

    async fn earlier_job_or_refusal(&self, obstacle: Obstacle) -> Result<Job> {
        match obstacle {
            Obstacle::Repeat(id) => self.job(&id).await,
            Obstacle::KeyReused => Err(Error::KeyReused),
            Obstacle::Full => Err(Error::QueueFull),
        }
    }

    pub async fn enqueue(&self, job: &NewJob, once: Option<&Idempotency>) -> Result<Job> {
        match self.store.enqueue(job, once).await? {
            Ok(id) => self.job(&id).await,
            Err(obstacle) => self.earlier_job_or_refusal(obstacle).await,
        }
    }

    /// Puts a job that stopped at the back of the queue. One that is already under way is left so.
    pub async fn requeue(&self, job: &Job) -> Result<Job> {
        if job.state == State::Done {
            return Err(Problem::NothingToResume.of(job));
        }
        if !job.state.is_active() {
            self.admit(None).await?;
            self.check_can_resume(job).await?;
            self.store.reopen(&self.claim(job)?, true).await?;
        }
        self.job(&job.id).await
    }

    /// Stops a job, whichever process runs it, and keeps its finished chunks. Waits a moment to
    /// see it stop.
    pub async fn cancel(&self, id: &str) -> Result<Job> {
        let job = self.job(id).await?;
        if matches!(job.state, State::Done | State::Failed) {
            return Err(Problem::Ended(job.state).of(&job));
        }
        self.store.request_cancel(job.key).await?;
        self.withdraw(&job).await?;
        for _ in 0..40 {
            if self.job(id).await?.state != State::Running {
                break;
            }
            tokio::time::sleep(POLL / 4).await;
        }
        self.job(id).await
    }

    pub async fn events(&self, job: &Job, after: i64) -> Result<Vec<(i64, String, JobEvent)>> {
        Ok(self.store.events(job.key, after).await?)
    }

    /// Runs queued jobs one after another until told to stop. The current job then keeps its place.
    pub async fn work(&self, stop: Cancel) {
        while stop.check().is_ok() {
            let worked = match self.store.take_next().await {
                Ok(Some((job, claim, starts))) => self.work_on(&job, claim, starts, &stop).await,
                Ok(None) => {
                    tokio::time::sleep(POLL).await;
                    Ok(())
                }
                Err(error) => Err(error.into()),
            };
            if let Err(error) = worked {
                tracing::error!(%error, "the queue cannot go on; trying again");
                tokio::time::sleep(PAUSE).await;
            }
        }
    }

    async fn work_on(&self, job: &Job, claim: Claim, starts: u32, stop: &Cancel) -> Result<()> {
        tracing::info!(id = job.id, kind = %job.kind, "started");
        let claim = Arc::new(claim);
        let mut tries = 0;
        let outcome = loop {
            let outcome = match starts {
                ..=MOST_STARTS => self.try_once(job, &claim, stop).await,
                _ => Err(Error::refused(GaveUp::KeepsDying)),
            };
            match &outcome {
                Ok(_)
                | Err(Error::Lab(lab::Error::Cancelled) | Error::Refused(_) | Error::Input(_)) => {
                    break outcome;
                }
                Err(_) if stop.check().is_err() => break Err(lab::Error::Cancelled.into()),
                // A full disk would fail the next job too, so this does not count as a try.
                Err(Error::Store(error)) if error.is_full_disk() => {
                    tracing::warn!(id = job.id, "waiting for disk space");
                }
                Err(_) if tries + 1 == TRIES => break outcome,
                Err(error) => {
                    tracing::warn!(id = job.id, %error, "trying again");
                    tries += 1;
                }
            }
            tokio::time::sleep(PAUSE).await;
        };
        // Should this fail too, the claim lapses and the job returns to the queue.
        let state = self.record(&claim, &outcome).await?;
        let error = match outcome {
            Err(error) if state == State::Failed => Some(error.to_string()),
            _ => None,
        };
        tracing::info!(id = job.id, %state, error, "ended");
        Ok(())
    }

    /// A panic is one more way for a job to fail, and must not take the queue with it.
    async fn try_once(&self, job: &Job, claim: &Arc<Claim>, stop: &Cancel) -> WorkResult {
        let log_notices = Arc::new(|event| {
            if let Event::Notice(text) = event {
                tracing::info!("{text}");
            }
        });
        let work = async {
            self.check_can_resume(job).await?;
            self.attempt(kind_of(job)?.work, job, claim, stop, log_notices).await
        };
        let caught = std::panic::AssertUnwindSafe(work).catch_unwind().await;
        caught.unwrap_or_else(|_| Err(Error::refused(GaveUp::Panicked)))
    }
}
