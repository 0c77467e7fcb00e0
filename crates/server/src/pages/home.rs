//! The queue, and all that is stored.

use super::common::{Page, link, minute};
use crate::app::App;
use crate::guard::Access;
use crate::pairs::Pairs;
use askama::Template;
use axum::Extension;
use axum::extract::{RawQuery, State};
use axum::response::Html;
use model::jobs::Job;
use model::sweep::preset::{self, Described, Preset};
use std::sync::LazyLock;

const SHOWN: usize = 50;

static PRESETS: LazyLock<Vec<Described>> =
    LazyLock::new(|| preset::PRESETS.iter().map(Preset::describe).collect());

#[derive(Template)]
#[template(path = "pages/home.html")]
struct Home<'a> {
    may_change: bool,
    search: &'a str,
    /// What is running, then what waits, in its order.
    queue: Vec<&'a Job>,
    jobs: Vec<&'a Job>,
    /// The query of the next page, if there is one.
    older: Option<String>,
    /// Offered only while nothing is stored.
    presets: Vec<&'static Described>,
}

fn matches(job: &Job, search: &str, presets: &[Described]) -> bool {
    let Job { id, kind, name, headline, .. } = job;
    let preset =
        presets.iter().find(|preset| preset.about == *name).map_or("", |preset| preset.name);
    let headline = headline.as_deref().unwrap_or_default();
    let text = format!("{id} {kind} {name} {preset} {} {headline}", job.outcome()).to_lowercase();
    search.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

pub async fn page(
    State(app): State<App>,
    Extension(access): Extension<Access>,
    RawQuery(query): RawQuery,
) -> Page {
    let query = Pairs::of_form(query.unwrap_or_default().as_bytes());
    let all = app.engine.jobs().await?;
    let search = query.get("q");
    let skip = query.get("skip").parse().unwrap_or(0);
    let top_level = all.iter().filter(|job| job.parent.is_none());
    let mut queue: Vec<&Job> = top_level.clone().filter(|job| job.state.is_active()).collect();
    queue.sort_by_key(|job| job.position);
    let mut found = top_level.filter(|job| matches(job, search, &PRESETS)).skip(skip);
    let jobs = found.by_ref().take(SHOWN).collect();
    let older = found.next().map(|_| {
        Pairs(vec![("q".into(), search.into()), ("skip".into(), (skip + SHOWN).to_string())])
            .encoded()
    });
    let presets =
        PRESETS.iter().filter(|preset| all.is_empty() && preset.spec.program.is_empty()).collect();
    Ok(Html(Home { may_change: access.may_change, search, queue, jobs, older, presets }.render()?))
}
