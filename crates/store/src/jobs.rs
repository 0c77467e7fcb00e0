//! Jobs: their creation, state and result.

use crate::claim::Locks;
use crate::{Claim, Error, Result, Store, Writer, parse};
use model::jobs::{Job, Kind, State};
use serde::de::DeserializeOwned;
use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqliteConnection};

/// A job that is checked and ready to be stored.
pub struct NewJob {
    pub kind: Kind,
    pub name: String,
    pub parent: Option<String>,
    pub variants: u64,
    pub seconds: f64,
    pub analysis_version: u32,
    /// As JSON.
    pub input: String,
}

fn job(row: &SqliteRow) -> Result<Job> {
    let state: State = parse(row.try_get("state")?)?;
    Ok(Job {
        key: row.try_get("key")?,
        id: row.try_get("id")?,
        kind: Kind(row.try_get("kind")?),
        name: row.try_get("name")?,
        state,
        parent: row.try_get("parent")?,
        created_at: row.try_get("created_at")?,
        finished_at: row.try_get("finished_at")?,
        error: row.try_get("error")?,
        headline: row.try_get("headline")?,
        variants: row.try_get("variants")?,
        variants_done: row.try_get("variants_done")?,
        progress: row.try_get("progress")?,
        position: row.try_get("position")?,
        seconds_left: if state.is_active() { row.try_get("seconds_until_done")? } else { None },
    })
}

/// Starts with a letter, and has no `e`, so that no spreadsheet or YAML file takes it for a number.
fn new_id() -> String {
    const LETTERS: &[u8] = b"bcdfghjkmnpqrstvwxyz";
    const SYMBOLS: &[u8] = b"bcdfghjkmnpqrstvwxyz23456789";
    let alphabets = std::iter::once(LETTERS).chain([SYMBOLS; 7]);
    alphabets.map(|alphabet| char::from(alphabet[fastrand::usize(..alphabet.len())])).collect()
}

/// Gives the new job's key and id.
pub(crate) async fn insert(
    connection: &mut SqliteConnection,
    new: &NewJob,
    in_queue: bool,
) -> Result<(i64, String)> {
    let id = new_id();
    let insert = sqlx::query(include_str!("sql/insert_job.sql"));
    let insert = insert
        .bind(in_queue)
        .bind(&id)
        .bind(new.kind.to_string())
        .bind(&new.name)
        .bind(&new.parent);
    let key = insert
        .bind(new.variants as i64)
        .bind(new.seconds)
        .execute(&mut *connection)
        .await?
        .last_insert_rowid();
    let data = sqlx::query("INSERT INTO job_data (job, analysis_version, input) VALUES (?, ?, ?)");
    data.bind(key).bind(new.analysis_version).bind(&new.input).execute(connection).await?;
    Ok((key, id))
}

const BY_ID: &str = concat!(include_str!("sql/select_jobs.sql"), "WHERE id = ?");
const NEWEST_FIRST: &str = concat!(include_str!("sql/select_jobs.sql"), "ORDER BY key DESC");

impl Store {
    /// Stores a job that this process goes on to run.
    pub async fn start(&self, new: &NewJob) -> Result<(Job, Claim)> {
        let mut transaction = self.write().await?;
        let (key, id) = insert(&mut transaction, new, false).await?;
        let job = job(&sqlx::query(BY_ID).bind(id).fetch_one(&mut *transaction).await?)?;
        // Claimed before it can be seen, or it would look as if its worker had died.
        let claim = self.claim(key)?.ok_or(Error::NewJobIsClaimed)?;
        transaction.commit().await?;
        Ok((job, claim))
    }

    pub async fn job(&self, id: &str) -> Result<Option<Job>> {
        self.settle_for_reading().await?;
        sqlx::query(BY_ID).bind(id).fetch_optional(&self.pool).await?.as_ref().map(job).transpose()
    }

    /// The newest first.
    pub async fn jobs(&self) -> Result<Vec<Job>> {
        self.settle_for_reading().await?;
        sqlx::query(NEWEST_FIRST).fetch_all(&self.pool).await?.iter().map(job).collect()
    }

    /// The newest `explain` job about a row of a sweep.
    pub async fn explanation_of(
        &self,
        sweep: &str,
        row: &str,
        must_be_done: bool,
    ) -> Result<Option<Job>> {
        let select = sqlx::query_scalar(include_str!("sql/select_explanation.sql"));
        match select.bind(sweep).bind(row).bind(must_be_done).fetch_optional(&self.pool).await? {
            Some::<String>(id) => self.job(&id).await,
            None => Ok(None),
        }
    }

    /// A full disk must not stop what is stored from being read.
    async fn settle_for_reading(&self) -> Result<()> {
        if self.is_read_only {
            return Ok(());
        }
        self.settle().await.or_else(|error| if error.is_full_disk() { Ok(()) } else { Err(error) })
    }

    /// Interrupts running jobs whose worker has died, which returns the daemon's to the queue.
    pub(crate) async fn settle(&self) -> Result<()> {
        if self.abandoned(&self.pool).await?.is_empty() {
            return Ok(());
        }
        // Looked at again while no one else can write, as a worker may just have finished or begun.
        let mut transaction = self.write().await?;
        for key in self.abandoned(&mut *transaction).await? {
            set_state(&mut transaction, key, State::Interrupted, None).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The keys of the jobs that are marked as running, and that no process has claimed.
    async fn abandoned(&self, executor: impl sqlx::SqliteExecutor<'_>) -> Result<Vec<i64>> {
        let running: Vec<i64> = sqlx::query_scalar("SELECT key FROM job WHERE state = 'running'")
            .fetch_all(executor)
            .await?;
        let mut abandoned = Vec::new();
        for key in running {
            if !Locks::of(&self.path)?.is_held(key)? {
                abandoned.push(key);
            }
        }
        Ok(abandoned)
    }

    pub async fn input<Input: DeserializeOwned>(&self, key: i64) -> Result<Input> {
        let input = sqlx::query_scalar("SELECT input FROM job_data WHERE job = ?");
        let text: String = input.bind(key).fetch_one(&self.pool).await?;
        Ok(serde_json::from_str(&text)?)
    }

    /// The version of the analysis that made the job's estimates.
    pub async fn analysis_version(&self, key: i64) -> Result<u32> {
        let version = sqlx::query_scalar("SELECT analysis_version FROM job_data WHERE job = ?");
        Ok(version.bind(key).fetch_one(&self.pool).await?)
    }

    /// The stored result. Given a version of the analysis, it is `None` if another version made it.
    pub async fn result<T: DeserializeOwned>(
        &self,
        key: i64,
        analysis_version: Option<u32>,
    ) -> Result<Option<T>> {
        let json = self.result_json(key, analysis_version).await?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    pub async fn result_json(
        &self,
        key: i64,
        analysis_version: Option<u32>,
    ) -> Result<Option<String>> {
        let result = sqlx::query_scalar(
            "SELECT result FROM job_data WHERE job = ? AND analysis_version = coalesce(?, analysis_version) AND result IS NOT NULL",
        );
        Ok(result.bind(key).bind(analysis_version).fetch_optional(&self.pool).await?)
    }

    pub async fn set_result(
        &self,
        writer: Writer,
        json: String,
        headline: Option<&str>,
        analysis_version: u32,
    ) -> Result<()> {
        let Some(mut transaction) = self.write_as(writer).await? else { return Ok(()) };
        let data =
            sqlx::query("UPDATE job_data SET result = ?, analysis_version = ? WHERE job = ?");
        data.bind(json).bind(analysis_version).bind(writer.key).execute(&mut *transaction).await?;
        sqlx::query("UPDATE job SET headline = ? WHERE key = ?")
            .bind(headline)
            .bind(writer.key)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Gives the state that the job ends up in, which for an interrupted one may be another.
    pub async fn set_state(
        &self,
        claim: &Claim,
        state: State,
        error: Option<&str>,
    ) -> Result<State> {
        let mut transaction = self.write().await?;
        let state = set_state(&mut transaction, claim.key(), state, error).await?;
        transaction.commit().await?;
        Ok(state)
    }

    pub async fn set_progress(
        &self,
        claim: &Claim,
        progress: f64,
        seconds_left: f64,
    ) -> Result<()> {
        let update = sqlx::query("UPDATE job SET progress = ?, seconds_left = ? WHERE key = ?");
        update.bind(progress).bind(seconds_left).bind(claim.key()).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn delete(&self, claim: Claim) -> Result<()> {
        sqlx::query("DELETE FROM job WHERE key = ?").bind(claim.key()).execute(&self.pool).await?;
        Ok(())
    }
}

async fn set_state(
    connection: &mut SqliteConnection,
    key: i64,
    state: State,
    error: Option<&str>,
) -> Result<State> {
    let update = sqlx::query_scalar(include_str!("sql/set_state.sql"))
        .bind(state.to_string())
        .bind(error)
        .bind(key);
    let state: String = update.fetch_one(connection).await?;
    parse(&state)
}
