//! Why a sweep cannot go on on a cluster.

use lab::os::slurm::SlurmError;

/// Submissions of one chunk, and starts of one task.
pub const TRIES: u32 = 3;

#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("Slurm does not answer: {0}")]
    NoAnswer(SlurmError),
    #[error("Slurm refused the submission: {why}.{}", notes.iter().map(|note| format!(" {note}")).collect::<String>())]
    NotSubmitted { why: SlurmError, notes: Vec<String> },
    #[error("Slurm will never start these tasks: {0}")]
    NeverStarts(String),
    #[error("chunk {chunk} failed {TRIES} times: {last_log_line}")]
    KeepsFailing { chunk: u32, last_log_line: String },
    #[error("Slurm requeued this task {0} times")]
    KeepsRestarting(u32),
    #[error("node {node} has changed since it built the program: {why}; run the spec afresh")]
    NodeChanged { node: String, why: String },
    #[error(
        "its tasks may still run, as Slurm did not take the cancel: {why}; try `scancel --name {name}`"
    )]
    NotCancelled { why: SlurmError, name: String },
}

impl From<ClusterError> for crate::Error {
    fn from(error: ClusterError) -> Self {
        Self::refused(error)
    }
}
