//! The pages: a list of jobs, and one page for each.

use crate::app::App;
use crate::problem::Problem;
use askama::Template;
use axum::Router;
use axum::extract::{Path, State};
use axum::response::Html;
use axum::routing::get;
use engine::Product;
use model::job::{Job, Kind, Summary};
use report::html;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(home))
        .route("/sweeps/{id}", get(job))
        .route("/jobs/{id}", get(job))
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    jobs: Vec<Job>,
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage<'a> {
    job: &'a Job,
    sweep: Option<&'a Summary>,
    /// The result of any other kind of job, as HTML.
    result: String,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    problem: &'a Problem,
}

fn link(job: &Job) -> String {
    format!("/{}/{}", if job.kind == Kind::Sweep { "sweeps" } else { "jobs" }, job.id)
}

async fn home(State(app): State<App>) -> Result<Html<String>, Problem> {
    let jobs = app.engine.jobs().await?.into_iter().filter(|job| job.parent.is_none()).collect();
    Ok(Html(Home { jobs }.render()?))
}

async fn job(State(app): State<App>, Path(id): Path<String>) -> Result<Html<String>, Problem> {
    let job = app.engine.job(&id).await?;
    let product = app.engine.product(&job).await?;
    let (sweep, result) = match &product {
        Some(Product::Sweep(results)) => (Some(&results.summary), String::new()),
        Some(Product::Explanation(explanation)) => (None, html::explanation_part(explanation)?),
        Some(Product::Study(study)) => (None, html::study_part(study)?),
        None => (None, String::new()),
    };
    Ok(Html(JobPage { job: &job, sweep, result }.render()?))
}

pub fn problem(problem: &Problem) -> Html<String> {
    Html(ProblemPage { problem }.render().unwrap_or_default())
}
