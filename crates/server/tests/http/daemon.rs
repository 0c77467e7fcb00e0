//! A daemon inside the test, in which `ssp-strong` costs 20%.

use crate::client::{Client, eventually};
pub use crate::client::{items, number, text};
use coalmine_server::Settings;
use coalmine_server::token::Token;
use engine::Cancel;
use engine::executor::fake::{Fake, Gate};
use engine::testing::Rig;
use serde_json::Value;
use sqlx::Connection;
use tokio::runtime::Runtime;

pub const SMALL: &str = r#"{"generator": "leaf", "compilers": "gcc", "profiles": "ssp-strong", "effort": "quick", "seed": 1, "params": {"n": [1, 2, 3]}}"#;

/// A spec with C of the user's own, for [`Daemon::store_sweep`].
pub const OWN_GENERATOR: &str = "profiles = 'ssp-strong'\nparams.n = 8
generator_source = 'void ${subject}(void) { char slots[${n}]; KEEP(slots); }'";

pub struct Daemon {
    client: Client,
    gate: Gate,
    stop: Cancel,
    /// It is taken when the daemon is dropped.
    runtime: Option<Runtime>,
    rig: Rig,
}

impl std::ops::Deref for Daemon {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Daemon {
    pub fn start() -> Self {
        Self::with_settings(|_| ())
    }

    pub fn with_settings(change: impl FnOnce(&mut Settings)) -> Self {
        let gate = Gate::default();
        Self::new(Fake::planting("ssp-strong", 20.0).waiting_at(1, &gate), gate, change)
    }

    /// It has no gate, so a sweep of many chunks runs to its end.
    pub fn with_executor(fake: Fake) -> Self {
        Self::new(fake, Gate::default(), |_| ())
    }

    fn new(fake: Fake, gate: Gate, change: impl FnOnce(&mut Settings)) -> Self {
        let runtime = Runtime::new().unwrap();
        let rig = runtime.block_on(Rig::new(env!("CARGO_TARGET_TMPDIR"), fake));
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let token = Token::read_or_create(&rig.folder.path().join("token")).unwrap();
        let client = Client {
            address: listener.local_addr().unwrap().to_string(),
            token: token.reveal().to_owned(),
        };
        let mut settings = Settings {
            token,
            allow_code: false,
            public_read: false,
            hosts: Vec::new(),
            slurm: None,
        };
        change(&mut settings);
        let stop = Cancel::default();
        runtime.spawn(coalmine_server::serve(listener, rig.engine.clone(), settings, stop.clone()));
        Self { client, gate, stop, runtime: Some(runtime), rig }
    }

    /// Runs a spec beside the daemon, as the CLI would, and gives its id. The spec is one for [`Rig::plan`].
    pub fn store_sweep(&self, spec: &str) -> String {
        self.runtime.as_ref().unwrap().block_on(self.rig.sweep(spec)).summary.sweep.job.id
    }

    /// Submits a spec, and gives its id once it is done.
    #[track_caller]
    pub fn finish(&self, spec: &str) -> String {
        let id = self.submit(spec);
        assert_eq!(self.ended(&id)["state"], "done");
        id
    }

    #[track_caller]
    pub fn rows(&self, id: &str, query: &str) -> Vec<Value> {
        items(&self.get(&format!("/sweeps/{id}/results{query}")).json(200)["results"]).to_vec()
    }

    #[track_caller]
    pub fn variant(&self, id: &str, variant: &Value) -> Value {
        self.get(&format!("/sweeps/{id}/variants/{}", text(variant))).json(200)
    }

    pub fn job_count(&self) -> usize {
        items(&self.get("/jobs").json(200)).len()
    }

    /// Submits three chunks, and returns once the second waits at the gate.
    pub fn submit_until_gate(&self) -> String {
        let id = self.submit(&SMALL.replace("[1, 2, 3]", r#"{"from": 1, "to": 601}"#));
        eventually("the sweep is at the gate", || self.gate.is_reached().then_some(id.clone()))
    }

    pub fn open_gate(&self) {
        self.gate.open();
    }

    pub fn execute(&self, sql: &'static str) {
        let options =
            sqlx::sqlite::SqliteConnectOptions::new().filename(self.rig.engine.database());
        self.runtime.as_ref().unwrap().block_on(async {
            let mut connection = sqlx::SqliteConnection::connect_with(&options).await.unwrap();
            sqlx::raw_sql(sql).execute(&mut connection).await.unwrap();
        });
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop.cancel();
        engine::shut_down(self.runtime.take().unwrap());
    }
}
