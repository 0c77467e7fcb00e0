//! A sweep on its way into or out of an archive.

use crate::chunks::{insert_point, insert_variant};
use crate::jobs::{NewJob, insert};
use crate::{NewVariant, Result, Store};
use model::host::Host;
use model::sweep::archive::{ChunkLine, Header, PointLine};
use model::sweep::runs::Series;
use model::sweep::variant::Conditions;
use sqlx::types::Json;
use sqlx::{Connection, SqliteConnection};

/// A sweep that is being read in. Its rows gather in temporary tables, which lock nothing, so a
/// slow archive holds up no other writer. Dropping it before [`Import::finish`] leaves nothing.
pub struct Import {
    connection: SqliteConnection,
}

/// Gathered rows belong to no job until they are adopted.
const NO_JOB: i64 = 0;

impl Store {
    pub async fn chunk_line(&self, key: i64, number: u32) -> Result<ChunkLine> {
        let select = sqlx::query_as(
            "SELECT description, conditions, runs FROM chunk JOIN host ON host.key = chunk.host WHERE job = ? AND number = ?",
        );
        let (Json(host), Json(conditions), runs): (
            Json<Host>,
            Json<Conditions>,
            Option<Json<Vec<Series>>>,
        ) = select.bind(key).bind(number).fetch_one(&self.pool).await?;
        Ok(ChunkLine { number, host, conditions, runs: runs.map(|Json(runs)| runs) })
    }

    pub async fn begin_import(&self) -> Result<Import> {
        // The temporary tables go away with this connection, so it does not return to the pool.
        let mut connection = self.pool.acquire().await?.detach();
        sqlx::raw_sql(include_str!("sql/begin_import.sql")).execute(&mut connection).await?;
        Ok(Import { connection })
    }
}

impl Import {
    pub async fn add_chunk(&mut self, line: &ChunkLine) -> Result<()> {
        sqlx::query("INSERT INTO temp.chunk VALUES (?, ?, ?, ?, ?)")
            .bind(line.number)
            .bind(&line.host.name)
            .bind(Json(&line.host))
            .bind(Json(&line.conditions))
            .bind(line.runs.as_ref().map(Json))
            .execute(&mut self.connection)
            .await?;
        Ok(())
    }

    pub async fn add_point(&mut self, line: &PointLine, variants: &[NewVariant]) -> Result<()> {
        insert_point(&mut self.connection, NO_JOB, line.number, line.chunk, &line.params).await?;
        for variant in variants {
            insert_variant(&mut self.connection, NO_JOB, variant).await?;
        }
        Ok(())
    }

    /// Stores the sweep in one transaction. It gives false if a job with its id is there already.
    pub async fn finish(mut self, header: &Header, new: &NewJob) -> Result<bool> {
        sqlx::query("COMMIT").execute(&mut self.connection).await?;
        let mut transaction = self.connection.begin_with("BEGIN IMMEDIATE").await?;
        let (key, _) = insert(&mut transaction, new, false).await?;
        let adopt = sqlx::query(include_str!("sql/adopt_job.sql"));
        let adopt =
            adopt.bind(&header.id).bind(&header.created_at).bind(&header.finished_at).bind(key);
        if adopt.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        sqlx::query(include_str!("sql/finish_import.sql"))
            .bind(key)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        self.connection.close().await?;
        Ok(true)
    }
}
