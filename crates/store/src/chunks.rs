//! Stores a chunk whole or not at all, and tells which are done.

use crate::variants::bind_estimate;
use crate::{Claim, Result, Store};
use model::host::Host;
use model::subject::param::Point;
use model::sweep::Sweep;
use model::sweep::row::Estimate;
use model::sweep::runs::{ProgramDetails, Series};
use model::sweep::variant::{Conditions, Outcome, Variant};
use model::units::Bytes;
use sqlx::SqliteConnection;
use sqlx::types::Json;

pub struct NewChunk {
    pub number: u32,
    pub host: Host,
    pub conditions: Conditions,
    pub points: Vec<(u32, Point)>,
    pub variants: Vec<NewVariant>,
    pub pass: Option<NewPass>,
}

/// A program's chunk. Its variants rest on all passes so far, and replace those that are stored.
/// A chunk that brings no variants leaves the stored ones as they are.
pub struct NewPass {
    /// The sweep as the survey has completed it.
    pub sweep: Sweep,
    pub runs: Vec<Series>,
    /// Every chunk adds to every variant, so this is their number times the share of chunks done.
    pub variants_done: u64,
}

pub struct NewVariant {
    pub number: u32,
    pub variant: Variant,
    pub baseline_frame: Option<Bytes>,
    pub estimate: Estimate,
    pub details: Option<ProgramDetails>,
}

impl Store {
    /// Keeps what a sweep has learnt about its nodes.
    pub async fn set_sweep(&self, claim: &Claim, sweep: &Sweep) -> Result<()> {
        set_sweep(&mut *self.pool.acquire().await?, claim.key(), sweep).await
    }

    /// Storing a chunk a second time changes nothing.
    pub async fn add_chunk(&self, claim: &Claim, chunk: &NewChunk) -> Result<()> {
        let mut transaction = self.write().await?;
        let job = claim.key();
        let runs = chunk.pass.as_ref().map(|pass| &pass.runs[..]);
        if !insert_chunk(&mut transaction, job, chunk.number, &chunk.host, &chunk.conditions, runs)
            .await?
        {
            return Ok(());
        }
        if let Some(pass) = &chunk.pass {
            if !chunk.variants.is_empty() {
                sqlx::query("DELETE FROM variant WHERE job = ?")
                    .bind(job)
                    .execute(&mut *transaction)
                    .await?;
            }
            set_sweep(&mut transaction, job, &pass.sweep).await?;
        }
        for (number, params) in &chunk.points {
            insert_point(&mut transaction, job, *number, chunk.number, params).await?;
        }
        for variant in &chunk.variants {
            insert_variant(&mut transaction, job, variant).await?;
        }
        let count = sqlx::query(
            "UPDATE job SET variants = coalesce(?, variants), variants_done = coalesce(?, variants_done + ?), starts = 0 WHERE key = ?",
        );
        count
            .bind(chunk.pass.as_ref().map(|pass| pass.sweep.variants() as i64))
            .bind(chunk.pass.as_ref().map(|pass| pass.variants_done as i64))
            .bind(chunk.variants.len() as i64)
            .bind(job)
            .execute(&mut *transaction)
            .await?;
        sqlx::query("UPDATE job_data SET result = NULL WHERE job = ?")
            .bind(job)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// The number and conditions of each stored chunk, in the order in which they were measured.
    pub async fn chunks(&self, key: i64) -> Result<Vec<(u32, Conditions)>> {
        let select =
            sqlx::query_as("SELECT number, conditions FROM chunk WHERE job = ? ORDER BY rowid");
        let rows: Vec<(u32, Json<Conditions>)> = select.bind(key).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(number, Json(conditions))| (number, conditions)).collect())
    }

    pub async fn chunk_count(&self, key: i64) -> Result<u32> {
        Ok(sqlx::query_scalar("SELECT count(*) FROM chunk WHERE job = ?")
            .bind(key)
            .fetch_one(&self.pool)
            .await?)
    }

    /// The runs of each stored chunk of a program, in order.
    pub async fn passes(&self, key: i64) -> Result<Vec<Vec<Series>>> {
        let select = sqlx::query_scalar(
            "SELECT runs FROM chunk WHERE job = ? AND number > 0 AND runs IS NOT NULL ORDER BY number",
        );
        let passes: Vec<Json<Vec<Series>>> = select.bind(key).fetch_all(&self.pool).await?;
        Ok(passes.into_iter().map(|Json(runs)| runs).collect())
    }

    pub async fn hosts(&self, key: i64) -> Result<Vec<Host>> {
        let select = sqlx::query_scalar(
            "SELECT description FROM host WHERE key IN (SELECT host FROM chunk WHERE job = ?)",
        );
        let hosts: Vec<Json<Host>> = select.bind(key).fetch_all(&self.pool).await?;
        Ok(hosts.into_iter().map(|Json(host)| host).collect())
    }
}

async fn set_sweep(connection: &mut SqliteConnection, job: i64, sweep: &Sweep) -> Result<()> {
    let update = sqlx::query("UPDATE job_data SET input = ?, result = NULL WHERE job = ?");
    update.bind(Json(sweep)).bind(job).execute(connection).await?;
    Ok(())
}

/// False if the chunk was there already.
async fn insert_chunk(
    connection: &mut SqliteConnection,
    job: i64,
    number: u32,
    host: &Host,
    conditions: &Conditions,
    runs: Option<&[Series]>,
) -> Result<bool> {
    let known = sqlx::query_scalar(
        "INSERT INTO host (name, description) VALUES (?, ?) ON CONFLICT DO UPDATE SET name = name RETURNING key",
    );
    let host: i64 = known.bind(&host.name).bind(Json(host)).fetch_one(&mut *connection).await?;
    let insert = sqlx::query(
        "INSERT INTO chunk (job, number, host, conditions, runs) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
    );
    let insert =
        insert.bind(job).bind(number).bind(host).bind(Json(conditions)).bind(runs.map(Json));
    Ok(insert.execute(connection).await?.rows_affected() > 0)
}

pub(crate) async fn insert_point(
    connection: &mut SqliteConnection,
    job: i64,
    number: u32,
    chunk: u32,
    params: &Point,
) -> Result<()> {
    let insert = sqlx::query("INSERT INTO point (job, number, chunk, params) VALUES (?, ?, ?, ?)");
    insert.bind(job).bind(number).bind(chunk).bind(Json(params)).execute(connection).await?;
    Ok(())
}

pub(crate) async fn insert_variant(
    connection: &mut SqliteConnection,
    job: i64,
    new: &NewVariant,
) -> Result<()> {
    let variant = &new.variant;
    let frame = new.variant.frame;
    let samples = new.variant.samples();

    bind_estimate(sqlx::query(include_str!("sql/insert_variant.sql")), &new.estimate)
        .bind(job)
        .bind(new.number)
        .bind(variant.point)
        .bind(variant.status().to_string())
        .bind(matches!(variant.outcome, Outcome::SameCode(_)))
        .bind(frame.and_then(|frame| frame.bytes).map(size))
        .bind(new.baseline_frame.map(size))
        .bind(frame.map(|frame| frame.canary))
        .bind(frame.and_then(|frame| frame.probes))
        .bind(frame.map(|frame| size(frame.code_bytes)))
        .bind(&variant.detail)
        .bind(samples.map(|samples| samples.layouts_per_pass as i64))
        .bind(samples.map(|samples| samples.pilot_passes as i64))
        .bind(
            samples.map(|samples| {
                samples.ns.iter().flat_map(|ns| ns.to_le_bytes()).collect::<Vec<u8>>()
            }),
        )
        .bind(new.details.as_ref().map(Json))
        .execute(connection)
        .await?;
    Ok(())
}

/// A size as SQLite stores it.
fn size(bytes: Bytes) -> i64 {
    bytes.0 as i64
}
