//! The machine and its compilers.

use super::common::Page;
use crate::app::{App, Resolved};
use crate::guard::Access;
use askama::Template;
use axum::Extension;
use axum::extract::State;
use axum::response::Html;
use model::host::Host;
use model::sweep::build::Ability;

#[derive(Template)]
#[template(path = "pages/host.html")]
struct HostPage<'a> {
    may_change: bool,
    host: Host,
    abilities: Option<&'a Vec<Ability>>,
    resolution: Option<&'a Resolved>,
    allows_code: bool,
}

pub async fn page(
    State(app): State<App>,
    Extension(Access { may_change }): Extension<Access>,
) -> Page {
    let host = engine::blocking(engine::doctor::host).await;
    let abilities = app.abilities_so_far();
    // Trying the compilers would disturb the timing.
    let resolution = app.resolution_so_far(may_change && abilities.is_some());
    Ok(Html(
        HostPage { may_change, host, abilities, resolution, allows_code: app.settings.allow_code }
            .render()?,
    ))
}
