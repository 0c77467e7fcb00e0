//! The one pipeline that the CLI and the daemon share: prepare, measure, store, analyse, read.

mod archive;
mod attribute;
mod children;
pub mod cluster;
mod compare;
mod conclude;
pub mod doctor;
pub mod explain;
pub mod forecast;
mod inquire;
mod pace;
pub mod prepare;
mod present;
mod program;
mod queue;
mod read;
mod run;
pub mod split;
pub mod study;
mod sweep;

pub use archive::Imported;
pub use inquire::Examination;
pub use lab::process::Cancel;
pub use pace::{Event, Listener};
pub use queue::POLL;
pub use read::{Detail, Product, Results, describe};
pub use run::Input;

use model::input::InputError;
use model::job::Job;
use store::Store;

#[derive(Clone)]
pub struct Engine {
    store: Store,
    provisional: conclude::Provisional,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("there is no {kind} `{id}`; `coalmine list` shows what is stored")]
    NotFound { kind: &'static str, id: String },
    /// The request is sound, but the job or the host is in no state for it.
    #[error("{0}")]
    Refused(String),
    #[error(
        "the queue holds {} jobs, which is the limit; try again when some are done",
        model::limits::QUEUE
    )]
    QueueFull,
    #[error("this Idempotency-Key came with another request before; use a new one")]
    KeyReused,
    #[error(transparent)]
    Lab(#[from] lab::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Report(#[from] report::html::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Engine {
    pub async fn open(database: &std::path::Path) -> Result<Self> {
        Ok(Self { store: Store::open(database).await?, provisional: Default::default() })
    }

    pub fn database(&self) -> &std::path::Path {
        self.store.path()
    }

    pub async fn close(&self) {
        self.store.close().await;
    }

    pub async fn job(&self, id: &str) -> Result<Job> {
        let job = self.store.job(&id.trim().to_lowercase()).await?;
        job.ok_or_else(|| Error::NotFound { kind: "sweep or job", id: id.to_owned() })
    }

    /// The newest first.
    pub async fn jobs(&self) -> Result<Vec<Job>> {
        Ok(self.store.jobs().await?)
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

    fn claim(&self, job: &Job) -> Result<store::Claim> {
        let refusal = || {
            Error::Refused(format!(
                "{} {} is running; stop it first, or wait for it",
                job.kind, job.id
            ))
        };
        self.store.claim(job.key)?.ok_or_else(refusal)
    }
}

/// Runs work that blocks, off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and will drop this task.
        Err(_) => std::future::pending().await,
    }
}
