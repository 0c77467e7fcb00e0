//! Turns Ctrl-C and SIGTERM into a request to stop.

use crate::exit::Exit;
use engine::Cancel;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::signal::unix::{SignalKind, signal};

static WAS_CTRL_C: AtomicBool = AtomicBool::new(false);

pub fn was_ctrl_c() -> bool {
    WAS_CTRL_C.load(Ordering::Relaxed)
}

/// Cancelled by the first signal. A second one ends the process at once.
pub fn stop() -> std::io::Result<Cancel> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let stop = Cancel::default();
    let asked = stop.clone();
    tokio::spawn(async move {
        for _ in 0..2 {
            tokio::select! { _ = interrupt.recv() => WAS_CTRL_C.store(true, Ordering::Relaxed), _ = terminate.recv() => {} }
            asked.cancel();
        }
        std::process::exit(Exit::NotDone as i32);
    });
    Ok(stop)
}
