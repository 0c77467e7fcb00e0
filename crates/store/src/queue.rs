//! The daemon's queue: jobs that hold a ticket, served in the order of their tickets.

use crate::jobs::{NewJob, insert};
use crate::{Claim, Result, Store};
use model::jobs::{Job, JobEvent};
use model::limits;
use sqlx::SqliteConnection;
use sqlx::types::Json;

/// What makes a repeated request harmless.
#[derive(Clone, Debug)]
pub struct Idempotency {
    pub key: String,
    /// A hash of the request, so that a key which is used for another one is noticed.
    pub digest: String,
}

/// Why a job is not added to the queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The same request made this job before.
    Repeat(String),
    /// The key came with another request before.
    KeyReused,
    Full,
}

async fn obstacle(
    connection: &mut SqliteConnection,
    once: Option<&Idempotency>,
) -> Result<Option<Obstacle>> {
    if let Some(once) = once {
        let earlier =
            sqlx::query_as("SELECT id, request_digest FROM job WHERE idempotency_key = ?");
        if let Some((id, digest)) = earlier.bind(&once.key).fetch_optional(&mut *connection).await?
        {
            let digest: String = digest;
            return Ok(Some(if digest == once.digest {
                Obstacle::Repeat(id)
            } else {
                Obstacle::KeyReused
            }));
        }
    }
    let queued: u32 = sqlx::query_scalar("SELECT count(*) FROM job WHERE state = 'queued'")
        .fetch_one(connection)
        .await?;
    Ok((queued >= limits::QUEUE).then_some(Obstacle::Full))
}

impl Store {
    /// Looks without writing, so that a refusal need not wait for a spec to be checked.
    pub async fn obstacle(&self, once: Option<&Idempotency>) -> Result<Option<Obstacle>> {
        obstacle(&mut *self.pool.acquire().await?, once).await
    }

    /// Gives the new job's id.
    pub async fn enqueue(
        &self,
        new: &NewJob,
        once: Option<&Idempotency>,
    ) -> Result<Result<String, Obstacle>> {
        let mut transaction = self.write().await?;
        if let Some(obstacle) = obstacle(&mut transaction, once).await? {
            return Ok(Err(obstacle));
        }
        let (key, id) = insert(&mut transaction, new, true).await?;
        let remember =
            sqlx::query("UPDATE job SET idempotency_key = ?, request_digest = ? WHERE key = ?");
        remember
            .bind(once.map(|once| &once.key))
            .bind(once.map(|once| &once.digest))
            .bind(key)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(Ok(id))
    }

    /// Makes a stopped job run again: in this process, or from the back of the queue.
    pub async fn reopen(&self, claim: &Claim, in_queue: bool) -> Result<()> {
        sqlx::query(include_str!("sql/reopen.sql"))
            .bind(claim.key())
            .bind(in_queue)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Takes the first job of the queue. Also gives how often it has been started since it last
    /// stored a chunk.
    pub async fn take_next(&self) -> Result<Option<(Job, Claim, u32)>> {
        self.settle().await?;
        let first = sqlx::query_as(
            "SELECT key, id FROM job WHERE state = 'queued' ORDER BY ticket LIMIT 1",
        );
        let Some((key, id)): Option<(i64, String)> = first.fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        let Some(claim) = self.claim(key)? else { return Ok(None) };
        let mut transaction = self.write().await?;
        let take = sqlx::query_scalar(
            "UPDATE job SET state = 'running', starts = starts + 1 WHERE key = ? AND state = 'queued' RETURNING starts",
        );
        let starts: Option<u32> = take.bind(key).fetch_optional(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(self.job(&id).await?.zip(starts).map(|(job, starts)| (job, claim, starts)))
    }

    pub async fn request_cancel(&self, key: i64) -> Result<()> {
        sqlx::query(include_str!("sql/cancel.sql")).bind(key).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn is_cancel_requested(&self, key: i64) -> Result<bool> {
        Ok(sqlx::query_scalar("SELECT cancel_requested FROM job WHERE key = ?")
            .bind(key)
            .fetch_one(&self.pool)
            .await?)
    }

    /// A job's events after the one numbered `after`, with their numbers and kinds.
    pub async fn events(&self, key: i64, after: i64) -> Result<Vec<(i64, String, JobEvent)>> {
        let select = sqlx::query_as(
            "SELECT number, kind, data FROM event WHERE job = ? AND number > ? ORDER BY number LIMIT 500",
        );
        let events: Vec<(i64, String, Json<JobEvent>)> =
            select.bind(key).bind(after).fetch_all(&self.pool).await?;
        Ok(events.into_iter().map(|(number, kind, Json(event))| (number, kind, event)).collect())
    }
}
