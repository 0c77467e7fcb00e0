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
    let differ = |what: &str, [a, b]: [String; 2]| {
        (a != b).then(|| format!("{what} {a} in A, and {b} in B."))
    };
    let set = |names: &dyn Fn(&Spec) -> Vec<String>| {
        [a, b].map(|spec| {
            let mut names = names(spec);
            names.sort();
            if names.is_empty() { "none".to_owned() } else { listed(names) }
        })
    };
    let benchmarks = |spec: &Spec| {
        let named = |(index, one): (usize, &Benchmark)| Benchmark {
            name: spec.program.benchmark_name(index.into()),
            ..one.clone()
        };
        spec.program.benchmarks().enumerate().map(named).collect::<Vec<_>>()
    };
    let mut all = vec![
        differ("The levels are", set(&|spec| spec.opt.iter().map(ToString::to_string).collect())),
        differ("The profiles are", set(&|spec| spec.profiles.clone())),
        differ(
            "The parameters are",
            set(&|spec| {
                spec.params.iter().map(|(name, values)| format!("{name}={values}")).collect()
            }),
        ),
        differ(
            "The benchmarks are",
            set(&|spec| benchmarks(spec).into_iter().map(|one| one.name).collect()),
        ),
        differ(
            "The build is",
            set(&|spec| {
                spec.program
                    .single()
                    .and_then(|program| Some(format!("`{}`", program.build.as_ref()?)))
                    .into_iter()
                    .collect::<Vec<_>>()
            }),
        ),
    ];
    let others = benchmarks(b);
    for one in benchmarks(a) {
        let Some(other) = others.iter().find(|other| other.name == one.name) else { continue };
        let both = |read: fn(&Benchmark) -> String| [&one, other].map(read);
        let name = &one.name;
        all.push(differ(
            &format!("The command of {name} is"),
            both(|one| format!("`{}`", one.command)),
        ));
        all.push(differ(&format!("The metric of {name} is"), both(|one| one.metric.to_string())));
        let inputs = |one: &Benchmark| {
            (one.stdin.clone(), one.setup.clone(), one.prepare.clone(), one.read.clone(), one.cpus)
        };
        all.push(
            (inputs(&one) != inputs(other))
                .then(|| format!("The input, set-up, reader or cores of {name} differ.")),
        );
    }
    all.into_iter().flatten().collect()
}

fn left_over(letter: &str, side: &ComparedSweep) -> Option<String> {
    let verb = if side.unmatched == 1 { "has" } else { "have" };
    (side.unmatched > 0).then(|| {
        let rows = counted(side.unmatched, "row");
        format!("{rows} of {letter} {verb} no match, first {}.", joined(&side.unmatched_examples))
    })
}

fn has_other_baseline(pair: &RowPair) -> bool {
    pair.a.names.unit == pair.b.names.unit
        && pair
            .a
            .baseline_value
            .get()
            .zip(pair.b.baseline_value.get())
            .is_some_and(|(a, b)| a.max(b) > 1.05 * a.min(b))
}

pub(super) fn warnings(
    [a, b]: [&Summary; 2],
    sides: [&ComparedSweep; 2],
    results: &[RowPair],
) -> Vec<Warning> {
    let one = &a.sweep;
    let other = &b.sweep;
    let digests = |sweep: &SweepInfo| {
        let own = sweep.sources.iter().filter_map(|source| source.digest.clone());
        own.chain(sweep.source_digest.clone()).collect::<BTreeSet<_>>()
    };
    let is_redefined = |name: &str| one.spec.profile.get(name) != other.spec.profile.get(name);
    let others = [
        (one.generator_source != other.generator_source, "The sweeps have different generators."),
        (digests(one) != digests(other), "The sweeps built different sources."),
        (
            results.iter().any(|pair| pair.a.names.baseline != pair.b.names.baseline),
            "Some overheads are over different baselines.",
        ),
        (
            results
                .iter()
                .any(|pair| is_redefined(&pair.profile) || is_redefined(&pair.a.names.baseline)),
            "The specs define a profile of one name differently.",
        ),
        (
            one.spec.is_program() && results.iter().any(has_other_baseline),
            "The baselines themselves differ by over 5%, so a lower overhead need not be a faster program. See the measured figures.",
        ),
        (
            one.harness_digest != other.harness_digest,
            "The sweeps were timed by different harnesses.",
        ),
        (
            [one, other].iter().any(|sweep| sweep.job.state != State::Done),
            "A sweep is not done, so the verdicts are provisional.",
        ),
    ];
    let others = others.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned());
    let left =
        ["A", "B"].into_iter().zip(sides).filter_map(|(letter, side)| left_over(letter, side));
    let notes = others.chain(differences(&one.spec, &other.spec)).chain(left);
    let bears =
        |warning: &&Warning| !matches!(warning.kind, WarningKind::TwoSpeed | WarningKind::Note);
    let [of_a, of_b] = [a, b].map(|summary| {
        let own = summary.conclusions.warnings.iter().filter(bears);
        own.map(|warning| (warning.kind, &warning.text)).collect::<IndexSet<_>>()
    });
    let own = of_a.union(&of_b).map(|key @ &(kind, text)| {
        let whose = match (of_a.contains(key), of_b.contains(key)) {
            (true, true) => "A and B",
            (true, false) => "A",
            _ => "B",
        };
        Warning { kind, text: format!("{whose}: {text}") }
    });
    notes.map(|text| Warning { kind: WarningKind::Note, text }).chain(own).collect()
}
