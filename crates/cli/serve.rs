//! `serve`, and the dashboard of `run --serve`.

use crate::args::{Global, Serve};
use crate::exit::Exit;
use crate::output::say;
use crate::signals::Stop;
use engine::Engine;
use model::input::InputError;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub struct Server {
    pub link: String,
    task: JoinHandle<std::io::Result<()>>,
}

pub async fn bind(args: &Serve) -> anyhow::Result<TcpListener> {
    let address = args.listen;
    if !address.ip().is_loopback() {
        return Err(
            InputError::new(format!("{address} is not a loopback address; use 127.0.0.1")).into()
        );
    }
    let listener = TcpListener::bind(address).await;
    listener.map_err(|error| {
        anyhow::anyhow!("cannot listen on {address}: {error}; choose another port with --listen")
    })
}

/// Serves in the background until asked to stop. `page` is where the printed link leads.
pub fn start(
    listener: TcpListener,
    engine: &Engine,
    page: &str,
    stop: &Stop,
) -> anyhow::Result<Server> {
    let link = format!("http://{}{page}", listener.local_addr()?);
    say(format!("Dashboard: {link}"));
    Ok(Server {
        link,
        task: tokio::spawn(server::serve(listener, engine.clone(), stop.clone().asked())),
    })
}

impl Server {
    pub async fn finished(self) -> anyhow::Result<()> {
        Ok(self.task.await??)
    }
}

pub async fn serve(global: &Global, args: &Serve) -> anyhow::Result<Exit> {
    let (stop, listener, engine) = (Stop::on_signals()?, bind(args).await?, global.engine().await?);
    start(listener, &engine, "/", &stop)?.finished().await?;
    engine.close().await;
    Ok(Exit::Done)
}
