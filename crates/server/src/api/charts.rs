//! Charts as files.

use super::query::{Look, Query, Which};
use crate::app::App;
use crate::problem::Problem;
use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use model::job::Job;
use report::chart::{self, Drawing};

async fn draw(
    app: &App,
    job: &Job,
    Query(filter, look): Query<Look>,
    render: fn(&dyn Drawing) -> Result<Vec<u8>, chart::Error>,
) -> Result<Vec<u8>, Problem> {
    let product = app.engine.finished_product(job).await?;
    let _turn = app.chart_turn().await;
    let plot = product.drawing(look.into(), &filter).await.map_err(Problem::in_query)?;
    Ok(engine::blocking(move || render(&*plot)).await.map_err(report::html::Error::from)?)
}

async fn svg(app: &App, job: &Job, query: Query<Look>) -> Result<Response, Problem> {
    let svg = draw(app, job, query, |plot| chart::svg(plot).map(String::into_bytes)).await?;
    Ok(([(CONTENT_TYPE, "image/svg+xml")], svg).into_response())
}

async fn png(app: &App, job: &Job, query: Query<Look>) -> Result<Response, Problem> {
    Ok(([(CONTENT_TYPE, "image/png")], draw(app, job, query, chart::png).await?).into_response())
}

/// Draws time and overhead against frame size, as SVG.
#[utoipa::path(
    get, path = "/sweeps/{id}/chart.svg", params(("id" = String, Path), Which, Look),
    responses((status = 200, content_type = "image/svg+xml", description = "The chart"))
)]
pub async fn chart_svg(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<Look>,
) -> Result<Response, Problem> {
    svg(&app, &app.engine.sweep(&id).await?.0, query).await
}

/// Draws the same as PNG.
#[utoipa::path(
    get, path = "/sweeps/{id}/chart.png", params(("id" = String, Path), Which, Look),
    responses((status = 200, content_type = "image/png", description = "The chart"))
)]
pub async fn chart_png(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<Look>,
) -> Result<Response, Problem> {
    png(&app, &app.engine.sweep(&id).await?.0, query).await
}

/// Draws the charts of a job of any kind, as SVG.
#[utoipa::path(
    get, path = "/jobs/{id}/chart.svg",
    params(("id" = String, Path), Which, Look),
    responses((status = 200, content_type = "image/svg+xml", description = "The chart"), (status = 409, description = "The job has no result yet"))
)]
pub async fn job_chart_svg(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<Look>,
) -> Result<Response, Problem> {
    svg(&app, &app.engine.job(&id).await?, query).await
}

/// Draws the charts of a job of any kind, as PNG.
#[utoipa::path(
    get, path = "/jobs/{id}/chart.png",
    params(("id" = String, Path), Which, Look),
    responses((status = 200, content_type = "image/png", description = "The chart"), (status = 409, description = "The job has no result yet"))
)]
pub async fn job_chart_png(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<Look>,
) -> Result<Response, Problem> {
    png(&app, &app.engine.job(&id).await?, query).await
}
