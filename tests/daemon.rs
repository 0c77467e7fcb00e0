//! The binary's daemon, on a port of its own.

use crate::client::Client;
use crate::support::{Results, Running, Sandbox, eventually};

pub const SMALL: &str = r#"{"generator": "leaf", "compilers": "gcc", "profiles": "ssp-strong", "effort": "quick", "seed": 1, "params": {"n": [1, 2, 3]}}"#;

pub struct Daemon {
    pub process: Running,
    client: Client,
}

impl std::ops::Deref for Daemon {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Daemon {
    pub fn start(sandbox: &Sandbox, flags: &str) -> Self {
        Self::adopt(
            sandbox,
            "daemon",
            sandbox.spawn("daemon", &format!("serve --listen 127.0.0.1:0 {flags}")),
        )
    }

    /// Reads the sign-in link from `NAME.err`.
    pub fn adopt(sandbox: &Sandbox, name: &str, process: Running) -> Self {
        let link = eventually("it prints its link", || {
            let said = sandbox.read(&format!("{name}.err"));
            assert!(!said.contains("error: "), "{said}");
            Some(said.split_once("Sign in at http://")?.1.split_once('\n')?.0.to_owned())
        });
        let address = link.split_once('/').unwrap().0;
        let token = link.split_once("?token=").unwrap().1;
        Self { process, client: Client { address: address.to_owned(), token: token.to_owned() } }
    }

    pub fn results(&self, id: &str, query: &str) -> Results {
        Results(self.get(&format!("/sweeps/{id}/results{query}")).json(200))
    }
}
