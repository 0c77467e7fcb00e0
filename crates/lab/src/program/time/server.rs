//! Starts a benchmark's server on a port of its own, and waits until it takes connections.

use crate::os::clock;
use crate::os::process::Cancel;
use crate::program::shell::{Running, Tried};
use crate::{Doing, Result};
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Mutex;
use std::time::Duration;

/// The ports that servers have been given. The kernel calls one free until its server listens.
static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// No other server is given it until this is dropped.
pub struct Port(pub u16);

impl Port {
    pub fn take(fixed: Option<u16>) -> Result<Tried<Self>> {
        loop {
            // The benchmark must not load another program that already listens on the port.
            let port = match TcpListener::bind((Ipv4Addr::LOCALHOST, fixed.unwrap_or(0))) {
                Ok(free) => free.local_addr().doing("find a free port")?.port(),
                Err(error) => {
                    let why = format!(
                        "the server cannot have its port: {error}; leave `port` out and use $PORT"
                    );
                    return Ok(Err(Failure::new(Status::Crashed, why)));
                }
            };
            if GIVEN.lock().expect("nothing panics with the lock").insert(port) || fixed.is_some() {
                return Ok(Ok(Self(port)));
            }
        }
    }

    /// If the server does not listen in time: the status, and what happened.
    pub fn await_server(
        &self,
        server: &Running,
        seconds: f64,
        cancel: &Cancel,
    ) -> Result<Result<(), (Status, String)>> {
        let Self(port) = *self;
        let deadline = clock::now() + Duration::from_secs_f64(seconds);
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            cancel.check()?;
            if server.has_ended() {
                let event = "ended before it listened; it must stay in the foreground";
                return Ok(Err((Status::Crashed, event.to_owned())));
            }
            if clock::now() > deadline {
                let event = format!("did not listen on 127.0.0.1:{port} within {seconds} s");
                return Ok(Err((Status::TimedOut, event)));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(Ok(()))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        GIVEN.lock().expect("nothing panics with the lock").remove(&self.0);
    }
}
