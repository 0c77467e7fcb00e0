//! Draws a benchmark's habits from the untimed runs of all its rivals.

use crate::program::time::judge::Ran;
use crate::program::time::observed::{Untimed, cores_needed};
use model::subject::program::{Benchmark, Metric};
use model::sweep::habits::{Habits, Placing, Writes};
use model::sweep::runs::Usage;
use model::units::{counted, listed};
use std::collections::BTreeSet;
use std::path::Path;

/// The share of a run that tracing may take. It hides at most that share of a cost.
const MOST_TRACING: f64 = 0.05;

/// `has_launcher` says whether some rival is traced by its launcher, and so cannot be by us.
pub fn of(benchmark: &Benchmark, rivals: &[&Untimed], has_launcher: bool) -> Habits {
    let firsts: Vec<&Ran> = rivals.iter().map(|rival| &rival.runs[0].ran).collect();
    let runs: Vec<&Ran> = rivals.iter().flat_map(|rival| &rival.runs).map(|run| &run.ran).collect();
    let folders = runs.iter().flat_map(|ran| ran.written.keys()).filter_map(|path| path.parent());
    // Rivals that fork differently pay differently for it, so it must be cheap for each.
    let is_cheap =
        firsts.iter().all(|ran| ran.accounts.stopwatch_ns <= MOST_TRACING * ran.usage.wall_ns);
    let cpus = rivals.iter().map(|rival| rival.cpus).max().or(benchmark.cpus).unwrap_or(1);
    // Google Benchmark's CPU time is that of one thread.
    let has_threads =
        rivals.iter().flat_map(|rival| &rival.runs).any(|run| run.behaviour.has_threads);
    let is_needed = (benchmark.metric != Metric::Time || benchmark.times_server())
        && firsts.iter().any(|ran| ran.has_unwaited_work());
    // A whole run on one core is compared by its CPU time, which has none.
    let is_lost_time_known = match benchmark.read {
        Some(_) => {
            cpus == 1 && !has_threads && rivals.iter().all(|rival| cores_needed(&rival.runs) == 1)
        }
        None => cpus > 1,
    };
    Habits {
        is_traced: firsts.iter().any(|ran| ran.accounts.has_several_processes)
            && (is_cheap || is_needed)
            && !has_launcher
            && firsts.iter().all(|ran| ran.accounts.is_traced && !checks_for_leaks(ran)),
        idle_processes: runs.iter().map(|ran| ran.accounts.left.len()).max().unwrap_or(0),
        writes: Writes::In(folders.map(|folder| folder.to_string_lossy().into_owned()).collect()),
        placing: Placing::Shuffled,
        cpus: Some(cpus),
        client_cpus: client_cpus(rivals, cpus),
        is_timed_by_wall: cpus > 1
            || benchmark.server.is_some()
            || has_threads && benchmark.read.is_some(),
        fills_cores: is_lost_time_known
            && benchmark.server.is_none()
            && rivals
                .iter()
                .all(|rival| timing::cores::fills(&rival.last().behaviour.busy_ns, cpus)),
        has_threads,
        server_spins: firsts.iter().any(|ran| ran.server_spins),
    }
}

/// The cores for a client alone, if enough are left for its server. The kernel would otherwise
/// put both on one core for stretches, at random.
fn client_cpus(rivals: &[&Untimed], cpus: usize) -> Option<usize> {
    let (mut server, mut client) = (1, 1);
    for rival in rivals {
        let [of_server, of_client] = &rival.last().behaviour.busy_ns_of_each[..] else {
            return None;
        };
        server = timing::cores::needed(of_server, Usage::default()).max(server);
        client = timing::cores::needed(of_client, Usage::default()).max(client);
    }
    (server + client <= cpus).then_some(client)
}

/// What a reader must know if a benchmark has fewer cores than it could keep busy.
pub fn crowding_note(
    benchmark: &Benchmark,
    rivals: &[&Untimed],
    habits: &Habits,
) -> Option<String> {
    let needed = rivals.iter().map(|rival| cores_needed(&rival.runs)).max()?;
    let cpus = habits.cpus.filter(|&cpus| cpus < needed)?;
    let why = if benchmark.cpus.is_some() {
        "as was asked for"
    } else {
        "which is all that coalmine may use"
    };
    Some(format!(
        "`{}` could keep {needed} cores busy, and was confined to {}, {why}.",
        benchmark.name,
        counted(cpus as u64, "core"),
    ))
}

/// That check is a part of a sanitizer's cost, and cannot run under a tracer.
fn checks_for_leaks(ran: &Ran) -> bool {
    let sign = regex::bytes::Regex::new("__[al]san_init").expect("tested to parse");
    let executables: BTreeSet<&Path> =
        ran.accounts.processes.iter().filter_map(|process| process.executable.as_deref()).collect();
    executables.iter().flat_map(std::fs::read).any(|bytes| sign.is_match(&bytes))
}

/// What a reader must know of how a command's first run went.
pub fn notes(benchmark: &Benchmark, first: &Ran) -> Vec<String> {
    let name = &benchmark.name;
    let mut notes = Vec::new();
    if !first.accounts.is_traced {
        notes.push(format!(
            "`{name}` could not be traced, so a failure that its command hides may have gone unseen."
        ));
    }
    if !first.unusual_ends.is_empty() {
        let ends = listed(first.unusual_ends.iter().cloned());
        notes.push(format!("In `{name}`, {ends}, and that is part of what was timed."));
    }
    let file = benchmark.read.as_ref().and_then(|reader| reader.file());
    let named = [Some(&*benchmark.command), benchmark.prepare.as_deref(), file];
    let paths = first.written.keys().map(|path| path.to_string_lossy().into_owned());
    let unnamed =
        listed(paths.filter(|path| !named.iter().flatten().any(|text| text.contains(path))));
    if !unnamed.is_empty() {
        notes.push(format!(
            "`{name}` changes {unnamed}, which is undone after every run. If that is a cache that should be warm, fill it in the build or in `setup`."
        ));
    }
    notes
}
