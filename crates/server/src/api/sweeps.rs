//! Submitting, planning, listing, stopping and removing sweeps.

use super::submission::{Submission, created};
use crate::app::App;
use crate::problem::Problem;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use engine::jobs::JobKind;
use model::jobs::Job;
use model::jobs::sweep::{Forecast, SweepInfo};
use model::sweep::spec::Spec;

/// Checks a spec, and puts its sweep at the back of the queue.
#[utoipa::path(
    post, path = "/sweeps",
    params(("Idempotency-Key" = Option<String>, Header, min_length = 1, max_length = 200, description = "Makes a repeat of this request give the same sweep")),
    request_body(content((Spec = "application/json"), (Spec = "application/toml"))),
    responses(
        (status = 201, body = Job, description = "It is stored, and will survive a restart"),
        (status = 413, description = "The body is past its limit"),
        (status = 422, description = "The spec is wrong, or the key came with another request before"),
        (status = 429, description = "The queue is full"),
    )
)]
pub async fn submit_sweep(
    State(app): State<App>,
    submission: Submission,
) -> Result<Response, Problem> {
    let idempotency = submission.idempotency.as_ref();
    if let Some(earlier) = app.engine.admit(idempotency).await? {
        return Ok(created(earlier));
    }
    let sweep = submission.sweep(&app).await?;
    Ok(created(app.engine.enqueue(&sweep.new_job(), idempotency).await?))
}

/// Says what a spec would do. Nothing is measured or stored.
#[utoipa::path(
    post, path = "/plans",
    request_body(content((Spec = "application/json"), (Spec = "application/toml"))),
    responses((status = 200, body = Forecast, description = "The counts, commands and expected time"), (status = 422, description = "The spec is wrong"))
)]
pub async fn plan(
    State(app): State<App>,
    submission: Submission,
) -> Result<Json<Forecast>, Problem> {
    Ok(Json(engine::sweep::plan::forecast(&submission.planned_sweep(&app).await?)))
}

/// Lists the sweeps, newest first.
#[utoipa::path(get, path = "/sweeps", responses((status = 200, body = Vec<Job>, description = "The sweeps")))]
pub async fn list_sweeps(State(app): State<App>) -> Result<Json<Vec<Job>>, Problem> {
    Ok(Json(app.engine.jobs().await?.into_iter().filter(|job| job.is_sweep()).collect()))
}

/// Gives a sweep's state, place in the queue, spec and commands.
#[utoipa::path(get, path = "/sweeps/{id}", params(("id" = String, Path)), responses((status = 200, body = SweepInfo, description = "The sweep")))]
pub async fn get_sweep(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Json<SweepInfo>, Problem> {
    let (job, sweep) = app.engine.sweep(&id).await?;
    Ok(Json(engine::sweep::read::describe(job, &sweep)))
}

/// Removes a sweep and its results.
#[utoipa::path(
    delete, path = "/sweeps/{id}", params(("id" = String, Path)),
    responses((status = 204, description = "It is gone"), (status = 409, description = "It is running; cancel it first"))
)]
pub async fn delete_sweep(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    app.engine.delete(&app.engine.sweep(&id).await?.0.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Stops a sweep within two seconds. Its finished chunks are kept.
#[utoipa::path(
    post, path = "/sweeps/{id}/cancel", params(("id" = String, Path)),
    responses((status = 200, body = Job, description = "The sweep"), (status = 409, description = "It is already done or failed"))
)]
pub async fn cancel_sweep(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Json<Job>, Problem> {
    Ok(Json(app.engine.cancel(&app.engine.sweep(&id).await?.0.id).await?))
}

/// Puts a stopped sweep at the back of the queue, to measure what it lacks.
#[utoipa::path(
    post, path = "/sweeps/{id}/resume", params(("id" = String, Path)),
    responses(
        (status = 200, body = Job, description = "The sweep"),
        (status = 409, description = "It is done, or its compiler, harness or processor has changed"),
        (status = 429, description = "The queue is full"),
    )
)]
pub async fn resume_sweep(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Json<Job>, Problem> {
    let (job, sweep) = app.engine.sweep(&id).await?;
    // The CLI may have stored it, with code that this daemon would not have taken.
    app.allow(&sweep.spec)?;
    Ok(Json(app.engine.requeue(&job).await?))
}
