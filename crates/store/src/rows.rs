//! Result rows, filtered and a page at a time.

use crate::{Result, Store, parse};
use model::ids::BuildId;
use model::subject::param::Point;
use model::sweep::Sweep;
use model::sweep::filter::{Filter, Zoom};
use model::sweep::row::Row;
use model::sweep::variant::Status;
use model::units::Bytes;
use sqlx::sqlite::SqliteRow;
use sqlx::types::Json;
use sqlx::{QueryBuilder, Row as _, Sqlite};
use std::ops::Range;

impl Store {
    /// Up to `limit` rows in the order of their ids, starting at the variant numbered `from`.
    pub async fn rows(
        &self,
        key: i64,
        sweep: &Sweep,
        filter: &Filter,
        from: u32,
        limit: usize,
    ) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for build in sweep.builds.indices().filter(|&build| is_wanted(sweep, build, filter)) {
            let numbers =
                sweep.variant_number(0, build).max(from)..sweep.variant_number(0, build + 1);
            if !numbers.is_empty() && rows.len() < limit {
                let found = select(key, numbers, filter, limit - rows.len())
                    .build()
                    .fetch_all(&self.pool)
                    .await?;
                let flags = sweep.builds[build].recipe().map(|recipe| recipe.flags());
                for stored in &found {
                    rows.push(row(stored, sweep, flags.clone())?);
                }
            }
        }
        Ok(rows)
    }
}

pub(crate) fn is_wanted(sweep: &Sweep, build: BuildId, filter: &Filter) -> bool {
    fn admits<T: PartialEq>(list: &[T], value: &T) -> bool {
        list.is_empty() || list.contains(value)
    }
    let is_hidden = filter.hidden.iter().any(|name| {
        *name == sweep.builds[build].profile || *name == sweep.compiler_and_level(build)
    });
    let build = &sweep.builds[build];
    !is_hidden
        && admits(&filter.compilers, &sweep.compiler_name(build).to_owned())
        && (admits(&filter.opts, &build.opt) || admits(&filter.opts, &build.spec_opt))
        && admits(&filter.profiles, &build.profile)
}

fn select(key: i64, numbers: Range<u32>, filter: &Filter, limit: usize) -> QueryBuilder<Sqlite> {
    // Left to itself, SQLite reads every row in order to find the few that have a rare value.
    let index = match (filter.statuses.len(), filter.verdicts.len()) {
        (_, 1) => "INDEXED BY variant_by_verdict",
        (1, _) => "INDEXED BY variant_by_status",
        _ => "",
    };
    let mut query = QueryBuilder::new(format!(include_str!("sql/select_rows.sql"), index = index));
    query.push("WHERE variant.job = ").push_bind(key);
    query
        .push(" AND variant.number >= ")
        .push_bind(numbers.start)
        .push(" AND variant.number < ")
        .push_bind(numbers.end);
    only_variants(&mut query, filter);
    only_points(&mut query, filter);
    query.push(" ORDER BY variant.number LIMIT ").push_bind(limit as i64);
    query
}

/// Adds the filter's conditions on the table `variant`.
pub(crate) fn only_variants(query: &mut QueryBuilder<Sqlite>, filter: &Filter) {
    let statuses: Vec<String> = filter.statuses.iter().map(ToString::to_string).collect();
    let verdicts: Vec<String> = filter.verdicts.iter().map(ToString::to_string).collect();
    for (column, values) in [("status", statuses), ("verdict", verdicts)] {
        if !values.is_empty() {
            let mut list = query.push(format!(" AND {column} IN (")).separated(", ");
            for value in values {
                list.push_bind(value);
            }
            query.push(")");
        }
    }
    if let Some(number) = filter.variant {
        query.push(" AND variant.number = ").push_bind(number);
    }
    if filter.zoom.param.is_none() {
        in_view(query, "coalesce(baseline_frame_bytes, frame_bytes)", &filter.zoom);
    }
}

fn in_view(query: &mut QueryBuilder<Sqlite>, x: &str, zoom: &Zoom) {
    for (relation, end) in [(">=", zoom.from), ("<=", zoom.to)] {
        if let Some(end) = end {
            query.push(format!(" AND {x} {relation} ")).push_bind(end);
        }
    }
}

/// Adds the filter's conditions on the table `point`.
pub(crate) fn only_points(query: &mut QueryBuilder<Sqlite>, filter: &Filter) {
    for (name, value) in &filter.params {
        query
            .push(" AND EXISTS (SELECT 1 FROM json_each(point.params) WHERE key = ")
            .push_bind(name.clone());
        query.push(" AND CAST(value AS TEXT) = ").push_bind(value.to_string()).push(")");
    }
    if let Some(name) = &filter.zoom.param {
        query
            .push(" AND EXISTS (SELECT 1 FROM json_each(point.params) WHERE key = ")
            .push_bind(name.clone());
        in_view(query, "value", &filter.zoom);
        query.push(")");
    }
}

fn row(stored: &SqliteRow, sweep: &Sweep, flags: Option<String>) -> Result<Row> {
    let number: u32 = stored.try_get("number")?;
    let build = &sweep.builds[sweep.locate(number).1];

    let status = parse(stored.try_get("status")?)?;
    let mut details: Vec<String> =
        stored.try_get::<Option<String>, _>("detail")?.into_iter().collect();
    if status == Status::Ok
        && let Some(recipe) = build.recipe()
    {
        details.extend(recipe.left_out.iter().map(|member| format!("without {member}")));
    }
    let program: Option<Json<model::sweep::runs::ProgramDetails>> = stored.try_get("program")?;
    let row = Row {
        program: None,
        id: number.to_string(),
        host: stored.try_get("host")?,
        params: stored.try_get::<Json<Point>, _>("params")?.0,
        compiler: sweep.compiler_name(build).to_owned(),
        opt: build.opt,
        profile: build.profile.clone(),
        baseline: sweep.builds[build.baseline].profile.clone(),
        status,
        detail: (!details.is_empty()).then(|| details.join("; ")),
        flags,
        frame_bytes: size(stored, "frame_bytes")?,
        canary: stored.try_get("canary")?,
        probes: stored.try_get("probes")?,
        code_bytes: size(stored, "code_bytes")?,
        metric: "time".to_owned(),
        unit: "ns".to_owned(),
        value: stored.try_get("ns")?,
        ns: stored.try_get("ns")?,
        baseline_ns: stored.try_get("baseline_ns")?,
        overhead_ns: stored.try_get("overhead_ns")?,
        low_ns: stored.try_get("low_ns")?,
        high_ns: stored.try_get("high_ns")?,
        overhead_pct: stored.try_get("overhead_pct")?,
        low_pct: stored.try_get("low_pct")?,
        high_pct: stored.try_get("high_pct")?,
        verdict: stored.try_get::<Option<&str>, _>("verdict")?.map(parse).transpose()?,
        baseline_frame_bytes: size(stored, "baseline_frame_bytes")?,
        spec_opt: build.spec_opt,
        passes: stored.try_get("passes")?,
    };
    Ok(match program {
        Some(Json(details)) => details.complete(row),
        None => row,
    })
}

fn size(row: &SqliteRow, column: &str) -> Result<Option<Bytes>> {
    Ok(row.try_get::<Option<u64>, _>(column)?.map(Bytes))
}
