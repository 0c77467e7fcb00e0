//! The share of the machine that one chunk works in.

use crate::os::cores::{Cores, Pin};
use crate::os::lock::MachineLock;
use crate::os::process::Cancel;
use crate::os::scratch_dir::ScratchDir;
use crate::{Doing, Result};
use std::sync::Arc;

/// A share of the machine that no chunk has started in yet. It can be sent to another thread.
/// The machine stays locked until all of its slots, and the leases made of them, are dropped.
pub struct Slot {
    number: usize,
    cores: Cores,
    machine: Arc<MachineLock>,
}

impl Slot {
    /// Locks the machine, and divides it into `count` slots, or one for each physical core if that
    /// is fewer. Calls `waiting` once if another measurement holds the machine.
    pub fn take_all(count: usize, cancel: &Cancel, waiting: impl FnOnce()) -> Result<Vec<Self>> {
        Ok(Self::all_of(MachineLock::take(cancel, waiting)?, Cores::of_machine().divide(count)))
    }

    fn all_of(machine: MachineLock, shares: Vec<Cores>) -> Vec<Self> {
        let machine = Arc::new(machine);
        let numbered = shares.into_iter().enumerate();
        numbered.map(|(number, cores)| Self { number, cores, machine: machine.clone() }).collect()
    }

    /// Moves this thread to the slot's cores, so that the threads and tools that it starts build
    /// there. Drop the lease on the same thread.
    pub fn lease(self, cancel: &Cancel) -> Result<Lease> {
        let pin = self.cores.pin_for_building().doing("move to the cores for building")?;
        Ok(Lease {
            slot: self.number,
            cores: self.cores,
            scratch_dir: Arc::new(ScratchDir::new(cancel)?),
            _pin: pin,
            _machine: self.machine,
        })
    }
}

/// The cores and folders of one chunk. Leases that are held at the same time share none of them.
pub struct Lease {
    /// Names its copies of built trees in the cache. Numbers start at 0, and later leases use
    /// them again, so those find the builds of earlier ones.
    pub slot: usize,
    pub cores: Cores,
    pub scratch_dir: Arc<ScratchDir>,
    // Fields are dropped in order, so the thread leaves the cores before the machine is unlocked.
    _pin: Pin,
    _machine: Arc<MachineLock>,
}

impl Lease {
    /// A lease of the whole machine. Calls `waiting` once if another measurement holds it.
    pub fn take(cancel: &Cancel, waiting: impl FnOnce()) -> Result<Self> {
        Slot::take_all(1, cancel, waiting)?.remove(0).lease(cancel)
    }

    /// Replaces the scratch folder with an empty one.
    pub fn clear_scratch_dir(&mut self) -> Result<()> {
        self.scratch_dir = Arc::new(ScratchDir::new(&self.scratch_dir.cancel)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leases_have_their_own_slots_and_folders_and_the_last_one_unlocks_the_machine() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let cancel = Cancel::default();
        let machine = MachineLock::take_at(&path, &cancel, || {}).unwrap();
        let mut slots = Slot::all_of(machine, vec![Cores::of_machine(); 2]);
        let first = slots.remove(0).lease(&cancel).unwrap();
        let second = slots.remove(0).lease(&cancel).unwrap();
        assert_eq!((first.slot, second.slot), (0, 1));
        assert_ne!(first.scratch_dir.folder(), second.scratch_dir.folder());

        drop(second);
        let impatient = Cancel::default();
        assert!(MachineLock::take_at(&path, &impatient, || impatient.cancel()).is_err());
        drop(first);
        MachineLock::take_at(&path, &cancel, || {}).unwrap();
    }
}
