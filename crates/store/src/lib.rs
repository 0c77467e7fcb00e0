//! All SQL: jobs, chunks, variants and their estimates, in one SQLite file.

mod archive;
mod chunks;
mod claim;
mod jobs;
mod open;
mod plotted;
mod queue;
mod rows;
mod sorted;
mod variants;

pub use archive::Import;
pub use chunks::{NewChunk, NewPass, NewVariant};
pub use claim::Claim;
pub use jobs::NewJob;
pub use queue::{Idempotency, Obstacle};
pub use variants::StoredVariant;

use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Store {
    pool: sqlx::SqlitePool,
    path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not a coalmine database, and was left untouched; name another file with --db", .0.display())]
    Foreign(PathBuf),
    #[error("{} was written by a newer coalmine, and was left untouched; upgrade, or name another file with --db", .0.display())]
    Newer(PathBuf),
    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("the database failed: {0}")]
    Sql(#[from] sqlx::Error),
    #[error("the database holds something that this version cannot read: {0}")]
    Unreadable(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn is_full_disk(&self) -> bool {
        // SQLITE_FULL, and the I/O errors that a write and growing the log's index give.
        matches!(self, Self::Sql(sqlx::Error::Database(error)) if matches!(error.code().as_deref(), Some("13" | "778" | "4874")))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// Reads an enum from the text that it is stored as.
fn parse<T: std::str::FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::Unreadable(format!("`{text}`")))
}

impl Store {
    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// A transaction that writes. It waits for other writers at its start, where SQLite can wait;
    /// one that began by reading would fail at once instead.
    async fn write(&self) -> Result<sqlx::Transaction<'static, sqlx::Sqlite>> {
        Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?)
    }

    /// Folds the write-ahead log into the file, so that the file alone is the database.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}
