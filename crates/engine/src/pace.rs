//! Progress and the time left.

use lab::Progress;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;
use tokio::sync::mpsc::UnboundedSender;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Another measurement holds the machine.
    Waiting,
    /// A message for the user, for example about the cluster or the precision that can be reached.
    Notice(String),
    Progress {
        share: f64,
        seconds_left: f64,
    },
}

pub type Listener = Arc<dyn Fn(Event) + Send + Sync>;

/// Starts from a forecast, and trusts the measured pace more as work gets done.
struct Pace {
    forecast_seconds: f64,
    first_share: f64,
    worked_seconds: f64,
    /// `None` while waiting for the machine.
    since: Option<Instant>,
}

impl Pace {
    /// `share` of the job was done before, by another run.
    fn new(forecast_seconds: f64, share: f64) -> Self {
        Self { forecast_seconds, first_share: share, worked_seconds: 0.0, since: None }
    }

    fn wait(&mut self) {
        self.since = None;
    }

    fn seconds_left(&mut self, share: f64) -> f64 {
        /// The forecast counts for as much as this many seconds of real work.
        const LEAST_WEIGHT: f64 = 2.0;
        /// In a long job it counts for this share of the whole, since such a job may start with
        /// a long step that shows no progress.
        const WEIGHT_SHARE: f64 = 0.02;
        self.worked_seconds +=
            self.since.replace(Instant::now()).map_or(0.0, |since| since.elapsed().as_secs_f64());
        let weight = LEAST_WEIGHT.max(WEIGHT_SHARE * self.forecast_seconds);
        let done = share - self.first_share + weight / self.forecast_seconds.max(0.1);
        (1.0 - share) * (self.worked_seconds + weight) / done
    }
}

/// How a job says how far it has come. It never waits, so the thread that times code may use it.
#[derive(Clone)]
pub struct Reporter {
    events: UnboundedSender<Event>,
    pace: Arc<Mutex<Pace>>,
}

impl Reporter {
    pub fn new(events: UnboundedSender<Event>) -> Self {
        Self { events, pace: Arc::new(Mutex::new(Pace::new(0.0, 0.0))) }
    }

    /// Sets the forecast for the whole job, of which `share` is done already.
    pub fn expect(&self, seconds: f64, share: f64) {
        *self.pace() = Pace::new(seconds, share);
    }

    pub fn progress(&self, share: f64) {
        let seconds_left = self.pace().seconds_left(share);
        self.send(Event::Progress { share, seconds_left });
    }

    pub fn waiting(&self) {
        self.pace().wait();
        self.send(Event::Waiting);
    }

    pub fn notice(&self, text: String) {
        self.send(Event::Notice(text));
    }

    /// Passes on the progress of work in the lab. `share` turns its share into that of the job.
    pub fn of_lab(&self, share: impl Fn(f64) -> f64) -> impl Fn(Progress) {
        move |progress| match progress {
            Progress::Waiting => self.waiting(),
            Progress::Working(part) => self.progress(share(part)),
            Progress::Expecting(part, seconds_left) => {
                self.send(Event::Progress { share: share(part), seconds_left });
            }
            Progress::News(text) => self.notice(text),
            Progress::Outlook(outlook) => {
                self.expect(outlook.seconds, 0.0);
                self.notice(outlook.describe());
            }
        }
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.pace.lock().expect("nothing panics with the lock")
    }

    fn send(&self, event: Event) {
        // Nobody listens once the process is shutting down.
        let _ = self.events.send(event);
    }
}

/// A receiver of the lab's progress that only calls `waiting`, when another measurement holds the machine.
pub fn on_waiting(waiting: &dyn Fn()) -> impl Fn(Progress) {
    move |progress| {
        if progress == Progress::Waiting {
            waiting();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minutes_left(worked_seconds: f64, share: f64) -> f64 {
        let mut pace = Pace { worked_seconds, ..Pace::new(6000.0, 0.0) };
        (pace.seconds_left(share) / 60.0).round()
    }

    #[test]
    fn a_slow_first_step_hardly_moves_a_long_forecast_and_a_slow_pace_does() {
        assert_eq!(minutes_left(0.0, 0.0), 100.0);
        assert_eq!(minutes_left(20.0, 0.001), 111.0);
        assert_eq!(minutes_left(6000.0, 0.5), 98.0);
    }
}
