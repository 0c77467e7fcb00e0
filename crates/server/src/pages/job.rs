//! The page of any job but a sweep, and the strip that shows how any job stands.

use super::common::{Page, link, minute};
use crate::app::App;
use crate::guard::Access;
use crate::problem::Problem;
use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use axum::response::{Html, IntoResponse, Redirect, Response};
use model::jobs::odds::Odds;
use model::jobs::trim::Trim;
use model::jobs::{Job, State as JobState};

#[derive(Template)]
#[template(path = "pages/status.html")]
pub struct Status<'a> {
    pub job: &'a Job,
    pub may_change: bool,
}

#[derive(Template)]
#[template(path = "pages/job.html")]
struct JobPage<'a> {
    job: &'a Job,
    status: Status<'a>,
    /// As HTML.
    result: Option<String>,
    has_patch: bool,
    /// The bits of the canary and of an address, where it has measured them.
    secrets: Option<[u32; 2]>,
    is_odds: bool,
    /// The page of the variant that it explains.
    variant: Option<String>,
    children: Vec<&'a Job>,
}

pub async fn status(
    State(app): State<App>,
    Extension(Access { may_change }): Extension<Access>,
    Path(id): Path<String>,
) -> Page {
    Ok(Html(Status { job: &app.engine.job(&id).await?, may_change }.render()?))
}

pub async fn page(
    State(app): State<App>,
    Extension(Access { may_change }): Extension<Access>,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let job = app.engine.job(&id).await?;
    if job.is_sweep() {
        return Ok(Redirect::to(&link(&job)).into_response());
    }
    let product = app.engine.product(&job).await?;
    let all = app.engine.jobs().await?;
    let explained = if product.is_some() { app.engine.explained_by(&job).await? } else { None };
    let variant = explained
        .filter(|(sweep, _)| all.iter().any(|other| other.id == *sweep))
        .map(|(sweep, row)| format!("/sweeps/{sweep}/variants/{row}"));
    let page = JobPage {
        job: &job,
        status: Status { job: &job, may_change },
        has_patch: product
            .as_ref()
            .and_then(|product| product.downcast())
            .and_then(Trim::patch)
            .is_some(),
        secrets: product
            .as_ref()
            .and_then(|product| product.downcast())
            .map(report::entropy::secrets),
        is_odds: product.as_ref().is_some_and(|product| product.downcast::<Odds>().is_some()),
        result: match product {
            Some(product) => product.part().await?,
            None => None,
        },
        variant,
        children: all.iter().rev().filter(|child| child.parent.as_ref() == Some(&job.id)).collect(),
    };
    Ok(Html(page.render()?).into_response())
}
