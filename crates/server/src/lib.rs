//! The daemon: the REST API and the pages, over the same engine as the CLI.

mod api;
mod app;
mod assets;
mod guard;
mod pages;
mod pairs;
mod policy;
mod problem;
mod reference;
mod response;
pub mod token;

pub use app::Settings;
pub use problem::Problem;

use app::App;
use axum::extract::DefaultBodyLimit;
use axum::routing::get;
use axum::{Router, middleware};
use engine::{Cancel, Engine};
use std::time::Duration;
use tokio::net::TcpListener;

/// How long requests that are under way get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(3);

fn router(app: App) -> Router {
    let (api, description) = api::routes().split_for_parts();
    Router::new()
        .nest("/api/v1", api)
        .merge(reference::routes(description))
        .merge(pages::routes())
        .merge(assets::routes())
        .route("/healthz", get("ok\n"))
        .layer(DefaultBodyLimit::max(model::limits::SPEC.0 as usize))
        .layer(middleware::from_fn_with_state(app.clone(), guard::admit))
        .layer(middleware::from_fn(response::finish))
        .with_state(app)
}

async fn stopped(stop: Cancel) {
    while stop.check().is_ok() {
        tokio::time::sleep(engine::POLL / 2).await;
    }
}

/// Answers requests and works through the queue until `stop` is cancelled.
pub async fn serve(
    listener: TcpListener,
    engine: Engine,
    settings: Settings,
    stop: Cancel,
) -> std::io::Result<()> {
    let app = App::new(engine.clone(), settings, stop.clone());
    // Without this, the last small write of a streamed answer waits 40 ms for an acknowledgement.
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
    let serving = async {
        let requests =
            axum::serve(listener, router(app)).with_graceful_shutdown(stopped(stop.clone()));
        let overdue = async {
            stopped(stop.clone()).await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! { served = requests => served, () = overdue => Ok(()) }
    };
    let (served, ()) = tokio::join!(serving, engine.work(stop.clone()));
    tracing::info!("stopped");
    served
}
