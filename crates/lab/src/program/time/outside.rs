//! Finds how much of a benchmark's time goes to code that was not rebuilt, where no flag can cost anything.
//!
//! It stops an untimed run at random moments, and reads from `/proc` where each busy thread stood.

use crate::os::clock;
use crate::program::session::Session;
use crate::program::shell::{Running, Tried};
use crate::program::time::behaviour::{Mapping, Stat, processes, threads};
use crate::program::time::prepared::PreparedBuild;
use crate::{Doing, Result};
use indexmap::IndexMap;
use model::ids::BenchmarkId;
use model::subject::program::Benchmark;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

/// A short benchmark runs again until it has been seen so often, or for so long.
const ENOUGH_LOOKS: f64 = 80.0;
const MOST_SECONDS: f64 = 0.3;
/// A reader is told when the share is surely above this.
const MUCH: f64 = 1.0 / 3.0;

const KERNEL: &str = "the kernel";
const WAITING: &str = "waiting";

/// How often a run was seen in each place. `None` is the rebuilt code.
type Looks = IndexMap<Option<String>, f64>;

/// `binaries` are the rebuilt files that the benchmark uses.
pub fn note(
    session: &Session<'_>,
    rival: &PreparedBuild,
    index: BenchmarkId,
    binaries: &[String],
) -> Result<Tried<Option<String>>> {
    let mut own = Vec::new();
    for folder in [Some(&*rival.copy.tree), session.shell.covered()].into_iter().flatten() {
        own.extend(binaries.iter().map(|name| folder.join(name)));
    }
    let (mut cpu_ns, mut system_ns) = (0.0, 0.0);
    let mut looks = Looks::new();
    let start = clock::now();
    let benchmark = &session.program.benchmark[index];
    loop {
        let started = match rival.run(session, index).start(false)? {
            Ok(started) => started,
            Err(failure) => return Ok(Err(failure)),
        };
        let running = &started.running;
        thread::scope(|scope| {
            scope
                .spawn(|| watch(running, &own, &mut looks, session))
                .join()
                .expect("it does not panic")
        })?;
        // What a short run with figures of its own does besides is not in those figures.
        let is_enough = looks.values().sum::<f64>() >= ENOUGH_LOOKS || benchmark.read.is_some();
        #[cfg(feature = "testing")]
        let is_enough = is_enough || std::env::var_os("COALMINE_TEST_FEW_REPEATS").is_some();
        let ran = match started.finish()? {
            Ok(ran) => ran,
            Err(failure) => return Ok(Err(failure)),
        };
        cpu_ns += ran.usage.cpu_ns;
        system_ns += ran.accounts.system_ns;
        if is_enough || clock::seconds_since(start) > MOST_SECONDS {
            limit_the_kernel(&mut looks, system_ns / cpu_ns);
            return Ok(Ok(describe(benchmark, looks)));
        }
    }
}

/// A thread that lost the core in a system call is seen there while it waits for the core, as
/// OpenMP's are. So the kernel gets no more than its own count says.
fn limit_the_kernel(looks: &mut Looks, share: f64) {
    let is_user_code = |place: &Option<String>| !matches!(place.as_deref(), Some(KERNEL | WAITING));
    let user: f64 = looks.iter().filter(|(place, _)| is_user_code(place)).map(|(_, n)| n).sum();
    if let Some(seen) = looks.get_mut(&Some(KERNEL.to_owned())) {
        *seen = seen.min(user.max(1.0) * share / (1.0 - share));
    }
}

fn watch(
    running: &Running,
    own: &[PathBuf],
    looks: &mut Looks,
    session: &Session<'_>,
) -> Result<()> {
    session.shell.lease.cores.watch_timing_core().doing("pin a thread")?;
    let start = clock::now();
    let pause = || {
        Duration::from_secs_f64(
            fastrand::f64() * (clock::seconds_since(start) / 100.0).clamp(0.002, 0.1),
        )
    };
    let mut last = 0.0;
    while !running.ends_within(pause()) && !running.is_late() {
        session.shell.scratch_dir.cancel.check()?;
        // Looks grow rarer in a long run, so each stands for the time since the one before.
        let now = clock::seconds_since(start);
        let weight = if now < 0.2 { 1.0 } else { (now - last) / 0.001 };
        last = now;
        // The first is the stopwatch.
        let all: Vec<_> = processes(running.id().as_raw_pid())
            .into_iter()
            .skip(1)
            .flat_map(|process| threads(&process))
            .collect();
        let busy: Vec<_> =
            all.iter().filter(|thread| Stat::of(thread).is_some_and(|stat| stat.can_run)).collect();
        if busy.is_empty() && !all.is_empty() {
            *looks.entry(Some(WAITING.to_owned())).or_default() += weight;
        }
        running.pause();
        for place in busy.iter().filter_map(|thread| place_of(thread, own)) {
            *looks.entry(place).or_default() += weight / busy.len() as f64;
        }
        running.resume();
    }
    Ok(())
}

/// `None` if it cannot be told, as when the thread has ended.
fn place_of(thread: &Path, own: &[PathBuf]) -> Option<Option<String>> {
    let stopped = (0..20).find_map(|_| {
        thread::sleep(Duration::from_micros(20));
        fs::read_to_string(thread.join("syscall"))
            .ok()
            .filter(|state| !state.starts_with("running"))
    })?;
    let name = |path: &Path| Some(path.file_name()?.to_string_lossy().into_owned());
    let maps = String::from_utf8_lossy(&fs::read(thread.join("maps")).ok()?).into_owned();
    let mapped: Vec<_> = maps.lines().filter_map(Mapping::read).collect();
    if !mapped.iter().any(|mapping| own.iter().any(|own| own == mapping.file)) {
        return name(&thread.join("exe").read_link().ok()?).map(Some);
    }
    // It holds the number of the system call, or -1, and last of all the instruction's address.
    if !stopped.starts_with("-1") {
        return Some(Some(KERNEL.to_owned()));
    }
    let address =
        u64::from_str_radix(stopped.split_whitespace().last()?.strip_prefix("0x")?, 16).ok()?;
    let file = mapped.iter().find(|mapping| mapping.addresses.contains(&address))?.file;
    Some(
        (!own.iter().any(|own| own == file))
            .then(|| name(file).unwrap_or("generated code".to_owned())),
    )
}

fn describe(benchmark: &Benchmark, mut looks: Looks) -> Option<String> {
    let all: f64 = looks.values().sum();
    let share = 1.0 - looks.shift_remove(&None).unwrap_or_default() / all;
    // One look is worth at most one draw, and a long run has a few hundred.
    let error = 0.5 / all.min(200.0).sqrt();
    if all < ENOUGH_LOOKS / 4.0 || share - 2.0 * error < MUCH {
        return None;
    }
    looks.sort_by(|_, a, _, b| b.total_cmp(a));
    let places: Vec<_> = looks
        .into_iter()
        .take(3)
        .filter(|(_, seen)| *seen > 0.05 * all)
        .filter_map(|(place, _)| place)
        .collect();
    let effect = match benchmark.read {
        None => "the cost to the program's own code is larger than its overhead shows",
        Some(_) => "whatever of that time is in its figures dilutes their overhead",
    };
    Some(format!(
        "`{}` spends about {:.0}% of its time outside the rebuilt code ({}). No flag reaches there, so {effect}.",
        benchmark.name,
        (share * 20.0).round() * 5.0,
        places.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_share_that_is_surely_large_is_told() {
        let looks = |own, libc| Looks::from([(None, own), (Some("libc.so.6".to_owned()), libc)]);
        assert!(
            describe(&Benchmark::default(), looks(40.0, 60.0))
                .unwrap()
                .contains("about 60% of its time outside the rebuilt code (libc.so.6)")
        );
        assert_eq!(
            [
                describe(&Benchmark::default(), looks(62.0, 38.0)),
                describe(&Benchmark::default(), looks(1.0, 5.0)),
                describe(&Benchmark::default(), Looks::new())
            ],
            [None, None, None]
        );
    }
}
