//! Finds how much of a benchmark's time goes to code that was not rebuilt, where no flag can cost anything.
//!
//! It stops an untimed run at random moments, and reads from `/proc` where each busy thread stood.

use crate::os::clock;
use crate::program::build::verify::Verified;
use crate::program::procfs::{Mapping, Thread};
use crate::program::session::Session;
use crate::program::shell::{Running, Tried};
use crate::program::time::judge::Ran;
use crate::program::time::prepared::PreparedBuild;
use crate::{Doing, Result};
use indexmap::IndexMap;
use model::ids::BenchmarkId;
use model::subject::program::Benchmark;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

/// A short benchmark is repeated until there are this many samples, or until the time below is up.
const ENOUGH_SAMPLES: f64 = 80.0;
const MOST_SECONDS: f64 = 0.3;
/// There is a note only if the share is clearly above this.
const NOTABLE_SHARE: f64 = 1.0 / 3.0;

const KERNEL: &str = "the kernel";
const WAITING: &str = "waiting";

/// How often a run was seen in each place. `None` is the rebuilt code.
type Samples = IndexMap<Option<String>, f64>;

/// Also gives the last of its runs.
pub fn note(
    session: &Session<'_>,
    rival: &PreparedBuild,
    index: BenchmarkId,
    verified: &Verified,
) -> Result<Tried<(Option<String>, Ran)>> {
    let binaries = [&verified.binaries[..], &verified.altered].concat();
    let mut rebuilt = Vec::new();
    for folder in [Some(&*rival.copy.tree), session.shell.covered()].into_iter().flatten() {
        rebuilt.extend(binaries.iter().map(|name| folder.join(name)));
    }
    let (mut cpu_ns, mut system_ns) = (0.0, 0.0);
    let mut samples = Samples::new();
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
                .spawn(|| watch(running, &rebuilt, &mut samples, session))
                .join()
                .expect("it does not panic")
        })?;
        // What a short run with figures of its own does besides is not in those figures.
        let is_enough = samples.values().sum::<f64>() >= ENOUGH_SAMPLES || benchmark.read.is_some();
        #[cfg(feature = "testing")]
        let is_enough = is_enough || std::env::var_os("COALMINE_TEST_FEW_REPEATS").is_some();
        let ran = match started.finish()? {
            Ok(ran) => ran,
            Err(failure) => return Ok(Err(failure)),
        };
        cpu_ns += ran.usage.cpu_ns;
        system_ns += ran.accounts.system_ns;
        if is_enough || clock::seconds_since(start) > MOST_SECONDS {
            limit_kernel_share(&mut samples, system_ns / cpu_ns);
            return Ok(Ok((describe(benchmark, samples), ran)));
        }
    }
}

/// Limits the kernel's samples to the `share` of CPU time that it reports itself. A thread that was
/// preempted in a system call, as OpenMP's often are, is seen there while it only waits for the core.
fn limit_kernel_share(samples: &mut Samples, share: f64) {
    let user: f64 = samples
        .iter()
        .filter(|(place, _)| !matches!(place.as_deref(), Some(KERNEL | WAITING)))
        .map(|(_, count)| count)
        .sum();
    if let Some(seen) = samples.get_mut(&Some(KERNEL.to_owned())) {
        *seen = seen.min(user.max(1.0) * share / (1.0 - share));
    }
}

/// A random time until the next sample, which grows as the run goes on.
fn interval(elapsed_seconds: f64) -> Duration {
    Duration::from_secs_f64(fastrand::f64() * (elapsed_seconds / 100.0).clamp(0.002, 0.1))
}

fn watch(
    running: &Running,
    rebuilt: &[PathBuf],
    samples: &mut Samples,
    session: &Session<'_>,
) -> Result<()> {
    session.shell.lease.cores.watch_timing_core().doing("pin a thread")?;
    let start = clock::now();
    let mut last = 0.0;
    while !running.ends_within(interval(clock::seconds_since(start))) && !running.is_late() {
        session.shell.scratch_dir.cancel.check()?;
        // Samples grow rarer in a long run, so each stands for the time since the one before.
        let now = clock::seconds_since(start);
        let weight = if now < 0.2 { 1.0 } else { (now - last) / 0.001 };
        last = now;
        let all = Thread::all_below(running.id().as_raw_pid());
        let busy: Vec<_> =
            all.iter().filter(|thread| thread.stat().is_some_and(|stat| stat.can_run)).collect();
        if busy.is_empty() && !all.is_empty() {
            *samples.entry(Some(WAITING.to_owned())).or_default() += weight;
        }
        running.pause();
        for place in busy.iter().filter_map(|thread| place_of(thread, rebuilt)) {
            *samples.entry(place).or_default() += weight / busy.len() as f64;
        }
        running.resume();
    }
    Ok(())
}

/// `None` if it cannot be told, as when the thread has ended.
fn place_of(thread: &Thread, rebuilt: &[PathBuf]) -> Option<Option<String>> {
    let position = thread.open_position()?.when_stopped()?;
    let mappings = Mapping::all_of(&thread.folder)?;
    if !mappings.iter().any(|mapping| rebuilt.contains(&mapping.file)) {
        let program = thread.folder.join("exe").read_link().ok()?;
        return Some(Some(program.file_name()?.to_string_lossy().into_owned()));
    }
    if position.is_in_system_call {
        return Some(Some(KERNEL.to_owned()));
    }
    let mapping = Mapping::find(&mappings, position.address)?;
    Some((!rebuilt.contains(&mapping.file)).then(|| mapping.name()))
}

fn describe(benchmark: &Benchmark, mut samples: Samples) -> Option<String> {
    let all: f64 = samples.values().sum();
    let share = 1.0 - samples.shift_remove(&None).unwrap_or_default() / all;
    // The standard error of a share. Whatever their weights, a long run has only a few hundred samples.
    let error = 0.5 / all.min(200.0).sqrt();
    if all < ENOUGH_SAMPLES / 4.0 || share - 2.0 * error < NOTABLE_SHARE {
        return None;
    }
    samples.sort_by(|_, a, _, b| b.total_cmp(a));
    let places: Vec<_> = samples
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

    fn note_for(rebuilt: f64, libc: f64) -> Option<String> {
        let samples = Samples::from([(None, rebuilt), (Some("libc.so.6".to_owned()), libc)]);
        describe(&Benchmark::default(), samples)
    }

    #[test]
    fn only_a_clearly_large_share_gets_a_note() {
        let note = note_for(40.0, 60.0).unwrap();
        assert!(note.contains("about 60% of its time outside the rebuilt code (libc.so.6)"));
        assert_eq!(note_for(62.0, 38.0), None);
        assert_eq!(note_for(1.0, 5.0), None);
        assert_eq!(describe(&Benchmark::default(), Samples::new()), None);
    }
}
