//! The API's description: as OpenAPI, and as a page that needs no script and no network.

use crate::app::App;
use crate::problem::MEDIA_TYPE;
use askama::Template;
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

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
    let paths =
        description["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|methods| methods.values_mut())
    {
        let responses = operation["responses"].as_object_mut().expect("every route answers");
        responses.extend(
            COMMON_ERRORS.map(|(status, about)| (status.to_owned(), json!({"description": about}))),
        );
        for (_, response) in responses.iter_mut().filter(|(status, _)| status.as_str() >= "400") {
            response["content"] =
                json!({MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}});
        }
    }
    let page = Html(
        Reference { api: &description }
            .render()
            .expect("the description has the shape that the page reads"),
    );
    let json = ([(CONTENT_TYPE, "application/json")], description.to_string());
    Router::new().route("/api", get(page)).route("/api/v1/openapi.json", get(json))
}

#[derive(Template)]
#[template(path = "reference.html")]
struct Reference<'a> {
    api: &'a Value,
}

fn entries(object: &Value) -> Vec<(&String, &Value)> {
    object.as_object().into_iter().flatten().collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A schema's own fields, with those of the parts that it is made of.
fn fields(schema: &Value) -> Vec<(&String, &Value)> {
    let parts = items(&schema["allOf"]).iter().chain(items(&schema["oneOf"]));
    entries(&schema["properties"]).into_iter().chain(parts.flat_map(fields)).collect()
}

/// A schema in a few words.
fn kind(schema: &Value) -> String {
    let joined = |key: &str, word: &str, each: fn(&Value) -> String| {
        items(&schema[key]).iter().map(each).collect::<Vec<_>>().join(word)
    };
    match ["$ref", "enum", "oneOf", "allOf", "items"].into_iter().find(|key| !schema[key].is_null())
    {
        Some("$ref") => text(&schema["$ref"]).rsplit('/').next().unwrap_or_default().to_owned(),
        Some("enum") => joined("enum", " | ", Value::to_string),
        Some("oneOf") => joined("oneOf", " or ", kind),
        Some("allOf") => joined("allOf", " and ", kind),
        Some(_) => format!("list of {}", kind(&schema["items"])),
        None if schema["additionalProperties"].is_object() => {
            format!("map of {}", kind(&schema["additionalProperties"]))
        }
        None if schema["type"].is_array() => joined("type", " or ", |name| text(name).to_owned()),
        None => text(&schema["type"]).to_owned(),
    }
}

fn is_common(status: &str) -> bool {
    COMMON_ERRORS.iter().any(|(common, _)| *common == status)
}
