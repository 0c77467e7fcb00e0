//! A job's progress as server-sent events. They are stored, so a client that reconnects misses none.

use crate::app::App;
use crate::problem::Problem;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{TryStreamExt, stream};
use model::jobs::JobEvent;

const LAST_EVENT_ID: &str = "Last-Event-ID";

/// Streams a job's `state` and `progress` events from the first, and ends when the job does.
#[utoipa::path(
    get, path = "/jobs/{id}/events",
    params(("id" = String, Path), ("Last-Event-ID" = Option<u32>, Header, description = "Go on after this event")),
    responses(
        (status = 200, body = JobEvent, content_type = "text/event-stream", description = "The data of each event"),
        (status = 204, description = "The job has ended, and there is no later event"),
        (status = 429, description = "Too many streams are open"),
    )
)]
pub async fn job_events(
    State(app): State<App>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let after = match headers.get(LAST_EVENT_ID).map(|last| last.to_str().ok()?.parse::<u32>().ok())
    {
        Some(None) => {
            return Err(Problem::field(
                StatusCode::BAD_REQUEST,
                LAST_EVENT_ID,
                "give the id of an event that you received",
            ));
        }
        last => i64::from(last.flatten().unwrap_or(0)),
    };
    let job = app.engine.job(&id).await?;
    // The one answer that stops a browser from reconnecting.
    if !job.state.is_active() && app.engine.events(&job, after).await?.is_empty() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let batches = stream::try_unfold(
        (app.open_stream()?, app, id, after),
        |(permit, app, id, after)| async move {
            let events = next_events(&app, &id, after).await?;
            let Some(&(last, ..)) = events.last() else { return Ok::<_, engine::Error>(None) };
            Ok(Some((
                stream::iter(events.into_iter().map(|event| Ok(to_event(event)))),
                (permit, app, id, last),
            )))
        },
    );
    Ok(Sse::new(batches.try_flatten().map_err(|error: engine::Error| error))
        .keep_alive(KeepAlive::default())
        .into_response())
}

/// Streams a sweep's state and progress, as for any job.
#[utoipa::path(
    get, path = "/sweeps/{id}/events",
    params(("id" = String, Path), ("Last-Event-ID" = Option<u32>, Header, description = "Go on after this event")),
    responses(
        (status = 200, body = JobEvent, content_type = "text/event-stream", description = "The data of each event"),
        (status = 204, description = "The sweep has ended, and there is no later event"),
        (status = 429, description = "Too many streams are open"),
    )
)]
pub async fn sweep_events(
    State(app): State<App>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (job, _) = app.engine.sweep(&id).await?;
    job_events(State(app), Path(job.id), headers).await
}

/// Waits for events. None come once the job has ended or the daemon is stopping.
async fn next_events(
    app: &App,
    id: &str,
    after: i64,
) -> engine::Result<Vec<(i64, String, JobEvent)>> {
    loop {
        // The state is read first, so that the events then include the one that ended the job.
        let job = app.engine.job(id).await?;
        let events = app.engine.events(&job, after).await?;
        if !events.is_empty() || !job.state.is_active() || app.stop.check().is_err() {
            return Ok(events);
        }
        tokio::time::sleep(engine::POLL).await;
    }
}

fn to_event((number, kind, data): (i64, String, JobEvent)) -> Event {
    Event::default().id(number.to_string()).event(kind).json_data(data).expect("an event is JSON")
}
