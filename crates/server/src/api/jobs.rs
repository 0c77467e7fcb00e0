//! Jobs of every kind.

use super::kinds::{JobRequest, JobResult};
use super::submission::{Submission, created};
use crate::app::App;
use crate::problem::Problem;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use model::jobs::Job;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct JobWithResult {
    #[serde(flatten)]
    job: Job,
    /// Null until the job is done, and for a sweep, whose results have routes of their own.
    #[schema(value_type = Option<JobResult>)]
    result: Option<Box<RawValue>>,
}

/// Puts a job of any kind at the back of the queue.
#[utoipa::path(
    post, path = "/jobs",
    params(("Idempotency-Key" = Option<String>, Header, min_length = 1, max_length = 200, description = "Makes a repeat of this request give the same job")),
    request_body = JobRequest,
    responses(
        (status = 201, body = Job, description = "It is stored, and will survive a restart"),
        (status = 422, description = "The request is wrong"),
        (status = 429, description = "The queue is full"),
    )
)]
pub async fn submit_job(
    State(app): State<App>,
    submission: Submission,
) -> Result<Response, Problem> {
    let engine = &app.engine;
    let idempotency = submission.idempotency.as_ref();
    if let Some(earlier) = engine.admit(idempotency).await? {
        return Ok(created(earlier));
    }
    let request = submission.document;
    let job = app.prepare(move |preparation| preparation.prepare(&request)).await?;
    Ok(created(engine.enqueue(&job, idempotency).await?))
}

/// Lists all jobs, newest first. Queued ones have their position and the time until they are done.
#[utoipa::path(get, path = "/jobs", responses((status = 200, body = Vec<Job>, description = "The jobs")))]
pub async fn list_jobs(State(app): State<App>) -> Result<Json<Vec<Job>>, Problem> {
    Ok(Json(app.engine.jobs().await?))
}

/// Gives a job, with its result once it is done.
#[utoipa::path(get, path = "/jobs/{id}", params(("id" = String, Path)), responses((status = 200, body = JobWithResult, description = "The job")))]
pub async fn get_job(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Json<JobWithResult>, Problem> {
    let job = app.engine.job(&id).await?;
    let product = if job.is_sweep() { None } else { app.engine.product(&job).await? };
    let result = match product {
        Some(product) => product.json().await,
        None => None,
    };
    Ok(Json(JobWithResult { job, result }))
}

/// Removes a job, with any sweeps that are a part of it.
#[utoipa::path(
    delete, path = "/jobs/{id}", params(("id" = String, Path)),
    responses((status = 204, description = "It is gone"), (status = 409, description = "It is running; cancel it first"))
)]
pub async fn delete_job(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    app.engine.delete(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Stops a job within two seconds.
#[utoipa::path(
    post, path = "/jobs/{id}/cancel", params(("id" = String, Path)),
    responses((status = 200, body = Job, description = "The job"), (status = 409, description = "It is already done or failed"))
)]
pub async fn cancel_job(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Json<Job>, Problem> {
    Ok(Json(app.engine.cancel(&id).await?))
}
