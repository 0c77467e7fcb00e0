//! An open database, and the way that its sweeps are measured.

use crate::drafts::Drafts;
use crate::executor::{Executor, Local};
use crate::{Error, Result};
use model::jobs::{Job, Kind, State};
use model::sweep::Sweep;
use std::path::Path;
use std::sync::Arc;
use store::{Claim, Store};

#[derive(Clone)]
pub struct Engine {
    pub(crate) store: Store,
    pub(crate) drafts: Drafts,
    /// Makes the executor for a sweep that is not sent to a cluster.
    pub(crate) executor: Arc<dyn Fn() -> Box<dyn Executor> + Send + Sync>,
}

/// A job's state does not allow what was asked.
#[derive(Debug, thiserror::Error)]
#[error("{kind} {id} {problem}")]
struct WrongState {
    kind: Kind,
    id: String,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("is running; stop it first, or wait for it")]
    Running,
    #[error("is done, and has nothing left to resume")]
    NothingToResume,
    #[error("is already {0}")]
    Ended(State),
    #[error("is {0}, and only one that is done can be archived")]
    CannotBeArchived(State),
    #[error("is {0}, so its costs are not final")]
    CostsNotFinal(State),
    #[error("is {state}{}, and has no result yet", error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default())]
    NoResult { state: State, error: Option<String> },
    #[error("was stored by a newer coalmine; upgrade to use it")]
    UnknownKind,
}

impl Problem {
    pub fn of(self, job: &Job) -> Error {
        Error::refused(WrongState { kind: job.kind.clone(), id: job.id.clone(), problem: self })
    }
}

impl Engine {
    pub async fn open(database: &Path) -> Result<Self> {
        let store = Store::open(database).await?;
        Ok(Self { store, drafts: Drafts::default(), executor: Arc::new(|| Box::new(Local::new())) })
    }

    /// Measures with this executor in place of the machine.
    pub fn with_executor(self, executor: impl Executor + Clone + Send + Sync + 'static) -> Self {
        Self { executor: Arc::new(move || Box::new(executor.clone())), ..self }
    }

    pub fn check_writable(&self) -> Result<()> {
        Ok(self.store.check_writable()?)
    }

    pub fn database(&self) -> &Path {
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

    pub async fn sweep(&self, id: &str) -> Result<(Job, Sweep)> {
        let job = self.job(id).await?;
        if !job.is_sweep() {
            return Err(Error::NotFound { kind: "sweep", id: id.to_owned() });
        }
        let sweep = self.store.input(job.key).await?;
        Ok((job, sweep))
    }

    pub(crate) fn claim(&self, job: &Job) -> Result<Claim> {
        self.store.claim(job.key)?.ok_or_else(|| Problem::Running.of(job))
    }
}
