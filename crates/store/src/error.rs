//! How the store fails.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not a coalmine database, and was left untouched; name another file with --db", .0.display())]
    Foreign(PathBuf),
    #[error("{} was written by a newer coalmine, and was left untouched; upgrade, or name another file with --db", .0.display())]
    Newer(PathBuf),
    #[error(
        "{} is on a network file system ({file_system}), where SQLite's write-ahead log can corrupt it; name a file on a local disk with --db, and copy this one there to keep its results",
        path.display()
    )]
    OnNetwork { path: PathBuf, file_system: String },
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("the database failed: {0}")]
    Sql(#[from] sqlx::Error),
    #[error("the database holds something that this version cannot read: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the database holds something that this version cannot read: `{0}`")]
    UnknownWord(String),
    #[error(
        "a new job is already locked; was the file that ends in -lock copied from another database?"
    )]
    NewJobIsClaimed,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn is_full_disk(&self) -> bool {
        // SQLITE_FULL, and the I/O errors that a write and growing the log's index give.
        matches!(self, Self::Sql(sqlx::Error::Database(error)) if matches!(error.code().as_deref(), Some("13" | "778" | "4874")))
    }
}

/// Reads an enum from the text that it is stored as.
pub(crate) fn parse<T: std::str::FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::UnknownWord(text.to_owned()))
}
