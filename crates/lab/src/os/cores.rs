//! Which cores build and which time, and work that is spread over them.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

/// The cores that the process was started with, before any thread was pinned. The best for timing come last.
static ALLOWED: LazyLock<Vec<usize>> = LazyLock::new(|| {
    let allowed = sched_getaffinity(None).expect("a thread can read its own affinity");
    in_order((0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect(), &EFFICIENT)
});

/// The kernel's list of a hybrid processor's efficiency cores, such as `8-15,20`. Other hosts have none.
static EFFICIENT: LazyLock<String> =
    LazyLock::new(|| std::fs::read_to_string("/sys/devices/cpu_atom/cpus").unwrap_or_default());

fn is_listed(core: usize, list: &str) -> bool {
    list.trim().split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse::<usize>().is_ok_and(|first| core >= first)
            && last.parse::<usize>().is_ok_and(|last| core <= last)
    })
}

fn in_order(mut cores: Vec<usize>, efficient: &str) -> Vec<usize> {
    cores.sort_by_key(|&core| !is_listed(core, efficient));
    cores
}

/// The kind of a core, where the processor has two kinds.
pub fn kind_of(core: usize) -> Option<&'static str> {
    let kind = if is_listed(core, &EFFICIENT) { "efficiency" } else { "performance" };
    (!EFFICIENT.trim().is_empty()).then_some(kind)
}

pub fn count() -> usize {
    ALLOWED.len()
}

/// The cores of a lease, or of the whole machine. It builds on all of them and times on the last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cores(Arc<[usize]>);

impl Cores {
    /// All that coalmine may use. A chunk takes its cores from its lease instead.
    pub fn of_machine() -> Self {
        Self(ALLOWED[..].into())
    }

    /// Divides them into `count` shares, or one for each physical core if that is fewer. The
    /// hardware threads of one physical core stay together, as they slow each other down.
    pub(crate) fn divide(&self, count: usize) -> Vec<Self> {
        self.divide_by(count, physical_core)
    }

    fn divide_by(&self, count: usize, physical_core: impl Fn(usize) -> usize) -> Vec<Self> {
        // The best cores are dealt first, so that each share gets one of them to time on.
        let mut seen = Vec::new();
        let mut shares = vec![Vec::new(); count.max(1)];
        for &core in self.0.iter().rev() {
            let physical = physical_core(core);
            let rank = seen.iter().position(|&other| other == physical).unwrap_or(seen.len());
            if rank == seen.len() {
                seen.push(physical);
            }
            shares[rank % count.max(1)].insert(0, core);
        }
        shares.truncate(seen.len());
        shares.into_iter().map(|share| Self(share.into())).collect()
    }

    /// The core on which code is timed. It is the last performance core, as the first tends to serve interrupts.
    pub fn timing_core(&self) -> usize {
        *self.0.last().expect("there is a core")
    }

    /// The timing core, and as many more as make `count`.
    pub(crate) fn for_timing(&self, count: usize) -> CpuSet {
        set_of(&self.0[self.0.len().saturating_sub(count)..])
    }

    pub(crate) fn pin_for_building(&self) -> std::io::Result<Pin> {
        Pin::to(&set_of(&self.0))
    }

    pub(crate) fn pin_for_timing(&self) -> std::io::Result<Pin> {
        Pin::to(&self.for_timing(1))
    }

    /// Keeps this thread, and those that it starts, off the timing core if there is another.
    pub fn leave_timing_core(&self) {
        if let [others @ .., _] = &self.0[..]
            && !others.is_empty()
        {
            // Failing only makes the host a little noisier, which the control will show.
            let _ = sched_setaffinity(None, &set_of(others));
        }
    }

    /// Moves this thread to the timing core for good, and lets it take that core at once whenever it wakes.
    /// Since Linux 6.6 a thread may otherwise wait some milliseconds for the one that is running.
    pub(crate) fn watch_timing_core(&self) -> std::io::Result<()> {
        sched_setaffinity(None, &self.for_timing(1))?;
        ask_for_slices(libc::SCHED_OTHER, Duration::from_micros(100))
    }
}

/// The first hardware thread of the physical core that `core` belongs to.
fn physical_core(core: usize) -> usize {
    let path = format!("/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list");
    let siblings = std::fs::read_to_string(path).unwrap_or_default();
    siblings.trim().split([',', '-']).next().and_then(|first| first.parse().ok()).unwrap_or(core)
}

fn set_of(cores: &[usize]) -> CpuSet {
    let mut set = CpuSet::new();
    for &core in cores {
        set.set(core);
    }
    set
}

/// Makes this thread, and all that it starts, give way to one that watches the timing core. A rival
/// could otherwise take the core as it is resumed, before the end of its turn is set.
pub(crate) fn give_way() -> std::io::Result<()> {
    ask_for_slices(libc::SCHED_BATCH, Duration::from_millis(6))
}

/// Of two threads that want a core, the kernel runs the one with the shorter slices first.
fn ask_for_slices(policy: libc::c_int, slice: Duration) -> std::io::Result<()> {
    let attributes = libc::sched_attr {
        size: size_of::<libc::sched_attr>() as u32,
        sched_policy: policy as u32,
        sched_flags: 0,
        sched_nice: rustix::process::getpriority_process(None)?,
        sched_priority: 0,
        sched_runtime: slice.as_nanos() as u64,
        sched_deadline: 0,
        sched_period: 0,
    };
    // SAFETY: the kernel only reads the structure. Older ones ignore the slice, and if the call is
    // forbidden, turns merely end less punctually.
    unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
    Ok(())
}

/// Holds the current thread on some cores until it is dropped.
pub struct Pin(CpuSet);

impl Pin {
    fn to(cores: &CpuSet) -> std::io::Result<Self> {
        let before = sched_getaffinity(None)?;
        sched_setaffinity(None, cores)?;
        Ok(Self(before))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let _ = sched_setaffinity(None, &self.0);
    }
}

/// Work on a list that several threads share, each taking the next item.
pub(crate) struct WorkQueue<'a, T, R> {
    items: &'a [T],
    next: AtomicUsize,
    done: Mutex<Vec<(usize, R)>>,
}

impl<'a, T, R> WorkQueue<'a, T, R> {
    pub fn new(items: &'a [T]) -> Self {
        Self { items, next: AtomicUsize::new(0), done: Mutex::new(Vec::new()) }
    }

    pub fn has_more(&self) -> bool {
        self.next.load(Ordering::Relaxed) < self.items.len()
    }

    /// Works on the next item. It gives false when none is left.
    pub fn step(&self, work: impl Fn(&'a T) -> R) -> bool {
        let index = self.next.fetch_add(1, Ordering::Relaxed);
        let Some(item) = self.items.get(index) else { return false };
        let result = work(item);
        self.done.lock().expect("no worker panics with the lock").push((index, result));
        true
    }

    /// The results, in the order of the items.
    pub fn finish(self) -> Vec<R> {
        let mut done = self.done.into_inner().expect("no worker panics with the lock");
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }
}

/// Maps items on the cores that this thread may use, keeping their order. Under a lease, those are
/// its cores.
pub fn map<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    let queue = WorkQueue::new(items);
    std::thread::scope(|scope| {
        let threads = sched_getaffinity(None).map_or(1, |cores| cores.count() as usize);
        for _ in 0..threads.min(items.len()) {
            scope.spawn(|| while queue.step(&work) {});
        }
    });
    queue.finish()
}

#[cfg(test)]
mod tests {
    use super::Cores;

    /// Four physical cores, of which the `n`th has the hardware threads `n` and `n + 4`.
    fn shares_of_eight_threads(count: usize) -> Vec<Vec<usize>> {
        let shares = Cores((0..8).collect()).divide_by(count, |core| core % 4);
        shares.iter().map(|share| share.0.to_vec()).collect()
    }

    #[test]
    fn no_two_leases_share_a_physical_core() {
        assert_eq!(shares_of_eight_threads(2), [[1, 3, 5, 7], [0, 2, 4, 6]]);
        assert_eq!(shares_of_eight_threads(3), [vec![0, 3, 4, 7], vec![2, 6], vec![1, 5]]);
        assert_eq!(shares_of_eight_threads(9), [[3, 7], [2, 6], [1, 5], [0, 4]]);
    }

    #[test]
    fn a_single_lease_has_the_whole_machine() {
        assert_eq!(shares_of_eight_threads(1), [[0, 1, 2, 3, 4, 5, 6, 7]]);
        assert_eq!(Cores::of_machine().divide(1), [Cores::of_machine()]);
    }

    #[test]
    fn efficiency_cores_are_the_last_choice_for_timing() {
        let cores = vec![0, 1, 4, 5, 6, 10];
        assert_eq!(super::in_order(cores.clone(), "4-6,10\n"), [4, 5, 6, 10, 0, 1]);
        assert_eq!(super::in_order(cores.clone(), ""), cores);
    }
}
