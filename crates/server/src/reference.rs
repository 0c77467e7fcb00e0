//! The API's description: as OpenAPI, and as a page that needs no network.

use crate::app::App;
use crate::problem::MEDIA_TYPE;
use crate::response::POLICY;
use askama::Template;
use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::Html;
use axum::routing::get;
use serde_json::json;

/// What any route can answer, since the guard and the store stand behind them all.
const COMMON_ERRORS: [(&str, &str); 4] = [
    ("401", "The token is missing or wrong"),
    ("403", "The Host or Origin is refused, or the request needs --allow-code"),
    ("4XX", "The request is at fault; `field` and `detail` say where"),
    ("5XX", "The daemon cannot do it now, as when its disk is full"),
];

pub fn routes(description: utoipa::openapi::OpenApi) -> Router<App> {
    let mut description = serde_json::to_value(description).expect("a description is JSON");
    description["components"]["securitySchemes"] =
        json!({"token": {"type": "http", "scheme": "bearer"}});
    description["security"] = json!([{"token": []}]);
    let mut routes = Vec::new();
    let paths = description["paths"].as_object_mut().into_iter().flatten();
    let operations = paths.flat_map(|(path, methods)| {
        methods.as_object_mut().into_iter().flatten().map(move |(method, one)| (path, method, one))
    });
    for (path, method, operation) in operations {
        routes.push(format!("{} {path}", method.to_uppercase()));
        operation["tags"] = json!([topic(path)]);
        let responses = operation["responses"].as_object_mut().expect("every route answers");
        responses.extend(
            COMMON_ERRORS.map(|(status, about)| (status.to_owned(), json!({"description": about}))),
        );
        for (_, response) in responses.iter_mut().filter(|(status, _)| status.as_str() >= "400") {
            response["content"] =
                json!({MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
        }
    }
    // The viewer sets styles on its own elements.
    let policy = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'");
    let page = Html(Reference { routes }.render().expect("it holds only text"));
    let page = ([(CONTENT_SECURITY_POLICY, policy)], page);
    let json = ([(CONTENT_TYPE, "application/json")], description.to_string());
    Router::new().route("/api", get(page)).route("/api/v1/openapi.json", get(json))
}

#[derive(Template)]
#[template(path = "reference.html")]
struct Reference {
    routes: Vec<String>,
}

/// The heading that a route is listed under.
fn topic(path: &str) -> &'static str {
    let segments: Vec<_> = path.split('/').skip(1).collect();
    match segments[..] {
        ["sweeps" | "plans"] | ["sweeps", _] | ["sweeps", _, "cancel" | "resume" | "events"] => {
            "Sweeps"
        }
        ["sweeps", ..] => "Results of sweeps",
        ["jobs", ..] => "Jobs of any kind",
        _ => "What specs are made of",
    }
}
