//! A sweep on its way into or out of an archive.

use crate::chunks::{insert_chunk, insert_point, insert_variant};
use crate::jobs::{NewJob, insert};
use crate::{NewVariant, Result, Store};
use model::archive::{ChunkLine, Header, PointLine};
use model::host::Host;
use model::job::Sweep;
use model::program::runs::Series;
use model::variant::Conditions;
use sqlx::types::Json;
use sqlx::{Sqlite, Transaction};

/// One transaction. Dropping it before [`Import::finish`] leaves nothing behind.
pub struct Import {
    transaction: Transaction<'static, Sqlite>,
    key: i64,
}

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

    /// `None` if a job of that id is stored.
    pub async fn begin_import(
        &self,
        header: &Header,
        new: &NewJob<'_, Sweep>,
    ) -> Result<Option<Import>> {
        let mut transaction = self.write().await?;
        let (key, _) = insert(&mut transaction, new, false).await?;
        let adopt = sqlx::query(include_str!("sql/adopt_job.sql"));
        let adopt =
            adopt.bind(&header.id).bind(&header.created_at).bind(&header.finished_at).bind(key);
        let is_new = adopt.execute(&mut *transaction).await?.rows_affected() > 0;
        Ok(is_new.then_some(Import { transaction, key }))
    }
}

impl Import {
    pub async fn add_chunk(&mut self, line: &ChunkLine) -> Result<()> {
        insert_chunk(
            &mut self.transaction,
            self.key,
            line.number,
            &line.host,
            &line.conditions,
            line.runs.as_deref(),
        )
        .await
        .map(drop)
    }

    pub async fn add_point(&mut self, line: &PointLine, variants: &[NewVariant<'_>]) -> Result<()> {
        insert_point(&mut self.transaction, self.key, line.number, line.chunk, &line.params)
            .await?;
        for variant in variants {
            insert_variant(&mut self.transaction, self.key, variant).await?;
        }
        Ok(())
    }

    pub async fn finish(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }
}
