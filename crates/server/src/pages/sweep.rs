//! A sweep's page: answers, charts and rows.

use super::Page;
use super::address::Address;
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
use report::chart::{self, Hit, Plot, Zoom};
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
        let of_program = |(column, label)| match column {
            Column::Frame => None,
            Column::Time => Some((column, "Measured")),
            _ => Some((column, label)),
        };
        COLUMNS
            .into_iter()
            .filter_map(
                |column| if self.program.is_some() { of_program(column) } else { Some(column) },
            )
            .collect()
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
        cells[0] = report::program::point_label(self.summary, row);
        let place = |column| {
            COLUMNS.iter().position(|(known, _)| *known == column).expect("it is one of them")
        };
        self.columns()
            .into_iter()
            .map(|(column, name)| (name, cells[place(column)].clone()))
            .collect()
    }

    fn shown_rows(&self) -> String {
        let first = u64::from(self.address.page * ROWS);
        let [from, to, all] =
            [first + 1, first + self.rows.len() as u64, self.matching.into()].map(units::count);
        if self.rows.is_empty() { "No rows".to_owned() } else { format!("{from} to {to} of {all}") }
    }

    fn has_more_rows(&self) -> bool {
        (self.address.page + 1) * ROWS < self.matching
    }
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
    if address.view.from.or(address.view.to).is_some() && !results.is_forest() {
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
    let _turn = app.chart_turn().await;
    let plot = plot(results, address).await?;
    let draw = move || {
        let tiles = plot
            .tiles(width)
            .into_iter()
            .map(|tile| Ok((tile.title(), chart::svg(&tile)?, tile.zoom())));
        Ok::<_, report::html::Error>(Charts {
            tiles: tiles.collect::<Result<_, chart::Error>>()?,
            plot,
        })
    };
    Ok(engine::blocking(draw).await?)
}

async fn program(
    app: &App,
    results: &Arc<Results>,
    address: &Address,
    rows: Vec<Row>,
) -> Result<String, Problem> {
    let _turn = app.chart_turn().await;
    let summary = results.summary.clone();
    let view = address.view.clone();
    let draw = move || {
        let charts = report::forests::charts(&summary, &rows, &view).into_iter().map(Block::Chart);
        let means = (!rows.is_empty() && summary.sweep.spec.program.single().is_some())
            .then(|| Block::Table(report::program::means(&summary, &rows)));
        let intervals = report::suite::intervals(&summary, &rows, &view);
        let timings = report::program::timings(&rows).into_iter().map(Block::Text);
        report::html::blocks(
            &charts.chain(intervals).chain(means).chain(timings).collect::<Vec<_>>(),
        )
    };
    Ok(engine::blocking(draw).await?)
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
        Ok::<_, Problem>(
            match job.variants_done <= CHARTED_AT_ONCE || headers.contains_key(SCREEN) {
                _ if results.is_forest() => {
                    (None, Some(program(&app, &results, &address, all_rows).await?))
                }
                true => (Some(charts(&app, &results, &address, tile_width(&headers)).await?), None),
                false => (None, None),
            },
        )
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
    let _turn = app.chart_turn().await;
    let plot = plot(&results, &address).await?;
    let width = tile_width(&headers);
    Ok(Json(
        engine::blocking(move || plot.tiles(width).get(tile).map(|tile| tile.hits()))
            .await
            .unwrap_or_default(),
    ))
}
