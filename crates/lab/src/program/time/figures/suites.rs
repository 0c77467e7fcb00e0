//! The reports of benchmarking libraries. A case that fails does not fail the others.

use crate::program::time::figures::reading::{BadOutput, Reading, Readings, failed, json};
use indexmap::IndexMap;
use model::subject::param::Value;
use model::subject::program::{Direction, Quantity};
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use roxmltree::Node;
use serde::Deserialize;

fn skipped(name: &str, why: &str) -> Failure {
    Failure { status: Status::Skipped, ..failed(format!("{name} was skipped: {why}")) }
}

fn no_time(name: &str) -> Failure {
    failed(format!("{name} has no time"))
}

/// Cases of one name are mostly one benchmark at several sizes, so each stays apart, under its number.
fn numbered(mut readings: Vec<Reading>) -> Vec<Reading> {
    let names: Vec<_> = readings.iter().map(|reading| reading.params[0].to_string()).collect();
    for (index, (reading, name)) in readings.iter_mut().zip(&names).enumerate() {
        if names.iter().filter(|other| *other == name).count() > 1 {
            let number = names[..=index].iter().filter(|other| *other == name).count();
            reading.params[0] = Value::Text(format!("{name} #{number}"));
        }
    }
    readings
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GoogleCase {
    name: String,
    run_name: Option<String>,
    aggregate_name: Option<String>,
    real_time: Option<f64>,
    cpu_time: Option<f64>,
    time_unit: String,
    error_message: Option<String>,
    skipped: bool,
    skip_message: String,
}

impl GoogleCase {
    /// By the wall's clock and by the CPU's.
    fn ns(&self) -> Result<[f64; 2], Failure> {
        let name = &self.name;
        let ns = match (&self.error_message, self.time_unit.as_str()) {
            (Some(error), _) => return Err(failed(format!("{name} failed: {error}"))),
            _ if self.skipped => return Err(skipped(name, &self.skip_message)),
            (_, "ns") => 1.0,
            (_, "us") => 1e3,
            (_, "ms") => 1e6,
            (_, "s") => 1e9,
            (_, unit) => return Err(failed(format!("{name} has the unknown time unit {unit:?}"))),
        };
        Ok([
            self.real_time.ok_or_else(|| no_time(name))? * ns,
            self.cpu_time.unwrap_or_default() * ns,
        ])
    }
}

/// `--benchmark_format=json`. The repetitions of a case give their mean.
pub fn google(text: &str) -> Readings {
    #[derive(Deserialize)]
    struct Report {
        benchmarks: Vec<GoogleCase>,
    }
    let reports: Vec<Report> =
        json(text).ok_or(BadOutput::OtherFormat("JSON; add --benchmark_format=json"))??;
    let mut cases = IndexMap::<&str, Vec<&GoogleCase>>::new();
    for case in reports.iter().flat_map(|report| &report.benchmarks) {
        if case.aggregate_name.as_ref().is_none_or(|name| name == "mean") {
            cases.entry(case.run_name.as_ref().unwrap_or(&case.name)).or_default().push(case);
        }
    }
    Ok(cases.iter().map(|(name, repeats)| google_reading(name, repeats)).collect())
}

fn google_reading(name: &str, repeats: &[&GoogleCase]) -> Reading {
    let (mut wall, mut cpu) = (Vec::new(), Vec::new());
    for case in repeats {
        match case.ns() {
            Ok([wall_ns, cpu_ns]) => {
                wall.push(wall_ns);
                cpu.push(cpu_ns);
            }
            Err(failure) => return Reading::case(name, Err(failure)),
        }
    }
    // Such a case does its work where its own thread's clock does not see it.
    let is_elsewhere = name.contains("/manual_time") || name.contains("/real_time");
    let cpu_ns = mean(&cpu);
    Reading {
        by_cpu: (cpu_ns > 0.0 && !is_elsewhere).then_some(cpu_ns),
        ..Reading::case(name, Ok(mean(&wall)))
    }
}

/// The file that pyperf writes. A case's figure is the mean of its values, as in pyperf's own summary.
pub fn pyperf(text: &str) -> Readings {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Metadata {
        name: Option<String>,
        unit: Option<String>,
    }
    #[derive(Deserialize)]
    struct Run {
        /// A run that only calibrates has none.
        #[serde(default)]
        values: Vec<f64>,
    }
    #[derive(Deserialize)]
    struct Case {
        #[serde(default)]
        metadata: Metadata,
        runs: Vec<Run>,
    }
    #[derive(Deserialize)]
    struct Report {
        /// What all cases have in common.
        #[serde(default)]
        metadata: Metadata,
        benchmarks: Vec<Case>,
    }
    let advice =
        r#"JSON; add -o result.json, and read it with { tool = "pyperf", file = "result.json" }"#;
    let reports: Vec<Report> = json(text).ok_or(BadOutput::OtherFormat(advice))??;
    let mut readings = Vec::new();
    for Report { metadata: common, benchmarks } in &reports {
        for Case { metadata, runs } in benchmarks {
            let name = metadata.name.clone().or(common.name.clone()).unwrap_or_default();
            let values: Vec<_> = runs.iter().flat_map(|run| run.values.clone()).collect();
            let value = if values.is_empty() { Err(no_time(&name)) } else { Ok(mean(&values)) };

            readings.push(match metadata.unit.as_deref().or(common.unit.as_deref()) {
                None | Some("second") => Reading::case(&name, value.map(|seconds| seconds * 1e9)),
                Some("byte") => Reading {
                    quantity: Quantity::new("memory", "bytes", Direction::Lower),
                    ..Reading::case(&name, value)
                },
                Some(unit) => Reading {
                    quantity: Quantity::new("cost", unit, Direction::Lower),
                    ..Reading::case(&name, value)
                },
            });
        }
    }
    Ok(readings)
}

/// nanobench's JSON template. Each `Bench` renders a report of its own, so several may follow each other.
pub fn nanobench(text: &str) -> Readings {
    #[derive(Deserialize)]
    struct Case {
        title: String,
        name: String,
        batch: Option<f64>,
        #[serde(rename = "median(elapsed)")]
        seconds: Option<f64>,
    }
    #[derive(Deserialize)]
    struct Report {
        results: Vec<Case>,
    }
    let advice = "JSON; render it with ankerl::nanobench::templates::json()";
    let reports: Vec<Report> = json(text).ok_or(BadOutput::OtherFormat(advice))??;
    let cases: Vec<_> = reports.into_iter().flat_map(|report| report.results).collect();
    let has_one_title = cases.iter().all(|case| case.title == cases[0].title);
    let mut readings = Vec::new();
    for case in &cases {
        let name = if has_one_title {
            case.name.clone()
        } else {
            format!("{}: {}", case.title, case.name)
        };
        let ns = case.seconds.map(|seconds| seconds * 1e9 / case.batch.unwrap_or(1.0));
        readings.push(Reading::case(&name, ns.ok_or_else(|| no_time(&name))));
    }
    Ok(numbered(readings))
}

/// Catch2's XML reporter. A case is named by its test and sections where its own name is not enough.
pub fn catch2(text: &str) -> Readings {
    let (start, end) = text
        .find("<?xml")
        .zip(text.rfind('>'))
        .filter(|(start, end)| start < end)
        .ok_or(BadOutput::OtherFormat("XML; add --reporter xml"))?;
    let document = roxmltree::Document::parse(&text[start..=end]).map_err(BadOutput::Xml)?;
    let results: Vec<_> =
        document.descendants().filter(|node| node.has_tag_name("BenchmarkResults")).collect();
    let mut readings: Vec<_> = results.iter().map(|node| catch2_reading(*node, &results)).collect();
    readings.extend(document.descendants().filter_map(without_figures));
    Ok(numbered(readings))
}

fn child_attribute<'a>(node: Node<'a, '_>, tag: &str, attribute: &str) -> Option<&'a str> {
    node.children().find(|child| child.has_tag_name(tag))?.attribute(attribute)
}

fn descendant<'a, 'input>(node: Node<'a, 'input>, tag: &str) -> Option<Node<'a, 'input>> {
    node.descendants().find(|node| node.has_tag_name(tag))
}

fn is_unsuccessful(node: Node<'_, '_>) -> bool {
    node.attribute("success") == Some("false")
}

fn catch2_reading(node: Node<'_, '_>, results: &[Node<'_, '_>]) -> Reading {
    let short_name = node.attribute("name").unwrap_or_default();
    let mut path: Vec<_> = node
        .ancestors()
        .filter(|node| node.has_tag_name("Section") || node.has_tag_name("TestCase"))
        .filter_map(|node| node.attribute("name"))
        .collect();
    path.reverse();
    let name =
        match results.iter().filter(|other| other.attribute("name") == Some(short_name)).count() {
            1 => short_name.to_owned(),
            _ => format!("{}: {short_name}", path.join(": ")),
        };
    let ns = match child_attribute(node, "failed", "message") {
        Some(why) => Err(failed(format!("{name} failed: {why}"))),
        None if node.ancestors().any(fails_a_check) => {
            Err(failed(format!("the test of {name} failed a check")))
        }
        None => child_attribute(node, "mean", "value")
            .and_then(|ns| ns.parse().ok())
            .ok_or_else(|| no_time(&name)),
    };
    Reading::case(&name, ns)
}

/// A benchmark that throws fails its test too, but says nothing against the test's other benchmarks.
fn fails_a_check(test: Node<'_, '_>) -> bool {
    test.has_tag_name("TestCase")
        && descendant(test, "OverallResult").is_some_and(is_unsuccessful)
        && (descendant(test, "failed").is_none()
            || test
                .descendants()
                .any(|node| node.has_tag_name("Expression") && is_unsuccessful(node)))
}

/// A test that failed or was skipped before any benchmark of its own.
fn without_figures(test: Node<'_, '_>) -> Option<Reading> {
    if !test.has_tag_name("TestCase") || descendant(test, "BenchmarkResults").is_some() {
        return None;
    }
    let name = test.attribute("name")?;
    let failure = match descendant(test, "Skip") {
        Some(skip) => skipped(name, skip.text().unwrap_or_default().trim()),
        None => fails_a_check(test).then(|| failed(format!("{name} failed a check")))?,
    };
    Some(Reading::case(name, Err(failure)))
}
