//! The style sheets and scripts, which the binary embeds.

use crate::app::App;
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! embed {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../templates/static/", $name)))),*]
    };
}

pub fn routes() -> Router<App> {
    let embedded = embed![
        "dashboard.css",
        "form.css",
        "charts.css",
        "main.js",
        "charts.js",
        "form.js",
        "actions.js",
        "page.js",
        "redraw.js",
        "vendor/idiomorph.esm.js",
        "vendor/rapidoc-min.js"
    ];
    let files = embedded.into_iter().chain([("style.css", report::html::STYLE.as_str())]);
    let mut router = Router::new();
    for (name, text) in files {
        let media_type = if name.ends_with(".js") { "text/javascript" } else { "text/css" };
        router =
            router.route(&format!("/static/{name}"), get(([(CONTENT_TYPE, media_type)], text)));
    }
    router
}
