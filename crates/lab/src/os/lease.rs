//! The cores and folders that one chunk works in.

use crate::os::cores::{Cores, Pin};
use crate::os::lock::MachineLock;
use crate::os::process::Cancel;
use crate::os::scratch_dir::ScratchDir;
use crate::{Doing, Result};
use std::sync::Arc;

/// A chunk divides its cores among its jobs. Drop it on the thread that took it.
pub struct Lease {
    pub cores: Cores,
    pub scratch_dir: Arc<ScratchDir>,
    // Fields are dropped in order, so the thread leaves the cores before the machine is unlocked.
    _pin: Pin,
    _machine: MachineLock,
}

impl Lease {
    /// Locks the machine, and moves this thread to all its cores, so that the threads and tools that
    /// it starts build there. Calls `waiting` once if another measurement holds the machine.
    pub fn take(cancel: &Cancel, waiting: impl FnOnce()) -> Result<Self> {
        let machine = MachineLock::take(cancel, waiting)?;
        let cores = Cores::of_machine();
        Ok(Self {
            _pin: cores.pin_for_building().doing("move to the cores for building")?,
            cores,
            scratch_dir: Arc::new(ScratchDir::new(cancel)?),
            _machine: machine,
        })
    }

    /// Replaces the scratch folder with an empty one.
    pub fn clear_scratch_dir(&mut self) -> Result<()> {
        self.scratch_dir = Arc::new(ScratchDir::new(&self.scratch_dir.cancel)?);
        Ok(())
    }
}
