//! The page from which the tests of protections are started.

use super::{Page, link};
use crate::app::App;
use crate::guard::Access;
use crate::problem::Problem;
use askama::Template;
use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::{Html, Redirect};
use engine::jobs::{KindEntry, Topic, kind_of};
use model::input::InputError;
use model::input::document::Document;
use model::jobs::Job;
use model::jobs::audit::AuditRequest;

#[derive(Template)]
#[template(path = "pages/protection.html")]
struct ProtectionPage {
    may_change: bool,
    allows_code: bool,
    sweeps: Vec<Job>,
    earlier: Vec<Job>,
}

pub async fn page(
    State(app): State<App>,
    Extension(Access { may_change }): Extension<Access>,
) -> Page {
    let jobs = app.engine.jobs().await?;
    let some =
        |test: fn(&Job) -> bool| jobs.iter().filter(|job| test(job)).take(50).cloned().collect();
    let page = ProtectionPage {
        may_change,
        allows_code: app.settings.allow_code,
        sweeps: some(|job| {
            job.is_sweep() && job.state == model::jobs::State::Done && job.parent.is_none()
        }),
        earlier: some(|job| kind_of(job).is_ok_and(|kind| kind.topic == Topic::Benefit)),
    };
    Ok(Html(page.render()?))
}

pub async fn submit(State(app): State<App>, body: Bytes) -> Result<Redirect, Problem> {
    let fields: Vec<_> = form_urlencoded::parse(&body).collect();
    let filled = || {
        fields.iter().map(|(key, text)| (&**key, text.trim())).filter(|(_, text)| !text.is_empty())
    };
    let request = match filled().find(|(key, _)| *key == "files") {
        Some((_, lines)) => {
            AuditRequest::document(lines.lines().map(str::trim).filter(|line| !line.is_empty()))
        }
        None => Document::of_fields(filled()),
    };
    if KindEntry::asked_in(&request)?.topic != Topic::Benefit {
        return Err(InputError::field("kind", "choose audit, detect, entropy or odds").into());
    }
    let job = app.prepare(move |preparation| preparation.prepare(&request)).await?;
    Ok(Redirect::to(&link(&app.engine.enqueue(&job, None).await?)))
}
