//! Turns Ctrl-C and SIGTERM into a request to stop.

use engine::Cancel;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

#[derive(Clone)]
pub struct Stop {
    pub cancel: Cancel,
    asked: watch::Receiver<bool>,
}

impl Stop {
    /// A second signal ends the process at once.
    pub fn on_signals() -> std::io::Result<Self> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let ((ask, asked), cancel) = (watch::channel(false), Cancel::default());
        let stop = Self { cancel: cancel.clone(), asked };
        tokio::spawn(async move {
            loop {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                cancel.cancel();
                if ask.send_replace(true) {
                    std::process::exit(crate::exit::Exit::NotDone as i32);
                }
            }
        });
        Ok(stop)
    }

    pub async fn asked(mut self) {
        let _ = self.asked.wait_for(|asked| *asked).await;
    }
}
