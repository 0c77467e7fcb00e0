//! Which cores build and which time, and work that is spread over them.

use crate::os::quota;
use crate::os::topology::{self, Cpu};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

/// The cores that the process was started with, before any thread was pinned.
static ALLOWED: LazyLock<Arc<[Cpu]>> = LazyLock::new(|| {
    let allowed = sched_getaffinity(None).expect("a thread can read its own affinity");
    let numbers: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    let cpus = topology::read("/sys".as_ref(), &numbers);
    // A test can have more cores than the machine, each of which is some real one again.
    #[cfg(feature = "testing")]
    if let Some(count) =
        std::env::var("COALMINE_TEST_CORES").ok().and_then(|count| count.parse().ok())
    {
        let again = cpus.iter().cycle().zip(0..count);
        return again
            .map(|(cpu, core)| Cpu { core, is_main: true, is_efficient: None, ..*cpu })
            .collect();
    }
    cpus.into()
});

pub fn count() -> usize {
    ALLOWED.len()
}

/// The cores of the whole machine, of a lease or of one job. It builds on all and times on the last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cores {
    cpus: Arc<[Cpu]>,
    /// How many of the last it times on.
    timing: usize,
}

impl Cores {
    /// All that coalmine may use. A chunk takes its cores from its lease instead.
    pub fn of_machine() -> Self {
        Self { cpus: ALLOWED.clone(), timing: 1 }
    }

    /// How many can be kept busy without being stopped by a CPU quota.
    pub(crate) fn usable(&self) -> usize {
        self.cpus.len().min(quota::cores().map_or(usize::MAX, |cores| cores as usize)).max(1)
    }

    pub(crate) fn timing_on(&self, count: usize) -> Self {
        Self { cpus: self.cpus.clone(), timing: count.min(self.cpus.len()) }
    }

    /// The cores of up to `jobs` jobs, each of which times on `cpus` physical cores of its own. All
    /// those are of one kind, as a protection costs something else on another. The cores that no job
    /// times on serve them all.
    pub(crate) fn divide(&self, jobs: usize, cpus: usize) -> Vec<Self> {
        let kind = self.last().is_efficient;
        let alike: Vec<Cpu> = self
            .cpus
            .iter()
            .copied()
            .filter(|cpu| cpu.is_main && cpu.is_efficient == kind)
            .collect();
        let shares: Vec<&[Cpu]> = alike.rchunks_exact(cpus).take(jobs).collect();
        if shares.len() < 2 {
            return vec![self.timing_on(cpus)];
        }
        let mut all = Vec::new();
        for own in &shares {
            let others = shares.iter().filter(|other| *other != own).copied().flatten();
            let taken: Vec<usize> = others.map(|cpu| cpu.core).collect();
            let rest =
                self.cpus.iter().filter(|cpu| !taken.contains(&cpu.core) && !own.contains(cpu));
            all.push(Self { cpus: rest.chain(*own).copied().collect(), timing: cpus });
        }
        all
    }

    /// Parts the timing cores into the last `count` and the rest. `None` if none would be left.
    pub(crate) fn split(&self, count: usize) -> Option<[Self; 2]> {
        let rest = self.timing.checked_sub(count).filter(|&rest| rest > 0)?;
        let mut cpus = self.cpus.to_vec();
        cpus.rotate_right(count);
        Some([self.timing_on(count), Self { cpus: cpus.into(), timing: rest }])
    }

    fn last(&self) -> Cpu {
        *self.cpus.last().expect("there is a core")
    }

    /// The first choice for timing.
    pub fn timing_core(&self) -> usize {
        self.last().number
    }

    /// The kind of that core, where the processor has two kinds.
    pub fn timing_kind(&self) -> Option<&'static str> {
        self.last()
            .is_efficient
            .map(|is_efficient| if is_efficient { "efficiency" } else { "performance" })
    }

    pub(crate) fn for_timing(&self) -> CpuSet {
        set_of(&self.cpus[self.cpus.len() - self.timing..])
    }

    pub(crate) fn pin_for_building(&self) -> std::io::Result<Pin> {
        Pin::to(&set_of(&self.cpus))
    }

    pub(crate) fn pin_for_timing(&self) -> std::io::Result<Pin> {
        Pin::to(&self.for_timing())
    }

    /// Keeps this thread, and those that it starts, off the timing cores if there is another.
    pub fn leave_timing_core(&self) {
        let others = &self.cpus[..self.cpus.len() - self.timing];
        // Failing only makes the host a little noisier, which the control will show.
        let _ =
            sched_setaffinity(None, &set_of(if others.is_empty() { &self.cpus } else { others }));
    }

    /// Moves this thread to the timing core for good, and lets it take that core at once whenever it wakes.
    /// Since Linux 6.6 a thread may otherwise wait some milliseconds for the one that is running.
    pub(crate) fn watch_timing_core(&self) -> std::io::Result<()> {
        sched_setaffinity(None, &set_of(&[self.last()]))?;
        ask_for_slices(libc::SCHED_OTHER, Duration::from_micros(100))
    }
}

fn set_of(cpus: &[Cpu]) -> CpuSet {
    let mut set = CpuSet::new();
    for cpu in cpus {
        set.set(cpu.number);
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

/// Does one piece of work for each job at the same time, and gives the results in their order. The
/// first is done on this thread, so that it can report progress.
pub(crate) fn side_by_side<T: Send, R: Send>(
    jobs: impl IntoIterator<Item = T>,
    first: impl FnOnce(T) -> R,
    others: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let mut jobs = jobs.into_iter();
    let Some(own) = jobs.next() else { return Vec::new() };
    let others = &others;
    std::thread::scope(|scope| {
        let threads: Vec<_> = jobs.map(|job| scope.spawn(move || others(job))).collect();
        let own = std::iter::once(first(own));
        own.chain(threads.into_iter().map(|thread| thread.join().expect("it does not panic")))
            .collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A machine on which `siblings` gives each thread's list, and where `efficient` lists the slower cores.
    fn described(allowed: &[usize], siblings: fn(usize) -> String, efficient: &str) -> Cores {
        let sys = tempfile::tempdir().unwrap();
        let mut files = vec![("devices/cpu_atom/cpus".to_owned(), efficient.to_owned())];
        for &cpu in allowed {
            let name = format!("devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
            files.push((name, siblings(cpu) + "\n"));
        }
        for (name, text) in files {
            std::fs::create_dir_all(sys.path().join(&name).parent().unwrap()).unwrap();
            std::fs::write(sys.path().join(name), text).unwrap();
        }
        Cores { cpus: topology::read(sys.path(), allowed).into(), timing: 1 }
    }

    fn timed_on(cores: &Cores, jobs: usize, cpus: usize) -> Vec<Vec<usize>> {
        let sets = cores.divide(jobs, cpus).into_iter().map(|job| job.for_timing());
        sets.map(|set| (0..128).filter(|&cpu| set.is_set(cpu)).collect()).collect()
    }

    #[test]
    fn sixty_four_cores_with_two_threads_each_take_sixty_four_jobs() {
        let all: Vec<usize> = (0..128).collect();
        let cores = described(&all, |cpu| format!("{},{}", cpu % 64, cpu % 64 + 64), "");
        let jobs = cores.divide(usize::MAX, 1);
        assert_eq!(jobs.len(), 64);
        for (job, core) in jobs.iter().zip((0..64).rev()) {
            // What else it does stays on its own core.
            assert_eq!(
                job.cpus.iter().map(|cpu| cpu.number).collect::<Vec<_>>(),
                [core, core + 64]
            );
        }
        assert_eq!(timed_on(&cores, 2, 3), [[125, 126, 127], [122, 123, 124]]);
        assert_eq!(timed_on(&cores, usize::MAX, 5).len(), 12);
        assert_eq!(timed_on(&cores, usize::MAX, 100)[0].len(), 100);
    }

    #[test]
    fn a_run_gets_two_threads_of_one_core_only_when_no_other_core_is_left() {
        let cores = described(&[0, 1, 2, 3, 4], |cpu| format!("{}-{}", cpu & !1, cpu | 1), "");
        assert_eq!(timed_on(&cores, 9, 1), [[4], [3], [1]]);
        assert_eq!(timed_on(&cores, 9, 3), [[1, 3, 4]]);
        assert_eq!(timed_on(&cores, 9, 4), [[1, 2, 3, 4]]);
    }

    #[test]
    fn a_client_and_its_server_get_different_ones_of_the_timing_cores() {
        let cores = described(&[0, 1, 2, 3, 4], |cpu| cpu.to_string(), "").timing_on(3);
        let parts = cores.split(1).unwrap().map(|part| timed_on(&part, 1, part.timing).remove(0));
        assert_eq!(parts, [vec![4], vec![2, 3]]);
        assert_eq!(cores.split(3), None);
    }

    #[test]
    fn on_a_hybrid_processor_jobs_time_on_one_kind_of_core() {
        let siblings = |cpu: usize| {
            if cpu < 4 { format!("{}-{}", cpu & !1, cpu | 1) } else { cpu.to_string() }
        };
        let cores = described(&[0, 1, 2, 3, 4, 5, 6, 7], siblings, "4-7\n");
        assert_eq!(timed_on(&cores, 9, 1), [[3], [1]]);
        assert_eq!(cores.timing_kind(), Some("performance"));
        let slower = described(&[4, 5, 6], siblings, "4-7\n");
        assert_eq!(timed_on(&slower, 9, 1), [[6], [5], [4]]);
        assert_eq!(slower.timing_kind(), Some("efficiency"));
    }
}
