//! Jobs of every kind.

use super::submission::{Submission, created};
use crate::app::App;
use crate::policy;
use crate::problem::Problem;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use engine::Product;
use model::job::{Job, Kind};
use model::request::Request;
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct JobWithResult {
    #[serde(flatten)]
    job: Job,
    /// Null until the job is done, and for a sweep, whose results have routes of their own.
    result: Option<Product>,
}

/// Puts a job of any kind at the back of the queue.
#[utoipa::path(
    post, path = "/jobs",
    params(("Idempotency-Key" = Option<String>, Header, min_length = 1, max_length = 200, description = "Makes a repeat of this request give the same job")),
    request_body = Request,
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
    let once = submission.once.as_ref();
    if let Some(earlier) = engine.admit(once).await? {
        return Ok(created(earlier));
    }
    let job = match Request::read(&submission.document)? {
        Request::Sweep { spec } => {
            engine.enqueue(&submission.sweep(&app, *spec, "spec.").await?, once).await?
        }
        Request::Explain(asked) => {
            let question = engine
                .question(&asked.sweep, asked.filter())
                .await
                .map_err(|error| submission.locate("", error))?;
            policy::check(&app, &question.sweep.spec)?;
            engine.enqueue(&question, once).await?
        }
        Request::Split(asked) => {
            policy::check(&app, &asked.spec)?;
            let division = app
                .with_compilers(move |stop| {
                    engine::split::divide(asked, std::path::Path::new(""), stop)
                })
                .await;
            let is_own_field = |error: &engine::Error| matches!(error, engine::Error::Input(error) if matches!(error.field.as_deref(), Some("profile" | "budget" | "priority")));
            engine
                .enqueue(
                    &division.map_err(|error| {
                        submission.locate(if is_own_field(&error) { "" } else { "spec." }, error)
                    })?,
                    once,
                )
                .await?
        }
        Request::Study(asked) => {
            let spec = asked.spec();
            policy::check(&app, &spec)?;
            let design = app
                .with_compilers(move |stop| {
                    engine::study::design(spec, std::path::Path::new(""), stop)
                })
                .await;
            engine.enqueue(&design.map_err(|error| submission.locate("", error))?, once).await?
        }
        inquiry => {
            let examination =
                engine.examination(inquiry).await.map_err(|error| submission.locate("", error))?;
            policy::check_job(&app, engine::Input::kind(&examination), &examination.spec())?;
            engine.enqueue(&examination, once).await?
        }
    };
    Ok(created(job))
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
    let result = if job.kind == Kind::Sweep { None } else { app.engine.product(&job).await? };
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
