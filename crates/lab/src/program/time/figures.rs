//! Reads the figures that a benchmark reports.

use model::limits;
use model::subject::param::{Point, Value, describe};
use model::subject::program::{BENCHMARK, Benchmark, Direction, Metric, Quantity, Reader, Tool};
use model::sweep::runs::Usage;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use std::sync::LazyLock;

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub params: Point,
    pub quantity: Quantity,
    pub value: f64,
    /// The same by the CPU's clock, where there is a choice of clocks.
    pub by_cpu: Option<f64>,
}

/// Why a run gave no figures.
#[derive(Debug, thiserror::Error)]
pub enum BadOutput {
    #[error("the output holds no figure that `read` knows")]
    NoFigure,
    #[error("the output holds more figures than the limit of {}", limits::FIGURES)]
    TooManyFigures,
    #[error("{figure} reported {value} {unit}, which is no measurement")]
    Impossible { figure: String, value: f64, unit: String },
    #[error(
        "{0} is reported more than once; print it once, or tell the figures apart with a named group"
    )]
    Repeated(String),
    #[error("this host does not let instructions be counted")]
    NoCounter,
    #[error("the figure {0:?} is not a number")]
    NotANumber(String),
    #[error("{0:?} does not have a rate for each block size")]
    MissingRate(String),
    #[error("the JSON cannot be read: {0}")]
    Json(serde_json::Error),
    #[error("the output is not JSON; add --benchmark_format=json")]
    NotJson,
    #[error("ab reported {name} {count}")]
    FailedRequests { name: &'static str, count: String },
    #[error("{case} failed: {error}")]
    CaseFailed { case: String, error: String },
    #[error("{case} has the unknown time unit {unit:?}")]
    UnknownUnit { case: String, unit: String },
    #[error(transparent)]
    Pattern(regex::Error),
    #[error("the figure is missing: nothing in the output matches {0}")]
    NoMatch(String),
}

pub fn read(
    benchmark: &Benchmark,
    usage: Usage,
    stdout: &str,
    stderr: &str,
) -> Result<Vec<Reading>, BadOutput> {
    let mut readings = match &benchmark.read {
        None => vec![Reading {
            params: Point::new(),
            quantity: benchmark.metric.into(),
            value: measured(benchmark.metric, usage)?,
            by_cpu: Some(usage.cpu_ns.max(1.0)).filter(|_| benchmark.metric == Metric::Time),
        }],
        Some(Reader::Tool(Tool::Openssl)) => openssl(stdout)?,
        Some(Reader::Tool(Tool::Bssl)) => bssl(stdout)?,
        Some(Reader::Tool(Tool::Ab)) => ab(stdout)?,
        Some(Reader::Tool(Tool::GoogleBenchmark)) => google(stdout)?,
        Some(Reader::Pattern { regex, unit, direction }) => {
            pattern(regex, unit, *direction, &format!("{stdout}\n{stderr}"))?
        }
    };
    match readings.len() {
        0 => return Err(BadOutput::NoFigure),
        1..=limits::FIGURES => {}
        _ => {
            return Err(BadOutput::TooManyFigures);
        }
    }
    for reading in &mut readings {
        reading.params.shift_insert(0, BENCHMARK.to_owned(), Value::Text(benchmark.name.clone()));
    }
    for (index, Reading { params, quantity, value, .. }) in readings.iter().enumerate() {
        // Costs are stored as 32-bit floats.
        if !(1e-18..1e18).contains(value) {
            return Err(BadOutput::Impossible {
                figure: describe(params),
                value: *value,
                unit: quantity.unit.clone(),
            });
        }
        if readings[..index].iter().any(|earlier| earlier.params == *params) {
            return Err(BadOutput::Repeated(describe(params)));
        }
    }
    Ok(readings)
}

fn measured(metric: Metric, usage: Usage) -> Result<f64, BadOutput> {
    match metric {
        Metric::Time => Ok(usage.wall_ns),
        Metric::Cpu => Ok(usage.cpu_ns),
        Metric::Memory => Ok(usage.peak_bytes),
        Metric::Instructions => usage.instructions.ok_or(BadOutput::NoCounter),
    }
}

fn value(text: &str) -> Value {
    text.trim().parse().map_or(Value::Text(text.trim().to_owned()), Value::Int)
}

fn number(text: &str) -> Result<f64, BadOutput> {
    static GROUPED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$").expect("tested to parse"));
    let plain = if GROUPED.is_match(text.trim()) { text.replace(',', "") } else { text.to_owned() };
    plain.trim().parse().map_err(|_| BadOutput::NotANumber(text.to_owned()))
}

fn rate(keys: &[(&str, &str)], unit: &str, rate: f64) -> Reading {
    let params = keys.iter().map(|(name, text)| ((*name).to_owned(), value(text))).collect();
    Reading {
        params,
        quantity: Quantity::new("throughput", unit, Direction::Higher),
        value: rate,
        by_cpu: None,
    }
}

/// The `+H` and `+F` lines of `openssl speed -mr`.
fn openssl(text: &str) -> Result<Vec<Reading>, BadOutput> {
    let mut sizes = Vec::new();
    let mut readings = Vec::new();
    for line in text.lines() {
        let fields: Vec<&str> = line.trim().split(':').collect();
        let (family, operations): (&str, &[&str]) = match fields[..] {
            ["+H", ..] => {
                sizes = fields[1..].to_vec();
                continue;
            }
            ["+F", _, algorithm, ref rates @ ..] if rates.len() == sizes.len() => {
                for (bytes, figure) in sizes.iter().zip(rates) {
                    readings.push(rate(
                        &[("algorithm", algorithm), ("bytes", bytes)],
                        "MB/s",
                        number(figure)? / 1e6,
                    ));
                }
                continue;
            }
            ["+F", ..] => return Err(BadOutput::MissingRate(line.to_owned())),
            ["+F2", _, _, ..] => ("rsa", &["sign", "verify", "encrypt", "decrypt"]),
            ["+F3", _, _, ..] => ("dsa", &["sign", "verify"]),
            ["+F4", _, _, ..] => ("ecdsa", &["sign", "verify"]),
            ["+F5", _, _, ..] => ("ecdh", &["exchange"]),
            ["+F7", _, _, ..] => ("ffdh", &["exchange"]),
            _ => continue,
        };
        for (operation, figure) in operations.iter().zip(&fields[3..]) {
            readings.push(rate(
                &[("algorithm", &format!("{family}{}", fields[2])), ("operation", operation)],
                "op/s",
                number(figure)?,
            ));
        }
    }
    Ok(readings)
}

/// The first JSON value that starts a line.
fn json<T: serde::de::DeserializeOwned>(text: &str, opening: char) -> Option<Result<T, BadOutput>> {
    let start = text
        .match_indices(opening)
        .map(|(at, _)| at)
        .find(|&at| at == 0 || text[..at].ends_with('\n'))?;
    let value = serde_json::Deserializer::from_str(&text[start..]).into_iter().next()?;
    Some(value.map_err(BadOutput::Json))
}

/// `bssl speed`, with or without `-json`.
fn bssl(text: &str) -> Result<Vec<Reading>, BadOutput> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Timing {
        description: String,
        num_calls: f64,
        microseconds: f64,
    }
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"Did (\d+) (.+) operations in (\d+)us").expect("tested to parse")
    });
    static SIZE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" \((\d+) bytes?\)").expect("tested to parse"));
    let line = |line: regex::Captures<'_>| {
        Ok(Timing {
            description: line[2].to_owned(),
            num_calls: number(&line[1])?,
            microseconds: number(&line[3])?,
        })
    };
    let timings: Vec<Timing> =
        json(text, '[').unwrap_or_else(|| LINE.captures_iter(text).map(line).collect())?;
    let reading = |timing: &Timing| {
        let algorithm = SIZE.replace(&timing.description, "");
        let per_microsecond = timing.num_calls / timing.microseconds;
        Ok(match SIZE.captures(&timing.description) {
            Some(size) => rate(
                &[("algorithm", &algorithm), ("bytes", &size[1])],
                "MB/s",
                per_microsecond * number(&size[1])?,
            ),
            None => rate(&[("algorithm", &algorithm)], "op/s", per_microsecond * 1e6),
        })
    };
    timings.iter().map(reading).collect()
}

fn ab(text: &str) -> Result<Vec<Reading>, BadOutput> {
    let field = |name: &str| {
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next())
    };
    for name in ["Failed requests:", "Non-2xx responses:", "Write errors:"] {
        if let Some(count) = field(name).filter(|count| *count != "0") {
            return Err(BadOutput::FailedRequests { name, count: count.to_owned() });
        }
    }
    field("Requests per second:")
        .map(|figure| Ok(rate(&[], "requests/s", number(figure)?)))
        .into_iter()
        .collect()
}

/// `--benchmark_format=json`. The repetitions of a case give their mean.
fn google(text: &str) -> Result<Vec<Reading>, BadOutput> {
    #[derive(Deserialize)]
    struct Report {
        benchmarks: Vec<Case>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Case {
        name: String,
        run_name: Option<String>,
        aggregate_name: Option<String>,
        real_time: f64,
        cpu_time: f64,
        time_unit: String,
        error_message: Option<String>,
    }
    let report: Report = json(text, '{').ok_or(BadOutput::NotJson)??;
    let mut cases = indexmap::IndexMap::<&str, Vec<[f64; 2]>>::new();
    for case in report
        .benchmarks
        .iter()
        .filter(|case| case.aggregate_name.as_ref().is_none_or(|name| name == "mean"))
    {
        let ns = match (&case.error_message, case.time_unit.as_str()) {
            (Some(error), _) => {
                return Err(BadOutput::CaseFailed {
                    case: case.name.clone(),
                    error: error.clone(),
                });
            }
            (_, "ns") => 1.0,
            (_, "us") => 1e3,
            (_, "ms") => 1e6,
            (_, "s") => 1e9,
            (_, unit) => {
                return Err(BadOutput::UnknownUnit {
                    case: case.name.clone(),
                    unit: unit.to_owned(),
                });
            }
        };
        cases
            .entry(case.run_name.as_ref().unwrap_or(&case.name))
            .or_default()
            .push([case.real_time * ns, case.cpu_time * ns]);
    }
    let reading = |(name, times): (&str, Vec<[f64; 2]>)| {
        let [real, cpu] = [0, 1]
            .map(|clock| times.iter().map(|both| both[clock]).sum::<f64>() / times.len() as f64);
        // Such a case does its work where its own thread's clock does not see it.
        let is_elsewhere = ["/manual_time", "/real_time"].iter().any(|mark| name.contains(mark));
        Reading {
            params: [("case".to_owned(), Value::Text(name.to_owned()))].into(),
            quantity: Metric::Time.into(),
            value: real,
            by_cpu: (cpu > 0.0 && !is_elsewhere).then_some(cpu),
        }
    };
    Ok(cases.into_iter().map(reading).collect())
}

fn pattern(
    pattern: &str,
    unit: &str,
    direction: Direction,
    text: &str,
) -> Result<Vec<Reading>, BadOutput> {
    let regex = RegexBuilder::new(pattern)
        .multi_line(true)
        .crlf(true)
        .build()
        .map_err(BadOutput::Pattern)?;
    let group = |wanted| regex.capture_names().skip(1).position(|name| name == wanted);
    let figure = 1 + group(Some("value")).or(group(None)).unwrap_or_default();
    let metric = match (direction, unit) {
        (Direction::Higher, _) => "throughput",
        (_, "ns" | "us" | "µs" | "ms" | "s") => "time",
        _ => "cost",
    };
    let reading = |found: regex::Captures<'_>| {
        let keys = regex.capture_names().flatten().filter(|name| *name != "value");
        let params = keys
            .filter_map(|name| Some((name.to_owned(), value(found.name(name)?.as_str()))))
            .collect();
        Ok(Reading {
            params,
            quantity: Quantity::new(metric, unit, direction),
            value: number(found.get(figure).map_or("", |figure| figure.as_str()))?,
            by_cpu: None,
        })
    };
    match regex.is_match(text) {
        true => regex.captures_iter(text).take(limits::FIGURES + 1).map(reading).collect(),
        false => Err(BadOutput::NoMatch(pattern.to_owned())),
    }
}
