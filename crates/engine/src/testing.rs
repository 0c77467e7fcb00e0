//! A database of its own and a fake executor, for the tests of this crate and others.

use crate::executor::fake::Fake;
use crate::executor::fake::Gate;
use crate::jobs::JobKind;
use crate::sweep::plan;
use crate::{Cancel, Engine, Results, blocking};
use model::input::document::{Document, Syntax};
use model::jobs::{Job, State};
use model::sweep::Sweep;
use model::sweep::spec::Spec;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use store::Claim;
use tempfile::TempDir;

/// One chunk of a generator.
pub const SMALL: &str = "generator = 'leaf'\nparams.n = { from = 8, to = 400, step = 8 }";
/// Three chunks of a generator.
pub const THREE_CHUNKS: &str = "generator = 'leaf'\nparams.n = { from = 1, to = 601 }";
/// A program with two benchmarks. The fake never builds it.
pub const PROGRAM: &str = "[program]
build = 'make'
source = 'source'
[[program.benchmark]]
name = 'parse'
command = './parse'
[[program.benchmark]]
name = 'print'
command = './print'";

/// What all of these specs share.
pub const COMMON: &str =
    "compilers = ['gcc']\nprofiles = ['ssp-all']\neffort = 'quick'\nseed = 1\n";

pub struct Rig {
    pub engine: Engine,
    pub folder: TempDir,
}

/// A sweep that waits at a gate.
pub struct Held {
    pub job: Job,
    stop: Cancel,
    task: tokio::task::JoinHandle<State>,
}

impl Held {
    /// Stops it as Ctrl-C would.
    pub async fn interrupt(mut self) -> Job {
        self.stop.cancel();
        assert_eq!((&mut self.task).await.unwrap(), State::Interrupted);
        self.job.clone()
    }
}

impl Drop for Held {
    /// A test that fails must not wait at the gate for ever.
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl Rig {
    /// `cache` keeps the compiler's answers between tests, away from the user's own cache.
    pub async fn new(cache: impl AsRef<Path>, fake: Fake) -> Self {
        lab::os::cache::keep_in(cache.as_ref().join("cache"));
        let folder = tempfile::tempdir().unwrap();
        let engine = Engine::open(&folder.path().join("test.db")).await.unwrap();
        Self { engine: engine.with_executor(fake), folder }
    }

    /// Plans a spec with the real compiler. The spec follows [`COMMON`], and may start with other `profiles`.
    pub async fn plan(&self, spec: &str) -> Sweep {
        let source = self.folder.path().join("source");
        std::fs::create_dir_all(&source).unwrap();
        std::fs::write(source.join("Makefile"), "").unwrap();
        let mut common: Vec<_> = COMMON.lines().collect();
        if spec.starts_with("profiles") {
            common.retain(|line| !line.starts_with("profiles"));
        }
        let common = common.join("\n");
        let text =
            format!("{common}\n{spec}").replace("'source'", &format!("'{}'", source.display()));
        let document = Document::parse("spec.toml", &text, Syntax::Toml).unwrap();
        let spec = Spec::read(&document).unwrap();
        let base = self.folder.path().to_owned();
        blocking(move || plan::prepare(spec, &base, &Cancel::default())).await.unwrap()
    }

    pub async fn start(&self, spec: &str) -> (Job, Claim) {
        self.engine.start(&self.plan(spec).await.new_job()).await.unwrap()
    }

    pub async fn run(&self, job: &Job, claim: Claim) -> State {
        self.engine.run(job, claim, &Cancel::default(), Arc::new(|_| ())).await.unwrap()
    }

    /// Starts a spec, and returns once it waits at the gate.
    pub async fn run_to_gate(&self, spec: &str, gate: &Gate) -> Held {
        let (job, claim) = self.start(spec).await;
        let stop = Cancel::default();
        let engine = self.engine.clone();
        let task = tokio::spawn({
            let job = job.clone();
            let stop = stop.clone();
            async move { engine.run(&job, claim, &stop, Arc::new(|_| ())).await.unwrap() }
        });
        while !gate.is_reached() {
            assert!(!task.is_finished(), "the sweep ended before the gate");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Held { job, stop, task }
    }

    /// Runs a spec to its end.
    pub async fn sweep(&self, spec: &str) -> Results {
        let (job, claim) = self.start(spec).await;
        self.run(&job, claim).await;
        self.engine.results(&job.id).await.unwrap()
    }
}
