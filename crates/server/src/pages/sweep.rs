//! A sweep's page: answers, charts and rows.

use super::address::Address;
use super::common::Page;
use super::job::Status;
use super::next::{self, Offer};
use crate::app::App;
use crate::guard::Access;
use crate::problem::Problem;
use askama::Template;
use axum::extract::{Path, RawQuery, State};
use axum::http::HeaderMap;
use axum::response::Html;
use axum::{Extension, Json};
use engine::Results;
use model::jobs::sweep::Summary;
use model::sweep::Sweep;
use model::sweep::filter::Column;
use model::sweep::row::{Row, Verdict};
use model::units;
use report::article::Block;
use report::chart::{self, Hit, Plot, View, Zoom};
use std::collections::BTreeSet;
use std::sync::Arc;
use strum::VariantNames;

const ROWS: u32 = 50;
/// Past this many variants the page comes first, and its script asks for the charts.
const CHARTED_AT_ONCE: u64 = 150_000;
/// The script sends `narrow` or `wide` in this header.
pub const SCREEN: &str = "coalmine-screen";

const COLUMNS: [(Column, &str); 8] = [
    (Column::Point, "Point"),
    (Column::Compiler, "Compiler"),
    (Column::Opt, "Level"),
    (Column::Profile, "Profile"),
    (Column::Frame, "Frame"),
    (Column::Time, "Time"),
    (Column::Overhead, "Overhead [95%]"),
    (Column::Verdict, "Verdict"),
];

#[derive(Template)]
#[template(path = "pages/sweep.html")]
struct SweepPage<'a> {
    summary: &'a Summary,
    sweep: &'a Sweep,
    status: Status<'a>,
    address: &'a Address,
    charts: Option<Charts>,
    /// The forest plots and means that stand in for curves, as HTML.
    program: Option<String>,
    offers: Vec<Offer>,
    allows_code: bool,
    rows: Vec<Row>,
    matching: u32,
}

struct Charts {
    plot: Plot,
    /// Each has its title, its SVG and its x-axis.
    tiles: Vec<(String, String, Zoom)>,
}

impl SweepPage<'_> {
    /// A program's rows have no frame, and need not hold a time.
    fn columns(&self) -> Vec<(Column, &str)> {
        let is_program = self.program.is_some();
        let columns = COLUMNS.into_iter().filter_map(|(column, label)| match column {
            Column::Frame if is_program => None,
            Column::Time if is_program => Some((column, "Measured")),
            _ => Some((column, label)),
        });
        columns.collect()
    }

    fn names(&self, name: fn(&model::jobs::sweep::Commands) -> String) -> Vec<String> {
        let mut seen = BTreeSet::new();
        self.summary
            .sweep
            .builds
            .iter()
            .map(name)
            .filter(|name| seen.insert(name.clone()))
            .collect()
    }

    fn compilers(&self) -> Vec<String> {
        self.names(|build| build.compiler.clone())
    }

    fn levels(&self) -> Vec<String> {
        self.names(|build| build.opt.to_string())
    }

    fn profiles(&self) -> Vec<String> {
        self.names(|build| build.profile.clone())
    }

    /// What is on the x-axis when nothing is chosen.
    fn x_default(&self) -> &str {
        let is_heat = self.charts.as_ref().is_some_and(|charts| charts.plot.is_heat());
        if is_heat { "as suits" } else { "frame size" }
    }

    /// The parameters that could go up the side of a heat map.
    fn sides(&self) -> Vec<String> {
        let along = self.address.view.x.as_ref().or(self.sweep.swept());
        self.sweep.changing().into_iter().filter(|name| Some(name) != along).collect()
    }

    /// The first few values of a parameter, to suggest.
    fn values(&self, name: &str) -> Vec<model::subject::param::Value> {
        self.sweep
            .spec
            .params
            .get(name)
            .into_iter()
            .flat_map(|values| values.expand())
            .take(50)
            .collect()
    }

    /// A row's cells, each with the name of its column.
    fn cells(&self, row: &Row) -> Vec<(&str, String)> {
        let mut cells = report::export::readable(row);
        cells[0] = report::row::point_label(self.summary, row);
        self.columns()
            .into_iter()
            .map(|(column, name)| (name, cells[column_index(column)].clone()))
            .collect()
    }

    fn shown_rows(&self) -> String {
        if self.rows.is_empty() {
            return "No rows".to_owned();
        }
        let skipped = u64::from(self.address.page * ROWS);
        let from = units::count(skipped + 1);
        let to = units::count(skipped + self.rows.len() as u64);
        format!("{from} to {to} of {}", units::count(self.matching.into()))
    }

    fn has_more_rows(&self) -> bool {
        (self.address.page + 1) * ROWS < self.matching
    }
}

fn column_index(column: Column) -> usize {
    COLUMNS.iter().position(|(known, _)| *known == column).expect("every column is listed")
}

fn tile_width(headers: &HeaderMap) -> f64 {
    if headers.get(SCREEN).is_some_and(|screen| screen == "narrow") {
        350.0
    } else {
        chart::TILE_WIDTH
    }
}

async fn open(
    app: &App,
    id: &str,
    query: Option<String>,
) -> Result<(Arc<Results>, Address), Problem> {
    let results = app.engine.results(id).await?;
    let mut address = Address::read(query).map_err(Problem::of_query)?;
    if address.view.is_zoomed() && !results.is_forest() {
        address.filter.zoom = results.zoom(&address.view).map_err(Problem::in_query)?;
    }
    address.filter.check(&results.sweep).map_err(Problem::of_query)?;
    Ok((Arc::new(results), address))
}

async fn plot(results: &Arc<Results>, address: &Address) -> Result<Plot, Problem> {
    let filter = address.chart_filter(results.sweep.swept());
    let results = results.clone();
    let view = address.view.clone();
    engine::blocking(move || results.plot(view, &filter)).await.map_err(Problem::in_query)
}

async fn charts(
    app: &App,
    results: &Arc<Results>,
    address: &Address,
    width: f64,
) -> Result<Charts, Problem> {
    let _permit = app.chart_permit().await;
    let plot = plot(results, address).await?;
    Ok(engine::blocking(move || draw_tiles(plot, width)).await?)
}

fn draw_tiles(plot: Plot, width: f64) -> Result<Charts, report::html::Error> {
    let mut tiles = Vec::new();
    for tile in plot.tiles(width) {
        tiles.push((tile.title(), chart::svg(&tile)?, tile.zoom()));
    }
    Ok(Charts { plot, tiles })
}

async fn program(
    app: &App,
    results: &Arc<Results>,
    address: &Address,
    rows: Vec<Row>,
) -> Result<String, Problem> {
    let _permit = app.chart_permit().await;
    let summary = results.summary.clone();
    let view = address.view.clone();
    Ok(engine::blocking(move || draw_program(&summary, &rows, &view)).await?)
}

fn draw_program(
    summary: &Summary,
    rows: &[Row],
    view: &View,
) -> Result<String, report::html::Error> {
    let charts = report::forests::charts(summary, rows, view);
    let mut blocks: Vec<_> = charts.into_iter().map(Block::Chart).collect();
    blocks.extend(report::suite::intervals(summary, rows, view));
    if !rows.is_empty() && summary.sweep.spec.program.single().is_some() {
        blocks.push(Block::Table(report::program::means(summary, rows)));
    }
    blocks.extend(report::program::timings(rows).into_iter().map(Block::Text));
    report::html::blocks(&blocks)
}

pub async fn page(
    State(app): State<App>,
    Extension(Access { may_change }): Extension<Access>,
    Path(id): Path<String>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Page {
    let (results, address) = open(&app, &id, query).await?;
    let summary = &results.summary;
    let job = &results.summary.sweep.job;
    let all_rows =
        if results.is_forest() { results.all_rows(Default::default()).await? } else { Vec::new() };
    let offers = if results.sweep.spec.is_program() {
        next::offers(&results.sweep, &all_rows)
    } else {
        Vec::new()
    };
    let drawing = async {
        Ok::<_, Problem>(if results.is_forest() {
            (None, Some(program(&app, &results, &address, all_rows).await?))
        } else if job.variants_done <= CHARTED_AT_ONCE || headers.contains_key(SCREEN) {
            (Some(charts(&app, &results, &address, tile_width(&headers)).await?), None)
        } else {
            (None, None)
        })
    };
    let (drawn, sorted) = tokio::join!(
        drawing,
        results.sorted(&address.filter, address.order, address.page * ROWS, ROWS)
    );
    let (charts, program) = drawn?;
    let (rows, matching) = sorted?;
    let status = Status { job, may_change };
    Ok(Html(
        SweepPage {
            summary,
            sweep: &results.sweep,
            status,
            address: &address,
            charts,
            program,
            offers,
            allows_code: app.settings.allow_code,
            rows,
            matching,
        }
        .render()?,
    ))
}

/// Where each variant was drawn in one tile of the page, and its values.
pub async fn hits(
    State(app): State<App>,
    Path((id, tile)): Path<(String, usize)>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Json<Vec<Hit>>, Problem> {
    let (results, address) = open(&app, &id, query).await?;
    let _permit = app.chart_permit().await;
    let plot = plot(&results, &address).await?;
    let width = tile_width(&headers);
    Ok(Json(
        engine::blocking(move || plot.tiles(width).get(tile).map(|tile| tile.hits()))
            .await
            .unwrap_or_default(),
    ))
}
