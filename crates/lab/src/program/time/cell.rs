//! Compares one build's untimed runs of a benchmark with its baseline's.

use crate::program::shell::Tried;
use crate::program::time::accept::{self, accept};
use crate::program::time::observed::Untimed;
use crate::program::time::{ends, habits};
use model::ids::{BenchmarkId, BuildId, PerBuild};
use model::profile::setting::{Level, Setting};
use model::subject::program::Benchmark;
use model::sweep::Sweep;
use model::sweep::build::Role;
use model::sweep::runs::{Cell, Failure, Figure};
use model::sweep::variant::Status;
use std::collections::BTreeSet;
use std::path::Path;

/// `untimed` has the runs of the benchmark at `index` under every build.
pub fn of(
    sweep: &Sweep,
    build: BuildId,
    benchmark: &Benchmark,
    index: BenchmarkId,
    untimed: &PerBuild<Tried<Untimed>>,
    figures: &[Figure],
) -> Cell {
    let (definition, candidate) = (&sweep.builds[build], &untimed[build]);
    let baseline = untimed[definition.baseline].as_ref().ok();
    let is_change = is_change(sweep, build);
    let mut cell = match candidate {
        Ok(candidate) => {
            // A change may well alter what is printed, so each revision is compared only with itself.
            let reference = if is_change { candidate } else { baseline.unwrap_or(candidate) };
            let output =
                reference.is_checked(benchmark).then(|| reference.last().ran.output.clone());
            // Two commands need not agree in what they let fail.
            let may_differ =
                sweep.spec.is_versus() && ends::expects_failure(sweep.command(build, index));
            let usual_ends =
                if may_differ { candidate } else { baseline.unwrap_or(candidate) }.ends();
            judged(candidate, baseline, definition.role, output, usual_ends, figures)
        }
        Err(failure) => Cell { failure: Some(failure.clone()), ..Cell::default() },
    };
    if let (Ok(candidate), Some(baseline), None) = (candidate, baseline, &cell.failure) {
        cell.failure = undoes_placement(sweep, build, candidate, baseline);
        if cell.failure.is_none() && benchmark.check_output && !is_change {
            cell.failure = writes_other_results(candidate, baseline);
        }
    }
    // A change may lie in a script or in data, and not in the code.
    let inputs = candidate.as_ref().ok().and_then(|candidate| candidate.inputs.as_ref());
    let baseline_inputs = baseline.and_then(|baseline| baseline.inputs.as_ref());
    cell.is_same_code &= !is_change || inputs.is_some() && inputs == baseline_inputs;
    if cell.is_same_code
        && !is_change
        && let Ok(candidate) = candidate
        && let Some(part) = &candidate.verified.unreached
    {
        let why = format!(
            "the flags changed nothing that they reached, but they did not reach {part}; have the build compile it with $CC"
        );
        cell.failure = Some(Failure::new(Status::Unsupported, why));
    }
    cell.is_same_code &=
        candidate.as_ref().is_ok_and(|candidate| candidate.verified.unreached.is_none());
    if let (Ok(candidate), Some(baseline), None) = (candidate, baseline, &cell.failure) {
        let (candidate, baseline) = (&candidate.verified.forced, &baseline.verified.forced);
        cell.failure = candidate.spoils_comparison(baseline);
        if cell.is_same_code && cell.failure.is_none() {
            cell.failure = candidate.explains_same_code(baseline);
        }
        cell.is_same_code &= cell.failure.is_none();
    }
    // Nothing is known of these commands' code.
    cell.is_same_code &= !sweep.spec.is_versus();
    cell
}

/// Whether a build is compared with the same profile at an earlier revision.
fn is_change(sweep: &Sweep, build: BuildId) -> bool {
    let build = &sweep.builds[build];
    build.is_earlier != sweep.builds[build.baseline].is_earlier
}

fn judged(
    candidate: &Untimed,
    baseline: Option<&Untimed>,
    role: Role,
    output: Option<String>,
    usual_ends: BTreeSet<String>,
    figures: &[Figure],
) -> Cell {
    let is_same_code = role == Role::Compared
        && baseline.is_some_and(|baseline| {
            baseline.verified.fingerprint == candidate.verified.fingerprint
        });
    let cell = Cell {
        is_same_code,
        is_optimised: candidate.verified.is_optimised,
        level: candidate.verified.level,
        binaries: candidate.verified.binaries.clone(),
        coverage: (candidate.verified.coverage.functions > 0)
            .then_some(candidate.verified.coverage),
        output,
        usual_ends,
        is_movable: candidate.is_movable,
        ..Cell::default()
    };
    let figures: Vec<&Figure> = figures.iter().collect();
    // Only the first run is sure to show every process.
    let accepted = accept::ends(&candidate.runs[0].ran, &cell)
        .and_then(|()| check_baseline_ends(candidate, &cell))
        .and_then(|()| accept(&candidate.last().ran, &cell, role, &figures));
    match accepted {
        Ok(run) => Cell { lost: run.lost, ..cell },
        Err(failure) => Cell { failure: Some(failure), ..cell },
    }
}

/// Files often hold times and dates, so only their sizes are compared, and only where those are steady.
fn writes_other_results(candidate: &Untimed, baseline: &Untimed) -> Option<Failure> {
    /// A size may differ by this share, and by a few digits.
    const SLACK: f64 = 0.1;
    const DIGITS: f64 = 8.0;
    for path in baseline.runs[0].ran.written.keys() {
        let (Some(wanted), Some(found)) =
            (steady_size(baseline, path), steady_size(candidate, path))
        else {
            continue;
        };
        let is_lost = wanted > 0 && found == 0;
        if is_lost || wanted.abs_diff(found) as f64 > DIGITS + SLACK * wanted as f64 {
            let why = format!(
                "it leaves {found} bytes in {}, and the baseline {wanted}; if that is expected, set check_output = false",
                path.display()
            );
            return Some(Failure::new(Status::WrongOutput, why));
        }
    }
    None
}

/// What every run left in a file.
fn steady_size(untimed: &Untimed, path: &Path) -> Option<u64> {
    let mut sizes = untimed.runs.iter().map(|run| run.ran.written.get(path).copied().unwrap_or(0));
    let first = sizes.next()?;
    sizes.all(|size| size == first).then_some(first)
}

/// A step that fails under the baseline alone leaves it with less to do.
fn check_baseline_ends(candidate: &Untimed, cell: &Cell) -> Tried<()> {
    match cell.usual_ends.difference(&candidate.ends()).next() {
        Some(end) if candidate.runs[0].ran.accounts.is_traced => {
            let why =
                format!("under its baseline {end}, and not under this, so they did other work");
            Err(Failure::new(Status::Unsupported, why))
        }
        _ => Ok(()),
    }
}

fn address_setting(sweep: &Sweep, build: BuildId) -> Option<&Level> {
    sweep.builds[build].recipe()?.added.get(&Setting::Addresses)
}

/// A program that starts itself again without ASLR has the same addresses under every profile.
fn undoes_placement(
    sweep: &Sweep,
    build: BuildId,
    candidate: &Untimed,
    baseline: &Untimed,
) -> Option<Failure> {
    let sides = [
        (address_setting(sweep, build), candidate),
        (address_setting(sweep, sweep.builds[build].baseline), baseline),
    ];
    if sides[0].0 == sides[1].0 {
        return None;
    }
    let random = sides.into_iter().filter(|(level, _)| *level != Some(&Level::Fixed));
    let mut processes = random.flat_map(|(_, side)| &side.runs[0].ran.accounts.processes);
    let name = &processes.find(|process| process.lacks_aslr)?.name;
    let why = format!(
        "`{name}` turns ASLR off itself, as Google Benchmark does from 1.9.3, so this profile changes nothing for it"
    );
    Some(Failure::new(Status::Unsupported, why))
}

/// What a reader must know of a build's untimed runs, which are `candidate` among `untimed`.
pub fn notes(
    sweep: &Sweep,
    build: BuildId,
    benchmark: &Benchmark,
    candidate: &Untimed,
    untimed: &PerBuild<Tried<Untimed>>,
) -> Vec<String> {
    let baseline = untimed[sweep.builds[build].baseline].as_ref().ok();
    let earlier = if is_change(sweep, build) { baseline } else { None };
    let build = &sweep.builds[build];
    let name = &benchmark.name;
    let mut notes = candidate.verified.notes.clone();
    let is_checked = candidate.is_checked(benchmark);
    if is_checked
        && earlier.is_some_and(|earlier| earlier.last().ran.output != candidate.last().ran.output)
    {
        notes.push(format!("`{name}` prints something else than it did at the revision, so the two may not do the same work."));
    }
    if !candidate.is_movable {
        notes.push(format!("coalmine cannot show that it would move the functions of `{name}` rightly, so the linker made its layouts. They are fewer, and intervals are wider."));
    }
    let is_baseline = build.role == Role::Baseline && !build.is_earlier;
    if is_baseline || sweep.spec.is_versus() {
        notes.extend(habits::notes(benchmark, &candidate.runs[0].ran));
    }
    if !is_baseline {
        return notes;
    }
    if benchmark.check_output && !is_checked {
        notes.push(format!("The output of `{name}` holds timings or varies, so it was not checked, and whole runs were timed. --read compares the figures that it prints."));
    }
    if !candidate.verified.overruled.is_empty() {
        let overruled: Vec<&str> =
            candidate.verified.overruled.iter().map(String::as_str).collect();
        notes.push(format!(
            "`{}` turns off the build's own {}. To measure on top of what is shipped, use --baseline default and profiles such as default+ssp-strong.",
            build.profile,
            overruled.join(", ")
        ));
    }
    notes
}
