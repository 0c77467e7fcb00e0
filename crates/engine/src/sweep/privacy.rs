//! Finds what must be kept out of a job's results: its sources' credentials, and the user's home.

use crate::{Engine, Result};
use model::jobs::Job;
use model::subject::suite::ProgramList;
use model::sweep::Sweep;
use model::sweep::redact::Redactor;
use serde::Deserialize;

/// For what stays on this machine.
pub fn for_showing(sweep: &Sweep) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.hide_sources(&sweep.spec.program);
    redactor
}

/// For what may leave it.
pub fn for_sharing(sweep: &Sweep) -> Redactor {
    without_home(for_showing(sweep))
}

fn without_home(mut redactor: Redactor) -> Redactor {
    if let Some(home) = std::env::home_dir() {
        // Sources are stored by their real paths.
        for path in home.canonicalize().into_iter().chain([home]) {
            redactor.hide_home(&path.to_string_lossy());
        }
    }
    redactor
}

impl Engine {
    /// The same as [`for_sharing`], for a job of any kind.
    pub(crate) async fn redactor_of(&self, job: &Job) -> Result<Redactor> {
        let mut redactor = Redactor::default();
        let input: serde_json::Value = self.store.input(job.key).await?;
        // An input holds a spec, or the sweep that the job is about.
        for spec in [&input["spec"], &input["sweep"]["spec"]] {
            redactor.hide_sources(&ProgramList::deserialize(&spec["program"]).unwrap_or_default());
        }
        Ok(without_home(redactor))
    }
}
