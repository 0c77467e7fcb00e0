//! A database of its own and a fake executor, for the tests of this crate and others.

use crate::executor::fake::Fake;
use crate::jobs::JobKind;
use crate::sweep::plan;
use crate::{Cancel, Engine, Results, blocking};
use model::input::document::{Document, Syntax};
use model::jobs::{Job, State};
use model::sweep::Sweep;
use model::sweep::spec::Spec;
use std::path::Path;
use std::sync::Arc;
use store::Claim;
use tempfile::TempDir;

/// One chunk of a generator.
pub const SMALL: &str = "generator = 'leaf'\nparams.n = '8..400:8'";
/// Three chunks of a generator.
pub const THREE_CHUNKS: &str = "generator = 'leaf'\nparams.n = '1..601'";
/// A program with two benchmarks. The fake never builds it.
pub const PROGRAM: &str = "[program]
build = 'make'
source = '.'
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

impl Rig {
    /// `cache` keeps the compiler's answers between tests, away from the user's own cache.
    pub async fn new(cache: impl AsRef<Path>, fake: Fake) -> Self {
        lab::os::cache::keep_in(cache.as_ref().join("cache"));
        let folder = tempfile::tempdir().unwrap();
        let engine = Engine::open(&folder.path().join("test.db")).await.unwrap();
        Self { engine: engine.with_executor(fake), folder }
    }

    /// Plans a spec with the real compiler. The spec follows [`COMMON`].
    pub async fn plan(&self, spec: &str) -> Sweep {
        let document =
            Document::parse("spec.toml", &format!("{COMMON}{spec}"), Syntax::Toml).unwrap();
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

    /// Runs a spec as far as the fake lets it.
    pub async fn sweep(&self, spec: &str) -> Results {
        let (job, claim) = self.start(spec).await;
        self.run(&job, claim).await;
        self.engine.results(&job.id).await.unwrap()
    }
}
