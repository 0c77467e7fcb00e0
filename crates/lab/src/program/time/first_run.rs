//! Keeps the first run of a long benchmark from the trying-out of a command for its survey.

use crate::program::shell::Tried;
use crate::program::time::observed::Observed;
use std::sync::Mutex;

#[derive(Clone)]
pub struct FirstRuns {
    pub runs: Tried<Vec<Observed>>,
    /// The binaries that they opened.
    pub binaries: Vec<String>,
    /// Beside a revision, a hash of the other files that they opened.
    pub inputs: Option<String>,
}

/// Only the command line tries a command out, once, so this stays small.
static KEPT: Mutex<Vec<(String, FirstRuns)>> = Mutex::new(Vec::new());

/// `key` tells the build and the benchmark from any other.
pub fn keep(key: String, first: FirstRuns) {
    KEPT.lock().expect("nothing panics with the lock").push((key, first));
}

pub fn take(key: &str) -> Option<FirstRuns> {
    let mut kept = KEPT.lock().expect("nothing panics with the lock");
    let place = kept.iter().position(|(own, _)| own == key)?;
    Some(kept.swap_remove(place).1)
}
