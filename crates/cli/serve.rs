//! `serve`, and the daemon behind `run --serve`.

use crate::args::{Global, Serve};
use crate::exit::Exit;
use crate::output::say;
use crate::signals;
use engine::{Cancel, Engine};
use server::Settings;
use server::token::{self, Token};
use std::net::{Ipv4Addr, SocketAddr};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// A daemon that has its port and its token, and can no longer fail to start.
pub struct Ready {
    listener: TcpListener,
    address: SocketAddr,
    settings: Settings,
}

pub struct Server {
    pub link: String,
    task: JoinHandle<std::io::Result<()>>,
}

pub async fn prepare(args: Serve, engine: &Engine) -> anyhow::Result<Ready> {
    engine.check_writable()?;
    let Serve { listen, allow_code, public_read, allow_host: mut hosts, backend } = args;
    let slurm = backend.slurm(engine.database())?;
    let listener = TcpListener::bind(listen).await;
    let listener = listener.map_err(|error| {
        anyhow::anyhow!("cannot listen on {listen}: {error}; choose another port with --listen")
    })?;
    let file = token::file_for(engine.database());
    let token = Token::from_environment().map_or_else(|| Token::read_or_create(&file), Ok);
    let token = token.map_err(|error| {
        anyhow::anyhow!("cannot use the token file {}: {error}", file.display())
    })?;
    let mut address = listener.local_addr()?;
    if !listen.ip().is_loopback() {
        say(
            "Warning: other machines can reach this address, and the token travels unencrypted. Prefer an SSH tunnel or a TLS proxy.",
        );
        hosts.push(engine::doctor::host().name);
    }
    if listen.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok(Ready {
        listener,
        address,
        settings: Settings { token, allow_code, public_read, hosts, slurm },
    })
}

impl Ready {
    /// Serves in the background until asked to stop. `page` is where the sign-in link leads, and
    /// `log` is the level of logging unless `RUST_LOG` gives one.
    pub fn start(self, engine: &Engine, page: &str, log: &str, stop: &Cancel) -> Server {
        let asked = std::env::var("RUST_LOG").ok().and_then(|text| text.parse().ok());
        let filter: Targets = asked.unwrap_or_else(|| log.parse().expect("it is a level"));
        let lines =
            tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
        tracing_subscriber::registry().with(lines).with(filter).init();
        let link = format!("http://{}{page}?{}", self.address, self.settings.token.query());
        say(format!("Sign in at {link}"));
        Server {
            link,
            task: tokio::spawn(server::serve(
                self.listener,
                engine.clone(),
                self.settings,
                stop.clone(),
            )),
        }
    }
}

impl Server {
    pub async fn finished(self) -> anyhow::Result<()> {
        Ok(self.task.await??)
    }
}

pub async fn serve(global: &Global, args: Serve) -> anyhow::Result<Exit> {
    let stop = signals::stop()?;
    let engine = global.engine().await?;
    prepare(args, &engine).await?.start(&engine, "/", "info", &stop).finished().await?;
    engine.close().await;
    Ok(Exit::Done)
}
