//! The dashboard. Every page is rendered here and works without its script.

mod actions;
mod address;
mod common;
mod compare;
mod form;
mod home;
mod host;
mod job;
mod new;
mod next;
mod protection;
mod sweep;
mod terms;
mod variant;

use crate::app::App;
use crate::pairs::Pairs;
use crate::problem::Problem;
use askama::Template;
use axum::Router;
use axum::response::Html;
use axum::routing::{get, post};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(home::page))
        .route("/compare", get(compare::page))
        .route("/host", get(host::page))
        .route("/protection", get(protection::page).post(protection::submit))
        .route("/sweeps/new", get(new::page).post(new::submit))
        .route("/sweeps/{id}", get(sweep::page))
        .route("/sweeps/{id}/tiles/{tile}", get(sweep::hits))
        .route("/sweeps/{id}/variants/{variant}", get(variant::page))
        .route("/sweeps/{id}/variants/{variant}/explain", post(actions::explain))
        .route("/sweeps/{id}/jobs", post(actions::look_into))
        .route("/presets/{name}", post(actions::preset))
        .route("/study", post(actions::study))
        .route("/jobs/{id}", get(job::page))
        .route("/jobs/{id}/status", get(job::status))
        .route("/jobs/{id}/cancel", post(actions::cancel))
        .route("/jobs/{id}/resume", post(actions::resume))
        .route("/jobs/{id}/delete", post(actions::delete))
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    problem: &'a Problem,
    /// The query of the page that was asked for, unless the request was to change something.
    view: Option<Pairs>,
}

pub fn problem(problem: &Problem, view: Option<Pairs>) -> Html<String> {
    Html(ProblemPage { problem, view }.render().unwrap_or_default())
}
