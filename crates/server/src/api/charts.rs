//! Charts as files.

use super::query::{ChartParams, FilterParams, Query};
use crate::app::App;
use crate::problem::Problem;
use axum::extract::{Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use engine::jobs::Picture;
use model::jobs::Job;

async fn draw(
    app: &App,
    job: &Job,
    Query(filter, chart): Query<ChartParams>,
    picture: Picture,
) -> Result<Response, Problem> {
    let product = app.engine.finished_product(job).await?;
    let _permit = app.chart_permit().await;
    let bytes = product.picture(picture, chart.into(), filter).await.map_err(Problem::in_query)?;
    let media_type = match picture {
        Picture::Svg => "image/svg+xml",
        Picture::Png => "image/png",
    };
    Ok(([(CONTENT_TYPE, media_type)], bytes).into_response())
}

/// Draws time and overhead against frame size, as SVG.
#[utoipa::path(
    get, path = "/sweeps/{id}/chart.svg", params(("id" = String, Path), FilterParams, ChartParams),
    responses((status = 200, content_type = "image/svg+xml", description = "The chart"))
)]
pub async fn chart_svg(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<ChartParams>,
) -> Result<Response, Problem> {
    draw(&app, &app.engine.sweep(&id).await?.0, query, Picture::Svg).await
}

/// Draws the same as PNG.
#[utoipa::path(
    get, path = "/sweeps/{id}/chart.png", params(("id" = String, Path), FilterParams, ChartParams),
    responses((status = 200, content_type = "image/png", description = "The chart"))
)]
pub async fn chart_png(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<ChartParams>,
) -> Result<Response, Problem> {
    draw(&app, &app.engine.sweep(&id).await?.0, query, Picture::Png).await
}

/// Draws the charts of a job of any kind, as SVG.
#[utoipa::path(
    get, path = "/jobs/{id}/chart.svg",
    params(("id" = String, Path), FilterParams, ChartParams),
    responses((status = 200, content_type = "image/svg+xml", description = "The chart"), (status = 409, description = "The job has no result yet"))
)]
pub async fn job_chart_svg(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<ChartParams>,
) -> Result<Response, Problem> {
    draw(&app, &app.engine.job(&id).await?, query, Picture::Svg).await
}

/// Draws the charts of a job of any kind, as PNG.
#[utoipa::path(
    get, path = "/jobs/{id}/chart.png",
    params(("id" = String, Path), FilterParams, ChartParams),
    responses((status = 200, content_type = "image/png", description = "The chart"), (status = 409, description = "The job has no result yet"))
)]
pub async fn job_chart_png(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<ChartParams>,
) -> Result<Response, Problem> {
    draw(&app, &app.engine.job(&id).await?, query, Picture::Png).await
}
