//! Conclusions about sweeps that are under way, which all their readers share.

use crate::Result;
use model::sweep::finding::Conclusions;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

/// The latest draft of each sweep, by the sweep's key.
#[derive(Clone, Default)]
pub struct Drafts(Arc<Mutex<HashMap<i64, Draft>>>);

/// How much of a sweep is stored. A draft is up to date while this stays the same.
#[derive(Clone, Copy, PartialEq)]
pub struct Stage {
    pub chunks: u32,
    pub notes: usize,
}

struct Draft {
    stage: Stage,
    /// Until then it is served even if more chunks are stored, so that readers of a large sweep
    /// keep a core busy for at most a tenth of the time.
    good_until: Instant,
    conclusions: Conclusions,
}

impl Drafts {
    /// Runs one analysis at a time, which bounds the memory that readers can take.
    pub fn alone<T>(&self, analyse: impl FnOnce() -> T) -> T {
        let _drafts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        analyse()
    }

    pub fn get(
        &self,
        key: i64,
        stage: Stage,
        analyse: impl FnOnce() -> Result<Conclusions>,
    ) -> Result<Conclusions> {
        let mut drafts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        drafts.retain(|&of, draft| {
            Instant::now() < draft.good_until || of == key && draft.stage == stage
        });
        if let Some(draft) = drafts.get(&key) {
            return Ok(draft.conclusions.clone());
        }
        let start = Instant::now();
        let conclusions = analyse()?;
        let good_until = start + 10 * start.elapsed();
        drafts.insert(key, Draft { stage, good_until, conclusions: conclusions.clone() });
        Ok(conclusions)
    }
}
