//! Anything that is queued and stored.

use crate::sweep::answer::Answer;
use crate::units;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

/// The version of the JSON that `run`, `export` and the API give. Added fields do not raise it.
pub const FORMAT_VERSION: u32 = 1;

/// The name of a kind of job, such as `sweep` or `audit`. The engine has the list of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Kind(pub String);

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
    Interrupted,
}

impl State {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Job {
    /// The row's key in this database; `id` is what users see.
    #[serde(skip)]
    pub key: i64,
    pub id: String,
    pub kind: Kind,
    pub name: String,
    pub state: State,
    /// The job that this one is a part of.
    pub parent: Option<String>,
    /// In UTC, as RFC 3339.
    pub created_at: String,
    pub finished_at: Option<String>,
    /// Why it failed, or why it is done and yet has not given what was asked of it.
    pub error: Option<String>,
    /// Its main finding, once it is done.
    pub headline: Option<String>,
    pub variants: u64,
    pub variants_done: u64,
    /// From 0 to 1, counting the chunk in progress.
    pub progress: f64,
    /// While it is queued: 1 if it is next.
    pub position: Option<u32>,
    /// While it is queued or running: a forecast of the time until it is done.
    pub seconds_left: Option<f64>,
}

/// The one kind of job that has rows, and so has routes and pages of its own.
pub const SWEEP: &str = "sweep";

impl Job {
    pub fn is_sweep(&self) -> bool {
        self.kind.0 == SWEEP
    }

    /// The state by which people should see it. A job that is done with an error is shown as failed.
    pub fn outcome(&self) -> State {
        if self.state == State::Done && self.error.is_some() { State::Failed } else { self.state }
    }

    /// Its state in a few words, with its place or its progress.
    pub fn standing(&self) -> String {
        let left = self
            .seconds_left
            .map(|seconds| format!(", about {} left", units::wait(seconds)))
            .unwrap_or_default();
        match (self.state, self.position) {
            (State::Done, _) => self.outcome().to_string(),
            (state, Some(position)) => format!("{state} as number {position}{left}"),
            (state, None) => format!("{state} at {:.0}%{left}", 100.0 * self.progress),
        }
    }
}

/// A job's state and progress at a moment when one of them changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct JobEvent {
    pub state: State,
    pub progress: f64,
    pub variants: u64,
    pub variants_done: u64,
    /// For its own work, without the wait for jobs ahead of it.
    pub seconds_left: Option<f64>,
    pub error: Option<String>,
}

/// The result of a job other than a sweep, led by its answers.
#[derive(Clone, Debug, Serialize)]
pub struct Answered<'a, T> {
    pub answers: Vec<Answer>,
    #[serde(flatten)]
    pub result: &'a T,
}

/// The same, with what every result has.
#[derive(Clone, Debug, Serialize)]
pub struct Labelled<'a, T> {
    format_version: u32,
    id: &'a str,
    kind: &'a Kind,
    #[serde(flatten)]
    result: Answered<'a, T>,
}

impl<'a, T> Labelled<'a, T> {
    pub fn new(job: &'a Job, result: Answered<'a, T>) -> Self {
        Self { format_version: FORMAT_VERSION, id: &job.id, kind: &job.kind, result }
    }
}
