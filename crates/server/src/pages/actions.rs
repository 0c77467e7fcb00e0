//! What the pages' buttons do. Each leads on to a page.

use super::common::link;
use crate::app::App;
use crate::pairs::Pairs;
use crate::problem::Problem;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::Redirect;
use engine::jobs::JobKind;
use model::input::document::{Data, Document};
use model::jobs::study::StudyRequest;
use model::sweep::filter::Filter;
use model::sweep::preset::Preset;
use model::sweep::spec::Spec;

type NextPage = Result<Redirect, Problem>;

/// To the page with the button, so that its view is kept.
fn back(headers: &HeaderMap, otherwise: &str) -> Redirect {
    let from =
        headers.get(header::REFERER).and_then(|from| from.to_str().ok()?.parse::<Uri>().ok());
    let page = from.as_ref().and_then(Uri::path_and_query).map_or(otherwise, |page| page.as_str());
    // Two slashes at the start would lead to another host.
    Redirect::to(&format!("/{}", page.trim_start_matches(['/', '\\'])))
}

pub async fn preset(State(app): State<App>, Path(name): Path<String>) -> NextPage {
    let Some(preset) = Preset::named(&name) else {
        let detail = format!("there is no preset `{name}`");
        return Err(Problem::field(StatusCode::NOT_FOUND, "name", detail));
    };
    app.engine.admit(None).await?;
    let sweep = app.prepare_sweep(preset.spec()).await?;
    Ok(Redirect::to(&link(&app.engine.enqueue(&sweep.new_job(), None).await?)))
}

pub async fn study(State(app): State<App>) -> NextPage {
    app.engine.admit(None).await?;
    let spec = StudyRequest::default().spec();
    let plan =
        app.with_compilers(move |stop| engine::jobs::study::plan(spec, "".as_ref(), stop)).await?;
    Ok(Redirect::to(&link(&app.engine.enqueue(&plan.new_job(), None).await?)))
}

pub async fn explain(
    State(app): State<App>,
    Path((id, variant)): Path<(String, String)>,
) -> NextPage {
    let row = app.engine.variant(&id, &variant).await?.row;
    let input = app
        .engine
        .explain_input(&id, Filter { variant: row.number(), ..Filter::default() })
        .await?;
    app.allow(&input.sweep.spec)?;
    let earlier = app.engine.explanation_of(&input.sweep_id, &row).await?;
    if earlier.is_none_or(|job| !job.state.is_active()) {
        app.engine.enqueue(&input.new_job(), None).await?;
    }
    Ok(Redirect::to(&format!("/sweeps/{}/variants/{}", input.sweep_id, row.id)))
}

/// The fields of a posted form that were filled in, as a request for a job.
pub fn request(fields: &Pairs) -> Document {
    Document::of_fields(fields.0.iter().map(|(key, text)| (&**key, text.trim())))
}

/// Queues a job, and leads to its page.
pub async fn start(app: &App, request: Document) -> NextPage {
    app.engine.admit(None).await?;
    let prepared = app.prepare(move |preparation| preparation.prepare(&request)).await;
    let job = prepared.map_err(|error| Problem::from(error).beside_its_field())?;
    Ok(Redirect::to(&link(&app.engine.enqueue(&job, None).await?)))
}

/// Starts a `split`, a `trim` or a `why` from a form on the page of a program's sweep or variant.
pub async fn look_into(State(app): State<App>, Path(id): Path<String>, body: Bytes) -> NextPage {
    let fields = Pairs::of_form(&body);
    let mut request = request(&fields);
    if fields.get("kind") == "split" {
        let spec = app.engine.sweep(&id).await?.1.spec_to_repeat()?;
        // An emptied field asks for no budget, whatever the sweep had.
        let spec = Spec { budget_pct: None, ..spec };
        request.set(&["spec"], Document::of(&spec).root().node.data.clone());
    }
    request.set(&["sweep"], Data::Text(id));
    start(&app, request).await
}

pub async fn cancel(
    State(app): State<App>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> NextPage {
    Ok(back(&headers, &link(&app.engine.cancel(&id).await?)))
}

pub async fn resume(
    State(app): State<App>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> NextPage {
    let job = app.engine.job(&id).await?;
    app.allow(app.engine.needs_of(&job).await?)?;
    Ok(back(&headers, &link(&app.engine.requeue(&job).await?)))
}

pub async fn delete(State(app): State<App>, Path(id): Path<String>) -> NextPage {
    let job = app.engine.delete(&id).await?;
    Ok(match &job.parent {
        Some(parent) if job.is_sweep() => Redirect::to(&format!("/jobs/{parent}")),
        _ => Redirect::to("/"),
    })
}
