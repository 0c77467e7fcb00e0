//! What every response passes on its way out.

use crate::guard::{header_text, too_large, view_of};
use crate::problem::{Explained, Problem};
use axum::extract::Request;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

pub const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

/// A response that has set one of these itself keeps its own.
const PROTECTIONS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Makes every error a problem document or a page, adds the protective headers, and logs.
pub async fn finish(request: Request, next: Next) -> Response {
    // The query is left out of the log, as a sign-in link has the token there.
    let method = request.method().clone();
    let path = request.uri().path().to_owned();
    let view = (method == Method::GET).then(|| view_of(request.uri()));
    let start = std::time::Instant::now();
    let wants_page = !path.starts_with("/api/")
        && header_text(request.headers(), header::ACCEPT)
            .is_some_and(|accept| accept.contains("text/html"));
    let mut response = next.run(request).await;
    let status = response.status();
    if (status.is_client_error() || status.is_server_error())
        && response.extensions().get::<Explained>().is_none()
    {
        let problem =
            response.extensions_mut().remove::<Problem>().unwrap_or_else(|| from_axum(status));
        if status.is_server_error() {
            tracing::error!(%method, path, detail = &*problem.detail);
        }
        let allow = response.headers().get(header::ALLOW).cloned();
        response = if wants_page {
            (status, crate::pages::problem(&problem, view)).into_response()
        } else {
            problem.into_response()
        };
        response.headers_mut().extend(allow.map(|methods| (header::ALLOW, methods)));
    }
    for (name, value) in PROTECTIONS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    tracing::info!(%method, path, status = status.as_u16(), ms = start.elapsed().as_millis() as u64);
    response
}

/// The errors that arise before a handler runs.
fn from_axum(status: StatusCode) -> Problem {
    match status {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(),
        StatusCode::NOT_FOUND => {
            Problem::field(status, "path", "there is no such route; /api lists them")
        }
        StatusCode::METHOD_NOT_ALLOWED => Problem::field(
            status,
            "method",
            "this route takes other methods; the Allow header names them",
        ),
        _ => Problem::field(status, "path", "the request cannot be read"),
    }
}
