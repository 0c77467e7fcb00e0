//! A page of rows in any order, for tables that people read.

use crate::rows::{is_wanted, only_points, only_variants};
use crate::{Result, Store};
use model::sweep::Sweep;
use model::sweep::build::Build;
use model::sweep::filter::{Column, Filter, SortOrder};
use model::sweep::row::Row;
use sqlx::{QueryBuilder, Sqlite};

impl Store {
    /// Up to `limit` matching rows after the first `skip`, and how many match in all.
    pub async fn sorted_rows(
        &self,
        key: i64,
        sweep: &Sweep,
        filter: &Filter,
        order: SortOrder,
        skip: u32,
        limit: u32,
    ) -> Result<(Vec<Row>, u32)> {
        let total = matching("count(*)", key, sweep, filter)
            .build_query_scalar()
            .fetch_one(&self.pool)
            .await?;
        let mut query = matching("number", key, sweep, filter);
        let direction = if order.is_descending { "DESC" } else { "ASC" };
        query.push(format!(" ORDER BY {} {direction} NULLS LAST, ", expression(order.by, sweep)));
        query.push("number LIMIT ").push_bind(limit).push(" OFFSET ").push_bind(skip);
        let mut rows = Vec::new();
        for number in query.build_query_scalar().fetch_all(&self.pool).await? {
            let one = Filter { variant: Some(number), ..Filter::default() };
            rows.extend(self.rows(key, sweep, &one, number, 1).await?);
        }
        Ok((rows, total))
    }
}

fn matching(what: &str, key: i64, sweep: &Sweep, filter: &Filter) -> QueryBuilder<Sqlite> {
    let mut query = QueryBuilder::new(format!("SELECT {what} FROM variant WHERE job = "));
    query.push_bind(key);
    let builds = sweep.builds.indices().filter(|&build| is_wanted(sweep, build, filter));
    let builds: Vec<String> = builds.map(|build| build.index().to_string()).collect();
    if builds.len() < sweep.builds.len() {
        query.push(format!(" AND number / {} IN ({})", sweep.points, builds.join(", ")));
    }
    only_variants(&mut query, filter);
    if !filter.params.is_empty() || filter.zoom.param.is_some() {
        query.push(" AND point IN (SELECT number FROM point WHERE job = ").push_bind(key);
        only_points(&mut query, filter);
        query.push(")");
    }
    query
}

/// It holds no text but our own: a build's name goes in as its rank among the builds.
fn expression(column: Column, sweep: &Sweep) -> String {
    match column {
        Column::Compiler => ranked(sweep, |build| sweep.compiler_name(build).to_owned()),
        Column::Opt => ranked(sweep, |build| build.opt.to_string()),
        Column::Profile => ranked(sweep, |build| build.profile.clone()),
        Column::Point => "point".to_owned(),
        Column::Frame => "frame_bytes".to_owned(),
        Column::Time => "ns".to_owned(),
        Column::Overhead => "overhead_pct".to_owned(),
        Column::Verdict => "coalesce(verdict, status)".to_owned(),
    }
}

/// An expression for the rank of a variant's build, when the builds are sorted by `name`.
fn ranked(sweep: &Sweep, name: impl Fn(&Build) -> String) -> String {
    let names: Vec<String> = sweep.builds.iter().map(name).collect();
    let mut cases = Vec::new();
    for (build, name) in names.iter().enumerate() {
        let rank = names.iter().filter(|other| *other < name).count();
        cases.push(format!("WHEN {build} THEN {rank}"));
    }
    format!("CASE number / {} {} END", sweep.points, cases.join(" "))
}
