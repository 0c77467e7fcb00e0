//! Progress and the time left.

use std::sync::Arc;
use std::time::Instant;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Another measurement holds the machine.
    Waiting,
    /// Something about the cluster that its user would want to know.
    Notice(String),
    Progress {
        share: f64,
        seconds_left: f64,
    },
}

pub type Listener = Arc<dyn Fn(Event) + Send + Sync>;

/// Starts from a forecast, and trusts the measured pace more as work gets done.
pub struct Pace {
    forecast_seconds: f64,
    first_share: f64,
    worked_seconds: f64,
    /// `None` while waiting for the machine.
    since: Option<Instant>,
}

impl Pace {
    /// `share` of the job was done before, by another run.
    pub fn new(forecast_seconds: f64, share: f64) -> Self {
        Self { forecast_seconds, first_share: share, worked_seconds: 0.0, since: None }
    }

    pub fn wait(&mut self) {
        self.since = None;
    }

    pub fn seconds_left(&mut self, share: f64) -> f64 {
        /// The forecast counts for as much as this many seconds of real work.
        const FORECAST_WEIGHT: f64 = 2.0;
        self.worked_seconds +=
            self.since.replace(Instant::now()).map_or(0.0, |since| since.elapsed().as_secs_f64());
        let done = share - self.first_share + FORECAST_WEIGHT / self.forecast_seconds.max(0.1);
        (1.0 - share) * (self.worked_seconds + FORECAST_WEIGHT) / done
    }
}
