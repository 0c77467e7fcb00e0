//! Talks to a daemon's REST API.

use crate::args::Global;
use model::input::InputError;
use server::Problem;
use server::token::{self, Token};
use std::time::{Duration, Instant};
use ureq::http::{Request, Uri};
use ureq::{Agent, Body};

pub const DEFAULT_SERVER: &str = "http://127.0.0.1:7878";
/// How long a daemon that has answered before may stay away, as when it restarts.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client {
    agent: Agent,
    pub server: String,
    token: Token,
    has_answered: bool,
}

impl Client {
    pub fn new(global: &Global, server: &str) -> anyhow::Result<Self> {
        let typed =
            if server.contains("://") { server.to_owned() } else { format!("http://{server}") };
        let uri = typed.parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("http"));
        let authority = uri.and_then(|uri| uri.authority().cloned()).ok_or_else(|| {
            InputError::new(format!(
                "`{server}` is not an http:// address; reach a distant daemon through an SSH tunnel"
            ))
        })?;
        // The token of a daemon on this machine is not sent to any other.
        let is_local = matches!(authority.host(), "localhost" | "127.0.0.1" | "[::1]");
        let token =
            Token::from_environment().or_else(|| if is_local { local_token(global) } else { None });
        let token = token.ok_or_else(|| {
            anyhow::anyhow!(
                "there is no token for {authority}; start `coalmine serve`, or set COALMINE_TOKEN"
            )
        })?;
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .timeout_connect(Some(Duration::from_secs(10)));
        Ok(Self {
            agent: config.build().into(),
            server: format!("http://{authority}"),
            token,
            has_answered: false,
        })
    }

    /// A POST when there is a body. Every request that is sent is harmless to repeat.
    pub fn send(
        &mut self,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> anyhow::Result<Body> {
        let request = Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("{}/api/v1{path}", self.server));
        let request = request
            .header("Authorization", format!("Bearer {}", self.token.reveal()))
            .header("Content-Type", "application/json");
        let request = headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, *value))
            .body(body.unwrap_or_default())?;
        let start = Instant::now();
        let mut response = loop {
            let sent = if body.is_some() {
                self.agent.run(request.clone())
            } else {
                self.agent.run(request.clone().map(drop))
            };
            match sent {
                Ok(response) => break response,
                Err(_) if self.has_answered && start.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(500));
                }
                Err(error) => anyhow::bail!(
                    "cannot reach {}: {error}; start `coalmine serve`, or name the daemon with --server",
                    self.server
                ),
            }
        };
        self.has_answered = true;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        let status = response.status();
        let problem: Problem = response.body_mut().read_json().map_err(|_| {
            anyhow::anyhow!("{} answered {status}; is it a coalmine daemon?", self.server)
        })?;
        Err(match problem.status {
            401 => anyhow::anyhow!(
                "{} refused the token; set COALMINE_TOKEN to the one in its sign-in link",
                self.server
            ),
            // A line of the body means nothing to the user, who wrote another file.
            400 | 403 | 404 | 413 | 422 => InputError {
                line: if problem.file.is_some() { problem.line } else { None },
                file: problem.file,
                field: problem.field,
                message: problem.detail.into(),
            }
            .into(),
            _ => anyhow::anyhow!("{}", problem.detail),
        })
    }
}

/// The token that a daemon keeps beside this database.
fn local_token(global: &Global) -> Option<Token> {
    let database = global.database().ok()?.canonicalize().ok()?;
    Token::read(&token::file_for(&database)).ok()
}
