//! The machine and its compilers.

use super::Page;
use crate::app::App;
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
    allows_code: bool,
}

pub async fn page(
    State(app): State<App>,
    Extension(Access { may_change }): Extension<Access>,
) -> Page {
    let host = engine::blocking(engine::doctor::host).await;
    Ok(Html(
        HostPage {
            may_change,
            host,
            abilities: app.abilities_so_far(),
            allows_code: app.settings.allow_code,
        }
        .render()?,
    ))
}
