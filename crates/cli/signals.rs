//! Turns Ctrl-C and SIGTERM into a request to stop.

use crate::exit::Exit;
use engine::Cancel;
use tokio::signal::unix::{SignalKind, signal};

/// Cancelled by the first signal. A second one ends the process at once.
pub fn stop() -> std::io::Result<Cancel> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let stop = Cancel::default();
    let asked = stop.clone();
    tokio::spawn(async move {
        for _ in 0..2 {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            asked.cancel();
        }
        std::process::exit(Exit::NotDone as i32);
    });
    Ok(stop)
}
