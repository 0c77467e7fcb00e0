//! The page that sets two sweeps side by side.

use super::common::{Page, minute};
use crate::app::App;
use crate::pairs::Pairs;
use askama::Template;
use axum::extract::{RawQuery, State};
use axum::response::Html;
use model::input::InputError;
use model::jobs::Job;
use model::sweep::comparison::Comparison;
use report::chart::Theme;

#[derive(Template)]
#[template(path = "pages/compare.html")]
struct ComparePage<'a> {
    sweeps: Vec<Job>,
    query: &'a Pairs,
    /// The comparison, or why there is none.
    outcome: Option<Result<String, InputError>>,
}

fn render(found: &Comparison) -> Result<String, report::html::Error> {
    report::html::article_part(&report::comparison::article(found, Theme::Light))
}

pub async fn page(State(app): State<App>, RawQuery(query): RawQuery) -> Page {
    let query = Pairs::of_form(query.unwrap_or_default().as_bytes());
    let outcome = match (query.get("a"), query.get("b")) {
        ("", _) | (_, "") => None,
        (a, b) => {
            let _permit = app.chart_permit().await;
            Some(match app.engine.compare(a, b).await {
                Ok(found) => Ok(engine::blocking(move || render(&found)).await?),
                Err(engine::Error::Input(error)) => Err(error),
                Err(error) => return Err(error.into()),
            })
        }
    };
    let sweeps = app.engine.jobs().await?.into_iter().filter(|job| job.is_sweep()).collect();
    Ok(Html(ComparePage { sweeps, query: &query, outcome }.render()?))
}
