//! A progress bar with the time left, or a few plain lines where there is no terminal.

use crate::output::say;
use engine::{Event, Listener};
use indicatif::{ProgressBar, ProgressStyle};
use model::units;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub const WAITING: &str = "Waiting for another measurement on this machine to finish.";
const STEPS: u64 = 1000;

/// Clears itself from the terminal when dropped.
pub struct Bar(Arc<Shared>);

struct Shared {
    bar: ProgressBar,
    tenths_said: AtomicU64,
    has_waited: AtomicBool,
}

impl Bar {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:40} {percent:>3}%  {msg}")
            .expect("a sound template");
        let bar = ProgressBar::new(STEPS).with_style(style);
        Self(Arc::new(Shared {
            bar,
            tenths_said: AtomicU64::new(0),
            has_waited: AtomicBool::new(false),
        }))
    }

    pub fn listener(&self) -> Listener {
        let shared = self.0.clone();
        Arc::new(move |event| shared.show(event))
    }
}

impl Shared {
    fn show(&self, event: Event) {
        match event {
            Event::Waiting => {
                if !self.has_waited.swap(true, Ordering::Relaxed) {
                    self.bar.suspend(|| say(WAITING));
                }
                self.bar.set_message("waiting for another measurement");
            }
            Event::Notice(text) => self.bar.suspend(|| say(report::text::plain(&text))),
            Event::Progress { share, seconds_left } => {
                let left = format!("about {} left", units::wait(seconds_left));
                let tenths = (share * 10.0) as u64;
                if self.bar.is_hidden()
                    && self.tenths_said.fetch_max(tenths, Ordering::Relaxed) < tenths
                    && seconds_left > 2.0
                {
                    say(format!("{:.0}% done, {left}", share * 100.0));
                }
                self.bar.set_position((share * STEPS as f64) as u64);
                self.bar.set_message(left);
            }
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.0.bar.finish_and_clear();
    }
}
