//! Who may store a sweep's estimates and conclusions.
//!
//! The worker that has claimed a job may. So may a reader of a job that has stopped, to spare the
//! next reader the analysis. That reader claims nothing, so the job can be resumed or deleted at
//! any moment, and what the reader has worked out is then out of date and is dropped.

use crate::{Claim, Result, Store};
use sqlx::{Sqlite, SqliteExecutor, Transaction};

#[derive(Clone, Copy, Debug)]
pub struct Writer {
    pub(crate) key: i64,
    /// For a reader, the number of the job's last event. Every change of state makes a new one.
    last_event: Option<i64>,
}

impl Claim {
    pub fn writer(&self) -> Writer {
        Writer { key: self.key(), last_event: None }
    }
}

async fn last_event_if_stopped(database: impl SqliteExecutor<'_>, key: i64) -> Result<Option<i64>> {
    Ok(sqlx::query_scalar(include_str!("sql/select_stopped.sql"))
        .bind(key)
        .fetch_optional(database)
        .await?)
}

impl Store {
    /// `None` while the job is queued or running. Ask before reading what is to be analysed.
    pub async fn writer_if_stopped(&self, key: i64) -> Result<Option<Writer>> {
        let last_event = last_event_if_stopped(&self.pool, key).await?;
        Ok(last_event.map(|_| Writer { key, last_event }))
    }

    /// A transaction that writes, unless the writer is a reader whose job has changed.
    pub(crate) async fn write_as(
        &self,
        writer: Writer,
    ) -> Result<Option<Transaction<'static, Sqlite>>> {
        let mut transaction = self.write().await?;
        let may_write = writer.last_event.is_none()
            || writer.last_event == last_event_if_stopped(&mut *transaction, writer.key).await?;
        Ok(may_write.then_some(transaction))
    }
}
