//! The one kind of error that requests end in, written as RFC 9457 says.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use model::input::InputError;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: Box<str>,
    pub title: Box<str>,
    pub status: u16,
    /// What is wrong, and the way out.
    pub detail: Box<str>,
    /// What was at fault: a dotted path into the body, or the name of a parameter or header.
    pub field: Option<String>,
    /// Where in the body, or in `file`.
    pub line: Option<usize>,
    /// The generator, when the fault is in its source.
    pub file: Option<String>,
}

/// Marks a page that shows its own error, and must not be replaced by the usual one.
#[derive(Clone, Copy)]
pub struct Explained;

/// What errors call the request's body.
pub const BODY: &str = "body";

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default().into();
        Self {
            kind: "about:blank".into(),
            title,
            status: status.as_u16(),
            detail: detail.into().into(),
            field: None,
            line: None,
            file: None,
        }
    }

    pub(crate) fn field(status: StatusCode, field: &str, detail: impl Into<String>) -> Self {
        Self { field: Some(field.to_owned()), ..Self::new(status, detail) }
    }

    /// Bad input that came in the query, and not in the body.
    pub(crate) fn of_query(error: InputError) -> Self {
        Self::field(StatusCode::BAD_REQUEST, &error.field.unwrap_or_default(), error.message)
    }

    /// For work whose only input is the query.
    pub(crate) fn in_query(error: engine::Error) -> Self {
        match error {
            engine::Error::Input(error) => Self::of_query(error),
            other => other.into(),
        }
    }
}

impl From<InputError> for Problem {
    fn from(InputError { file, line, field, message }: InputError) -> Self {
        let field = field.filter(|field| !field.is_empty()).unwrap_or_else(|| BODY.to_owned());
        Self {
            line,
            file: file.filter(|file| file != BODY),
            ..Self::field(StatusCode::UNPROCESSABLE_ENTITY, &field, message)
        }
    }
}

impl From<engine::Error> for Problem {
    fn from(error: engine::Error) -> Self {
        use engine::Error::*;
        let detail = error.to_string();
        match error {
            Input(error) => error.into(),
            NotFound { kind, id } => Self::field(
                StatusCode::NOT_FOUND,
                if kind == "variant" { kind } else { "id" },
                format!("there is no {kind} `{id}`"),
            ),
            NotAllowed(error) => Self::field(StatusCode::FORBIDDEN, &error.field, detail),
            Refused(_) => Self::field(StatusCode::CONFLICT, "state", detail),
            KeyReused => Self::field(StatusCode::UNPROCESSABLE_ENTITY, "Idempotency-Key", detail),
            QueueFull => Self::new(StatusCode::TOO_MANY_REQUESTS, detail),
            Store(error) if error.is_full_disk() => {
                Self::new(StatusCode::INSUFFICIENT_STORAGE, detail)
            }
            Report(error) => error.into(),
            Lab(_) | Store(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, detail),
        }
    }
}

impl From<report::html::Error> for Problem {
    fn from(error: report::html::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        report::html::Error::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], axum::Json(&self)).into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "10")),
            _ => None,
        };
        response
            .headers_mut()
            .extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        // Kept for the page that a browser gets in its place.
        response.extensions_mut().insert(self);
        response
    }
}
