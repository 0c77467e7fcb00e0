//! Turns Ctrl-C, SIGTERM and SIGHUP into a request to stop.

use crate::exit::Exit;
use engine::Cancel;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::signal::unix::{SignalKind, signal};

static WAS_CTRL_C: AtomicBool = AtomicBool::new(false);
static STOP: OnceLock<Cancel> = OnceLock::new();

/// The flag that [`stop`] gives. Until that is called, a signal ends the process.
pub fn flag() -> Cancel {
    STOP.get_or_init(Cancel::default).clone()
}

pub fn was_ctrl_c() -> bool {
    WAS_CTRL_C.load(Ordering::Relaxed)
}

/// It is under `nohup`, and must then stay so.
fn is_hangup_ignored() -> bool {
    // SAFETY: zeros are a valid action, and without a new one the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Cancelled by the first signal. A second one ends the process at once.
pub fn stop() -> std::io::Result<Cancel> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let stop = flag();
    if !is_hangup_ignored() {
        // A closing terminal may send it twice, so it never ends the process at once.
        let (mut hangup, asked) = (signal(SignalKind::hangup())?, stop.clone());
        tokio::spawn(async move {
            hangup.recv().await;
            asked.cancel();
        });
    }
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
