//! The page from which the tests of protections are started.

use super::actions;
use super::common::{Page, link};
use crate::app::App;
use crate::guard::Access;
use crate::pairs::Pairs;
use crate::problem::Problem;
use askama::Template;
use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::{Html, Redirect};
use engine::jobs::{KindEntry, Topic, kind_of};
use model::input::InputError;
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

fn newest(jobs: &[Job], test: fn(&Job) -> bool) -> Vec<Job> {
    jobs.iter().filter(|job| test(job)).take(50).cloned().collect()
}

pub async fn page(
    State(app): State<App>,
    Extension(Access { may_change }): Extension<Access>,
) -> Page {
    let jobs = app.engine.jobs().await?;
    let page = ProtectionPage {
        may_change,
        allows_code: app.settings.allow_code,
        sweeps: newest(&jobs, |job| {
            job.is_sweep() && job.outcome() == model::jobs::State::Done && job.parent.is_none()
        }),
        earlier: newest(&jobs, |job| kind_of(job).is_ok_and(|kind| kind.topic == Topic::Benefit)),
    };
    Ok(Html(page.render()?))
}

pub async fn submit(State(app): State<App>, body: Bytes) -> Result<Redirect, Problem> {
    let fields = Pairs::of_form(&body);
    let request = match fields.get("kind") {
        "audit" => {
            let lines = fields.get("files").lines().map(str::trim);
            AuditRequest::document(lines.filter(|line| !line.is_empty()))
        }
        _ => actions::request(&fields),
    };
    if KindEntry::asked_in(&request)?.topic != Topic::Benefit {
        return Err(InputError::field("kind", "choose audit, detect, entropy or odds").into());
    }
    actions::start(&app, request).await
}
