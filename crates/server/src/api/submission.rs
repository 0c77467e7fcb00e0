//! The body of a POST, and the way from it into the queue.

use crate::app::App;
use crate::policy;
use crate::problem::{BODY, Problem};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use model::document::{Document, Syntax};
use model::input::{self, InputError};
use model::job::{Job, Kind, Sweep};
use model::spec::Spec;
use sha2::{Digest, Sha256};
use store::Idempotency;

const KEY: &str = "Idempotency-Key";

pub struct Submission {
    pub document: Document,
    pub once: Option<Idempotency>,
}

impl<S: Send + Sync> FromRequest<S> for Submission {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let headers = request.headers().clone();
        let path = request.uri().path().to_owned();
        let body =
            Bytes::from_request(request, state).await.map_err(IntoResponse::into_response)?;
        Self::read(&headers, &path, &body).map_err(IntoResponse::into_response)
    }
}

impl Submission {
    fn read(headers: &HeaderMap, path: &str, body: &[u8]) -> Result<Self, Problem> {
        let media_type = headers
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok()?.split(';').next());
        let syntax = match media_type.map(|name| name.trim().to_lowercase()).as_deref() {
            Some("application/json") => Syntax::Json,
            Some("application/toml") => Syntax::Toml,
            _ => {
                return Err(Problem::field(
                    StatusCode::UNSUPPORTED_MEDIA_TYPE,
                    "Content-Type",
                    "send the body as application/json or application/toml",
                ));
            }
        };
        let key = match headers
            .get(KEY)
            .map(|key| key.to_str().ok().filter(|key| (1..=200).contains(&key.len())))
        {
            Some(None) => {
                return Err(Problem::field(
                    StatusCode::BAD_REQUEST,
                    KEY,
                    "a key has from 1 to 200 ASCII characters",
                ));
            }
            key => key.flatten(),
        };
        let digest =
            format!("{:x}", Sha256::new().chain_update(path).chain_update(body).finalize());
        let document = Document::parse(BODY, &input::text(BODY, body)?, syntax)?;
        Ok(Self { document, once: key.map(|key| Idempotency { key: key.to_owned(), digest }) })
    }

    /// Adds the line of a field that was found to be wrong later. The spec lies under `prefix`.
    pub fn locate(&self, prefix: &str, error: engine::Error) -> Problem {
        let engine::Error::Input(error) = error else { return error.into() };
        self.document
            .locate(InputError {
                field: error.field.map(|field| format!("{prefix}{field}")),
                ..error
            })
            .into()
    }

    pub async fn sweep(&self, app: &App, spec: Spec, prefix: &str) -> Result<Sweep, Problem> {
        policy::check(app, &spec).map_err(|problem| Problem {
            field: problem.field.as_ref().map(|field| format!("{prefix}{field}")),
            ..problem
        })?;
        app.prepare(spec).await.map_err(|error| self.locate(prefix, error))
    }
}

pub fn created(job: Job) -> Response {
    let place =
        format!("/api/v1/{}/{}", if job.kind == Kind::Sweep { "sweeps" } else { "jobs" }, job.id);
    (StatusCode::CREATED, [(header::LOCATION, place)], Json(job)).into_response()
}
