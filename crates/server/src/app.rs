//! The state that all requests share.

use crate::policy;
use crate::problem::Problem;
use crate::token::Token;
use axum::http::StatusCode;
use engine::doctor::Resolution;
use engine::jobs::{Needs, Permit, Preparation};
use engine::{Cancel, Engine};
use model::limits;
use model::sweep::Sweep;
use model::sweep::build::Ability;
use model::sweep::finding::Warning;
use model::sweep::spec::Spec;
use std::sync::Arc;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

pub struct Settings {
    pub token: Token,
    /// Whether requests may bring C, flags and commands, and so run code as this user.
    pub allow_code: bool,
    pub public_read: bool,
    /// Names, besides `localhost`, by which the daemon may be reached.
    pub hosts: Vec<String>,
    /// Where new sweeps run, if not here.
    pub slurm: Option<model::sweep::slurm::Slurm>,
}

#[derive(Clone)]
pub struct App(Arc<Shared>);

pub struct Shared {
    pub engine: Engine,
    pub settings: Settings,
    pub stop: Cancel,
    streams: Arc<Semaphore>,
    compiling: Arc<Semaphore>,
    drawing: Arc<Semaphore>,
    abilities: OnceCell<Vec<Ability>>,
    resolution: OnceCell<Resolved>,
}

/// What this host can resolve, with the warnings about that, or why it could not be measured.
pub type Resolved = engine::Result<(Vec<Resolution>, Vec<Warning>)>;

impl std::ops::Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

/// Requests that may run compilers at once, and those that may draw charts. This bounds the
/// daemon's memory.
const HEAVY_AT_ONCE: usize = 2;

impl App {
    pub fn new(engine: Engine, settings: Settings, stop: Cancel) -> Self {
        Self(Arc::new(Shared {
            engine,
            settings,
            stop,
            streams: Arc::new(Semaphore::new(limits::STREAMS)),
            compiling: Arc::new(Semaphore::new(HEAVY_AT_ONCE)),
            drawing: Arc::new(Semaphore::new(HEAVY_AT_ONCE)),
            abilities: OnceCell::new(),
            resolution: OnceCell::new(),
        }))
    }

    /// The right to keep one stream open.
    pub fn open_stream(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let detail = format!(
            "{} streams are open, which is the limit; close one, or try again later",
            limits::STREAMS
        );
        self.streams
            .clone()
            .try_acquire_owned()
            .map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, detail))
    }

    pub async fn chart_permit(&self) -> OwnedSemaphorePermit {
        self.drawing.clone().acquire_owned().await.expect("it is never closed")
    }

    fn permit(&self) -> Permit {
        if self.settings.allow_code { |_| Ok(()) } else { policy::without_code }
    }

    /// Refuses what this daemon's owner has not allowed.
    pub fn allow(&self, needs: impl Into<Needs>) -> engine::Result<()> {
        Ok(self.permit()(&needs.into())?)
    }

    /// Checks a request when it is its turn to run compilers.
    pub async fn prepare<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Preparation) -> engine::Result<T> + Send + 'static,
    ) -> engine::Result<T> {
        let preparation = Preparation {
            engine: self.engine.clone(),
            cancel: self.stop.clone(),
            permit: self.permit(),
            slurm: self.settings.slurm.clone(),
        };
        self.with_compilers(move |_| work(&preparation)).await
    }

    pub async fn prepare_sweep(&self, spec: Spec) -> engine::Result<Sweep> {
        self.prepare(move |preparation| preparation.sweep(spec)).await
    }

    /// Runs compilers when it is this request's turn. The turn lasts as long as they do, even if
    /// the client leaves.
    pub async fn with_compilers<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Cancel) -> engine::Result<T> + Send + 'static,
    ) -> engine::Result<T> {
        let turn = self.compiling.clone().acquire_owned().await;
        let stop = self.stop.clone();
        engine::blocking(move || {
            let _turn = turn;
            work(&stop)
        })
        .await
    }

    /// `None` until they have been probed, which this starts. No page waits for that.
    pub fn abilities_so_far(&self) -> Option<&Vec<Ability>> {
        if !self.abilities.initialized() {
            let app = self.clone();
            tokio::spawn(async move { app.abilities().await.map(drop) });
        }
        self.abilities.get()
    }

    /// `None` until it has been measured, which takes the machine for a few seconds. `may_start` starts that.
    pub fn resolution_so_far(&self, may_start: bool) -> Option<&Resolved> {
        if may_start && !self.resolution.initialized() {
            let app = self.clone();
            tokio::spawn(async move {
                app.resolution.get_or_init(|| measure_resolution(app.stop.clone())).await;
            });
        }
        self.resolution.get()
    }

    /// Probed once, when first asked for.
    pub async fn abilities(&self) -> engine::Result<&Vec<Ability>> {
        self.abilities.get_or_try_init(|| self.with_compilers(engine::doctor::abilities)).await
    }
}

async fn measure_resolution(stop: Cancel) -> Resolved {
    engine::blocking(move || engine::doctor::resolution(&stop, &|| ())).await
}
