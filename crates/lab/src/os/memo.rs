//! Works out each answer once, however many threads ask.

use crate::Result;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

pub struct Memo<K, V>(Mutex<HashMap<K, Arc<Mutex<Option<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, work: impl FnOnce() -> Result<V>) -> Result<V> {
        let slot =
            self.0.lock().expect("nothing panics with the lock").entry(key).or_default().clone();
        let mut slot = slot.lock().expect("nothing panics with the lock");
        match &*slot {
            Some(known) => Ok(known.clone()),
            None => Ok(slot.insert(work()?).clone()),
        }
    }
}
