//! The page from which the tests of protections are started.

use super::{Page, link};
use crate::app::App;
use crate::guard::Access;
use crate::policy;
use crate::problem::Problem;
use askama::Template;
use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::{Html, Redirect};
use model::job::{Job, Kind};
use model::protection::AuditRequest;
use model::request::Request;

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
            job.kind == Kind::Sweep && job.state == model::job::State::Done && job.parent.is_none()
        }),
        earlier: some(|job| job.kind.is_inquiry()),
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
            let files =
                lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned);
            Request::Audit(AuditRequest::new(files.collect())?)
        }
        None => Request::of_fields(filled())?,
    };

    let examination = app.engine.examination(request).await?;
    policy::check_job(&app, engine::Input::kind(&examination), &examination.spec())?;
    Ok(Redirect::to(&link(&app.engine.enqueue(&examination, None).await?)))
}
