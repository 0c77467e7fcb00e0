//! The pages: a list of sweeps, and each sweep's charts.

use askama::Template;
use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use engine::Engine;
use futures_util::TryStreamExt;
use model::job::{Job, Summary};
use report::chart::{self, Plot, View};

pub fn router(engine: Engine) -> Router {
    let style =
        ([(header::CONTENT_TYPE, "text/css")], include_str!("../../../templates/static/style.css"));
    Router::new()
        .route("/", get(home))
        .route("/sweeps/{id}", get(sweep))
        .route("/api/v1/sweeps/{id}/chart.svg", get(chart))
        .route("/static/style.css", get(style))
        .route("/healthz", get("ok\n"))
        .layer(middleware::from_fn(only_loopback_names))
        .with_state(engine)
}

/// Serves until `stop` resolves.
pub async fn serve(
    listener: tokio::net::TcpListener,
    engine: Engine,
    stop: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    axum::serve(listener, router(engine)).with_graceful_shutdown(stop).await
}

/// A web page could otherwise read results by pointing its own name at this address.
async fn only_loopback_names(request: Request, next: Next) -> Response {
    let authority = request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok()?.parse::<axum::http::uri::Authority>().ok());
    match authority.as_ref().map(|authority| authority.host()) {
        Some("localhost" | "127.0.0.1" | "[::1]") => next.run(request).await,
        _ => (StatusCode::FORBIDDEN, "use localhost as the host name\n").into_response(),
    }
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Engine(#[from] engine::Error),
    #[error(transparent)]
    Chart(#[from] chart::Error),
    #[error(transparent)]
    Template(#[from] askama::Error),
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let is_missing = matches!(self, Self::Engine(engine::Error::NotFound { .. }));
        (
            if is_missing { StatusCode::NOT_FOUND } else { StatusCode::INTERNAL_SERVER_ERROR },
            self.to_string(),
        )
            .into_response()
    }
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home {
    jobs: Vec<Job>,
}

#[derive(Template)]
#[template(path = "sweep.html")]
struct SweepPage {
    summary: Summary,
}

async fn home(State(engine): State<Engine>) -> Result<Html<String>, Error> {
    Ok(Html(Home { jobs: engine.jobs().await? }.render()?))
}

async fn sweep(
    State(engine): State<Engine>,
    Path(id): Path<String>,
) -> Result<Html<String>, Error> {
    Ok(Html(SweepPage { summary: engine.results(&id).await?.summary }.render()?))
}

async fn chart(State(engine): State<Engine>, Path(id): Path<String>) -> Result<Response, Error> {
    let results = engine.results(&id).await?;
    let (mut plot, mut pages) = (
        Plot::new(&results.summary, View::default()).map_err(engine::Error::from)?,
        std::pin::pin!(results.rows(Default::default())),
    );
    while let Some(rows) = pages.try_next().await? {
        rows.iter().for_each(|row| plot.add(row));
    }
    Ok(([(header::CONTENT_TYPE, "image/svg+xml")], chart::svg(&plot)?).into_response())
}
