//! The body of a POST, and the way from it into the queue.

use crate::app::App;
use crate::problem::{BODY, Problem};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use model::input::document::{Document, Syntax};
use model::input::{self};
use model::jobs::Job;
use model::sweep::Sweep;
use model::sweep::spec::Spec;
use sha2::{Digest, Sha256};
use store::Idempotency;

const KEY: &str = "Idempotency-Key";

pub struct Submission {
    pub document: Document,
    pub idempotency: Option<Idempotency>,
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
        Ok(Self {
            document,
            idempotency: key.map(|key| Idempotency { key: key.to_owned(), digest }),
        })
    }

    /// The sweep that the body is the spec of.
    pub async fn sweep(&self, app: &App) -> Result<Sweep, Problem> {
        self.prepare(Spec::read(&self.document)?, app).await
    }

    /// The same for a plan, which downloads nothing.
    pub async fn planned_sweep(&self, app: &App) -> Result<Sweep, Problem> {
        let mut spec = Spec::read(&self.document)?;
        spec.program.forget_credentials();
        self.prepare(spec, app).await
    }

    async fn prepare(&self, spec: Spec, app: &App) -> Result<Sweep, Problem> {
        app.prepare_sweep(spec).await.map_err(|error| match error {
            engine::Error::Input(error) => self.document.locate(error).into(),
            other => other.into(),
        })
    }
}

pub fn created(job: Job) -> Response {
    let place = format!("/api/v1/{}/{}", if job.is_sweep() { "sweeps" } else { "jobs" }, job.id);
    (StatusCode::CREATED, [(header::LOCATION, place)], Json(job)).into_response()
}
