//! A sweep's rows, which can be read while it runs.

use super::query::{FilterParams, PageParams, Query};
use crate::app::App;
use crate::problem::Problem;
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{AppendHeaders, Html, IntoResponse, Response};
use engine::Results;
use engine::sweep::read::Detail;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use model::jobs::sweep::Summary;
use model::jobs::trim::Trim;
use model::sweep::comparison::Comparison;
use model::sweep::filter::Filter;
use model::sweep::row::Row;
use report::Format;
use report::export::Export;
use utoipa::ToSchema;

/// What `Export` writes a part at a time.
#[derive(ToSchema)]
#[schema(as = Results)]
#[expect(dead_code, reason = "it only describes the answer")]
struct ResultsBody {
    #[serde(flatten)]
    summary: Summary,
    results: Vec<Row>,
    /// With `limit`: the `after` of the next page, or null on the last.
    next: Option<String>,
}

async fn open(app: &App, id: &str, filter: &Filter) -> Result<Results, Problem> {
    let results = app.engine.results_to_share(id).await?;
    filter.check(&results.sweep).map_err(Problem::of_query)?;
    Ok(results)
}

async fn export(
    app: &App,
    id: &str,
    Query(filter, page): Query<PageParams>,
    format: Format,
    media_type: &'static str,
) -> Result<Response, Problem> {
    let results = open(app, id, &filter).await?;
    let from = page.after.map_or(0, |after| after + 1);
    let (mut export, head) = Export::begin(&results.summary, format);
    if let Some(limit) = page.limit {
        let (rows, next) = results.page(&filter, from, limit).await?;
        let body = head + &export.rows(&rows) + &export.end_page(next.as_deref());
        return Ok((
            [(CONTENT_TYPE, media_type)],
            AppendHeaders(next.map(|next| ("next-after", next))),
            body,
        )
            .into_response());
    }
    let permit = app.open_stream()?;
    let end = export.end();
    let rows = results.rows_from(filter, from).map_ok(move |rows| {
        // The stream holds the permit until it is dropped.
        let _permit = &permit;
        export.rows(&rows)
    });
    let body =
        stream::once(future::ok(head)).chain(rows).chain(stream::once(future::ok(end.to_owned())));
    Ok(([(CONTENT_TYPE, media_type)], Body::from_stream(body)).into_response())
}

/// Gives a sweep's findings, warnings and rows. Verdicts are provisional until it is done.
#[utoipa::path(
    get, path = "/sweeps/{id}/results", params(("id" = String, Path), FilterParams, PageParams),
    responses((status = 200, body = ResultsBody, description = "The rows, in the order of their ids"), (status = 429, description = "Too many streams are open"))
)]
pub async fn results(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<PageParams>,
) -> Result<Response, Problem> {
    export(&app, &id, query, Format::Json, "application/json").await
}

/// Gives the rows as CSV. The header `Next-After` names the next page, if there is one.
#[utoipa::path(
    get, path = "/sweeps/{id}/results.csv", params(("id" = String, Path), FilterParams, PageParams),
    responses((status = 200, body = String, content_type = "text/csv", description = "The rows"), (status = 429, description = "Too many streams are open"))
)]
pub async fn results_csv(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<PageParams>,
) -> Result<Response, Problem> {
    export(&app, &id, query, Format::Csv, "text/csv; charset=utf-8").await
}

/// Gives the findings and the rows as Markdown.
#[utoipa::path(
    get, path = "/sweeps/{id}/results.md", params(("id" = String, Path), FilterParams, PageParams),
    responses((status = 200, body = String, content_type = "text/markdown", description = "The findings and rows"), (status = 429, description = "Too many streams are open"))
)]
pub async fn results_markdown(
    State(app): State<App>,
    Path(id): Path<String>,
    query: Query<PageParams>,
) -> Result<Response, Problem> {
    export(&app, &id, query, Format::Markdown, "text/markdown; charset=utf-8").await
}

/// Gives a job's result as one HTML file that needs no other.
#[utoipa::path(
    get, path = "/jobs/{id}/report.html", params(("id" = String, Path)),
    responses((status = 200, body = String, content_type = "text/html", description = "The report"), (status = 409, description = "The job has no result yet"))
)]
pub async fn report(State(app): State<App>, Path(id): Path<String>) -> Result<Response, Problem> {
    let job = app.engine.job(&id).await?;
    let _permit = app.chart_permit().await;
    let page = app.engine.finished_product(&job).await?.report().await?;
    // As a page of ours it could not use its own style sheet.
    let saved = format!("attachment; filename=\"{}-{}.html\"", job.kind, job.id);
    Ok(([(CONTENT_DISPOSITION, saved)], Html(page)).into_response())
}

/// Gives the result of any job but a sweep as Markdown.
#[utoipa::path(
    get, path = "/jobs/{id}/report.md", params(("id" = String, Path)),
    responses((status = 200, body = String, content_type = "text/markdown", description = "The result"), (status = 409, description = "The job has no result yet"))
)]
pub async fn report_markdown(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let job = app.engine.job(&id).await?;
    let text = app.engine.finished_product(&job).await?.text(&job, Format::Markdown, true).await;
    let Some(text) = text else {
        let detail = format!("a sweep's Markdown is at /sweeps/{id}/results.md");
        return Err(Problem::field(StatusCode::NOT_FOUND, "id", detail));
    };
    Ok(([(CONTENT_TYPE, "text/markdown; charset=utf-8")], text).into_response())
}

/// Gives the attributes that a trim found, as a patch for the top of the source.
#[utoipa::path(
    get, path = "/jobs/{id}/patch", params(("id" = String, Path)),
    responses((status = 200, body = String, content_type = "text/x-diff", description = "The patch"), (status = 404, description = "The job has no patch"), (status = 409, description = "The job has no result yet"))
)]
pub async fn patch(State(app): State<App>, Path(id): Path<String>) -> Result<Response, Problem> {
    let job = app.engine.job(&id).await?;
    let product = app.engine.finished_product(&job).await?;
    let Some(patch) = product.downcast().and_then(Trim::patch) else {
        let detail = "only a trim that found attributes to add has a patch";
        return Err(Problem::field(StatusCode::NOT_FOUND, "id", detail));
    };
    let saved = format!("attachment; filename=\"trim-{}.patch\"", job.id);
    Ok(([(CONTENT_TYPE, "text/x-diff".to_owned()), (CONTENT_DISPOSITION, saved)], patch.to_vec())
        .into_response())
}

/// Gives one row with its C, its commands and its time in each layout.
#[utoipa::path(
    get, path = "/sweeps/{id}/variants/{variant}", params(("id" = String, Path), ("variant" = String, Path, description = "A row's id")),
    responses((status = 200, body = Detail, description = "The variant"))
)]
pub async fn variant(
    State(app): State<App>,
    Path((id, variant)): Path<(String, String)>,
) -> Result<Json<Detail>, Problem> {
    Ok(Json(app.engine.variant(&id, &variant).await?))
}

/// Set two sweeps side by side.
#[utoipa::path(
    get, path = "/sweeps/{id}/compare/{other}",
    params(("id" = String, Path, description = "Sweep A"), ("other" = String, Path, description = "Sweep B")),
    responses(
        (status = 200, body = Comparison, description = "B's overheads less A's"),
        (status = 422, description = "They have no row in common, or one is too large"),
    )
)]
pub async fn compare(
    State(app): State<App>,
    Path((id, other)): Path<(String, String)>,
) -> Result<Json<Comparison>, Problem> {
    let _permit = app.chart_permit().await;
    Ok(Json(app.engine.compare(&id, &other).await?))
}
