//! What two sweeps do not have in common, and so what their comparison cannot show.

use indexmap::IndexSet;
use model::jobs::State;
use model::jobs::sweep::{Summary, SweepInfo};
use model::subject::program::Benchmark;
use model::sweep::comparison::{ComparedSweep, RowPair};
use model::sweep::finding::{Warning, WarningKind};
use model::sweep::spec::Spec;
use model::units::{counted, joined, listed};
use std::collections::BTreeSet;

/// A sentence for each way in which two specs measure different things.
pub fn differences(a: &Spec, b: &Spec) -> Vec<String> {
    let mut all = Vec::new();
    for ((what, in_a), (_, in_b)) in lists(a).into_iter().zip(lists(b)) {
        all.extend(difference(what, &sorted_list(in_a), &sorted_list(in_b)));
    }
    let benchmarks_of_b = named_benchmarks(b);
    for one in named_benchmarks(a) {
        if let Some(other) = benchmarks_of_b.iter().find(|other| other.name == one.name) {
            all.extend(benchmark_differences(&one, other));
        }
    }
    all
}

/// The lists of a spec that are compared, each with the start of its sentence.
fn lists(spec: &Spec) -> [(&'static str, Vec<String>); 5] {
    let params = spec.params.iter().map(|(name, values)| format!("{name}={values}"));
    let build = spec.program.single().and_then(|program| program.build.as_ref());
    [
        ("The levels are", spec.opt.iter().map(ToString::to_string).collect()),
        ("The profiles are", spec.profiles.clone()),
        ("The parameters are", params.collect()),
        ("The benchmarks are", named_benchmarks(spec).into_iter().map(|one| one.name).collect()),
        ("The build is", build.iter().map(|build| format!("`{build}`")).collect()),
    ]
}

fn sorted_list(mut names: Vec<String>) -> String {
    names.sort();
    if names.is_empty() { "none".to_owned() } else { listed(names) }
}

fn difference(what: &str, a: &str, b: &str) -> Option<String> {
    (a != b).then(|| format!("{what} {a} in A, and {b} in B."))
}

/// The benchmarks, each with the name that tells it from the others in its sweep.
fn named_benchmarks(spec: &Spec) -> Vec<Benchmark> {
    let mut all = Vec::new();
    for (index, benchmark) in spec.program.benchmarks().enumerate() {
        all.push(Benchmark {
            name: spec.program.benchmark_name(index.into()),
            ..benchmark.clone()
        });
    }
    all
}

fn benchmark_differences(a: &Benchmark, b: &Benchmark) -> Vec<String> {
    let name = &a.name;
    let mut all = Vec::new();
    if a.command != b.command {
        all.push(format!(
            "The command of {name} is `{}` in A, and `{}` in B.",
            a.command, b.command
        ));
    }
    if a.metric != b.metric {
        all.push(format!("The metric of {name} is {} in A, and {} in B.", a.metric, b.metric));
    }
    if a.stdin != b.stdin
        || a.setup != b.setup
        || a.prepare != b.prepare
        || a.read != b.read
        || a.cpus.zip(b.cpus).is_some_and(|(a, b)| a != b)
    {
        all.push(format!("The input, set-up, reader or cores of {name} differ."));
    }
    all
}

fn unmatched_rows(letter: &str, side: &ComparedSweep) -> Option<String> {
    let verb = if side.unmatched == 1 { "has" } else { "have" };
    (side.unmatched > 0).then(|| {
        let rows = counted(side.unmatched, "row");
        format!("{rows} of {letter} {verb} no match, first {}.", joined(&side.unmatched_examples))
    })
}

fn baselines_differ(pair: &RowPair) -> bool {
    pair.a.names.unit == pair.b.names.unit
        && pair
            .a
            .baseline_value
            .get()
            .zip(pair.b.baseline_value.get())
            .is_some_and(|(a, b)| a.max(b) > 1.05 * a.min(b))
}

fn source_digests(sweep: &SweepInfo) -> BTreeSet<&String> {
    let of_programs = sweep.sources.iter().filter_map(|source| source.digest.as_ref());
    of_programs.chain(&sweep.source_digest).collect()
}

/// The ways in which two sweeps differ, other than those that `differences` finds in their specs.
fn sweep_differences(a: &SweepInfo, b: &SweepInfo, results: &[RowPair]) -> Vec<String> {
    let mut all = Vec::new();
    if a.generator_source != b.generator_source {
        all.push("The sweeps have different generators.");
    }
    if source_digests(a) != source_digests(b) {
        all.push("The sweeps built different sources.");
    }
    if results.iter().any(|pair| pair.a.names.baseline != pair.b.names.baseline) {
        all.push("Some overheads are over different baselines.");
    }
    let mut profiles = results.iter().flat_map(|pair| [&*pair.profile, &pair.a.names.baseline]);
    if profiles.any(|name| a.spec.profile.get(name) != b.spec.profile.get(name)) {
        all.push("The specs define a profile of one name differently.");
    }
    if a.spec.is_program() && results.iter().any(baselines_differ) {
        all.push("The baselines themselves differ by over 5%, so a lower overhead need not be a faster program. See the measured figures.");
    }
    if results.iter().any(|pair| pair.a.cpus.zip(pair.b.cpus).is_some_and(|(a, b)| a != b)) {
        all.push("Some runs had different numbers of cores.");
    }
    if a.harness_digest != b.harness_digest {
        all.push("The sweeps were timed by different harnesses.");
    }
    if a.job.state != State::Done || b.job.state != State::Done {
        all.push("A sweep is not done, so the verdicts are provisional.");
    }
    all.into_iter().map(str::to_owned).collect()
}

/// The warnings of one sweep that also matter to a comparison.
fn relevant_warnings(summary: &Summary) -> IndexSet<(WarningKind, &String)> {
    summary
        .conclusions
        .warnings
        .iter()
        .filter(|warning| !matches!(warning.kind, WarningKind::TwoSpeed | WarningKind::Note))
        .map(|warning| (warning.kind, &warning.text))
        .collect()
}

pub(super) fn warnings(
    [a, b]: [&Summary; 2],
    [side_a, side_b]: [&ComparedSweep; 2],
    results: &[RowPair],
) -> Vec<Warning> {
    let mut notes = sweep_differences(&a.sweep, &b.sweep, results);
    notes.extend(differences(&a.sweep.spec, &b.sweep.spec));
    notes.extend(unmatched_rows("A", side_a));
    notes.extend(unmatched_rows("B", side_b));
    let mut warnings: Vec<_> =
        notes.into_iter().map(|text| Warning { kind: WarningKind::Note, text }).collect();
    let of_a = relevant_warnings(a);
    let of_b = relevant_warnings(b);
    for warning in of_a.union(&of_b) {
        let whose = match (of_a.contains(warning), of_b.contains(warning)) {
            (true, true) => "A and B",
            (true, false) => "A",
            _ => "B",
        };
        let &(kind, text) = warning;
        warnings.push(Warning { kind, text: format!("{whose}: {text}") });
    }
    warnings
}
