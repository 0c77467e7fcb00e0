//! Variants as they were measured, for analysis, and the estimates that it writes back.

use crate::{Result, Store, Writer, parse};
use model::ids::BuildId;
use model::subject::param::Point;
use model::sweep::Sweep;
use model::sweep::row::{Estimate, Verdict};
use model::sweep::runs::ProgramDetails;
use model::sweep::variant::{Frame, Outcome, Samples, Status, Variant};
use model::units::Bytes;
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteRow};
use sqlx::types::Json;
use sqlx::{Row, Sqlite};
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct StoredVariant {
    pub variant: Variant,
    pub chunk: u32,
    pub params: Point,
    pub verdict: Option<Verdict>,
    pub details: Option<ProgramDetails>,
}

impl Store {
    /// A build's stored variants at a range of points, in order.
    pub async fn variants(
        &self,
        key: i64,
        sweep: &Sweep,
        build: BuildId,
        points: Range<u32>,
    ) -> Result<Vec<StoredVariant>> {
        let [from, to] = [points.start, points.end.min(sweep.points)]
            .map(|point| sweep.variant_number(point, build));
        let select =
            sqlx::query(include_str!("sql/select_variants.sql")).bind(key).bind(from).bind(to);
        select.fetch_all(&self.pool).await?.iter().map(|row| stored_variant(row, sweep)).collect()
    }

    /// Replaces the estimates of variants, each given by its number.
    pub async fn set_estimates(&self, writer: Writer, estimates: &[(u32, Estimate)]) -> Result<()> {
        // In parts, so that no other writer waits long.
        for part in estimates.chunks(5000) {
            let Some(mut transaction) = self.write_as(writer).await? else { break };
            for (number, estimate) in part {
                let update =
                    bind_estimate(sqlx::query(include_str!("sql/update_estimate.sql")), estimate);
                update.bind(writer.key).bind(number).execute(&mut *transaction).await?;
            }
            transaction.commit().await?;
        }
        Ok(())
    }
}

type Statement<'a> = Query<'a, Sqlite, SqliteArguments>;

pub(crate) fn bind_estimate<'a>(statement: Statement<'a>, estimate: &Estimate) -> Statement<'a> {
    let statement = statement
        .bind(estimate.verdict.map(|verdict| verdict.to_string()))
        .bind(estimate.ns)
        .bind(estimate.baseline_ns);
    let intervals = [
        estimate.overhead.map(|overhead| overhead.ns),
        estimate.overhead.map(|overhead| overhead.pct),
    ];
    intervals.into_iter().fold(statement, |statement, interval| {
        statement
            .bind(interval.map(|i| i.value))
            .bind(interval.map(|i| i.low))
            .bind(interval.map(|i| i.high))
    })
}

fn stored_variant(row: &SqliteRow, sweep: &Sweep) -> Result<StoredVariant> {
    let (point, build) = sweep.locate(row.try_get("number")?);
    let samples = match row.try_get::<Option<&[u8]>, _>("samples")? {
        Some(bytes) => Some(Samples {
            layouts_per_pass: row.try_get::<u32, _>("layouts_per_pass")? as usize,
            pilot_passes: row.try_get::<u32, _>("pilot_passes")? as usize,
            ns: bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect(),
        }),
        None => None,
    };
    let outcome = match (parse(row.try_get("status")?)?, row.try_get("same_code")?, samples) {
        (Status::Ok, false, Some(samples)) => Outcome::Timed(samples),
        (Status::Ok, _, samples) => Outcome::SameCode(samples),
        (failure, ..) => Outcome::Failed(failure),
    };
    let frame = match row.try_get::<Option<u64>, _>("code_bytes")? {
        Some(code_bytes) => Some(Frame {
            bytes: row.try_get::<Option<u64>, _>("frame_bytes")?.map(Bytes),
            canary: row.try_get("canary")?,
            probes: row.try_get("probes")?,
            code_bytes: Bytes(code_bytes),
        }),
        None => None,
    };
    Ok(StoredVariant {
        variant: Variant { point, build, outcome, frame, detail: row.try_get("detail")? },
        chunk: row.try_get("chunk")?,
        details: row.try_get::<Option<Json<ProgramDetails>>, _>("program")?.map(|json| json.0),
        params: row.try_get::<Json<Point>, _>("params")?.0,
        verdict: row.try_get::<Option<&str>, _>("verdict")?.map(parse).transpose()?,
    })
}
