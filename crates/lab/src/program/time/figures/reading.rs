//! One figure that a run gave, and the small parts that every reader needs.

use analysis::stats::median;
use model::limits;
use model::subject::param::{Point, Value};
use model::subject::program::{Direction, Metric, Quantity};
use model::subject::reader::{Meaning, Pick};
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use regex::Regex;
use std::sync::LazyLock;

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub params: Point,
    pub quantity: Quantity,
    /// A case that was skipped or failed has no value. The other cases keep theirs.
    pub value: Result<f64, Failure>,
    /// The same by the CPU's clock, where there is a choice of clocks.
    pub by_cpu: Option<f64>,
    /// Its last digit in percent of its value, where that may be too coarse.
    pub step_pct: Option<f64>,
}

/// Why a run gave no figures.
#[derive(Debug, thiserror::Error)]
pub enum BadOutput {
    #[error("the output holds no figure that `read` knows")]
    NoFigure,
    #[error("the output holds more figures than the limit of {}", limits::FIGURES)]
    TooManyFigures,
    #[error(
        "{0} is reported more than once; choose with `pick` (first, last or median), or tell the figures apart by name"
    )]
    Repeated(String),
    #[error("this host does not let instructions be counted")]
    NoCounter,
    #[error("the figure {0:?} is not a number")]
    NotANumber(String),
    #[error(
        "the regex takes only {part} of the number {whole}; match all of it, as ([-+.,0-9eE]+) does"
    )]
    CutShort { part: String, whole: String },
    #[error("{0:?} does not have a rate for each block size")]
    MissingRate(String),
    #[error("the JSON cannot be read: {0}")]
    Json(serde_json::Error),
    #[error("the XML cannot be read: {0}")]
    Xml(roxmltree::Error),
    #[error("the output is not {0}")]
    OtherFormat(&'static str),
    #[error("{tool} reported {name} {count}")]
    FailedRequests { tool: &'static str, name: &'static str, count: String },
    #[error(transparent)]
    Pattern(regex::Error),
    #[error("the figure is missing: nothing in the output matches {0}")]
    NoMatch(String),
    #[error("the benchmark did not write {0}, which `read` names")]
    NoFile(String),
}

pub type Readings = Result<Vec<Reading>, BadOutput>;

impl Reading {
    pub fn new(keys: &[(&str, &str)], quantity: Quantity, value: Result<f64, Failure>) -> Self {
        let params =
            keys.iter().map(|(name, text)| ((*name).to_owned(), key_value(text))).collect();
        Self { params, quantity, value, by_cpu: None, step_pct: None }
    }

    pub fn rate(keys: &[(&str, &str)], unit: &str, rate: f64) -> Self {
        Self::new(keys, Quantity::new("throughput", unit, Direction::Higher), Ok(rate))
    }

    /// A suite's case, and its time in nanoseconds.
    pub fn case(name: &str, ns: Result<f64, Failure>) -> Self {
        let params = [("case".to_owned(), Value::Text(name.to_owned()))].into();
        Self { params, quantity: Metric::Time.into(), value: ns, by_cpu: None, step_pct: None }
    }
}

fn key_value(text: &str) -> Value {
    text.trim().parse().map_or(Value::Text(text.trim().to_owned()), Value::Int)
}

pub fn failed(why: impl std::fmt::Display) -> Failure {
    Failure::new(Status::WrongOutput, why.to_string().chars().take(500).collect::<String>())
}

pub fn quantity(Meaning { unit, direction, .. }: &Meaning) -> Quantity {
    let metric = match (direction, unit.as_str()) {
        (Direction::Higher, _) => "throughput",
        (_, "ns" | "us" | "µs" | "ms" | "s") => "time",
        _ => "cost",
    };
    Quantity::new(metric, unit, *direction)
}

/// Leaves one of each figure. If any of its appearances failed, the median has failed.
pub fn picked(readings: Vec<Reading>, pick: Option<Pick>) -> Vec<Reading> {
    let Some(pick) = pick else { return readings };
    let mut groups = indexmap::IndexMap::<String, Vec<Reading>>::new();
    for reading in readings {
        groups.entry(format!("{:?}", reading.params)).or_default().push(reading);
    }
    groups.into_values().map(|repeats| pick_one(repeats, pick)).collect()
}

fn pick_one(mut all: Vec<Reading>, pick: Pick) -> Reading {
    match pick {
        Pick::First => all.swap_remove(0),
        Pick::Last => all.swap_remove(all.len() - 1),
        Pick::Median => {
            let values: Result<Vec<f64>, _> =
                all.iter().map(|reading| reading.value.clone()).collect();
            Reading {
                value: values.map(|values| median(values).expect("a group has a reading")),
                ..all.swap_remove(0)
            }
        }
    }
}

pub fn number(text: &str) -> Result<f64, BadOutput> {
    static GROUPED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$").expect("tested to parse"));
    let plain = if GROUPED.is_match(text.trim()) { text.replace(',', "") } else { text.to_owned() };
    plain.trim().parse().map_err(|_| BadOutput::NotANumber(text.to_owned()))
}

/// Every JSON value in some output that starts a line, or follows another. A value that is broken is an error.
fn json_values(text: &str) -> Vec<Result<serde_json::Value, BadOutput>> {
    /// C prints these, and JSON has no words for them. Strings are matched only to be passed over.
    static NOT_FINITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"("(?:[^"\\\n]|\\.)*")|(?i:-?\b(?:nan|infinity|inf)\b)"#)
            .expect("tested to parse")
    });
    let text = NOT_FINITE.replace_all(text, |found: &regex::Captures<'_>| {
        found.get(1).map_or("null", |string| string.as_str()).to_owned()
    });
    let mut values = Vec::new();
    let mut rest = text.trim_start_matches('\u{feff}').trim_start();
    while !rest.is_empty() {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
        rest = match rest.starts_with(['{', '[']).then(|| stream.next()).flatten() {
            None => rest.split_once(['\n', '\r']).map_or("", |(_, rest)| rest),
            Some(Ok(value)) => {
                values.push(Ok(value));
                &rest[stream.byte_offset()..]
            }
            // Its inner parts must not pass for values of their own.
            Some(Err(error)) => {
                let lines = error.line().max(1);
                let rest = rest.splitn(lines + 1, '\n').nth(lines).unwrap_or_default();
                values.push(Err(BadOutput::Json(error)));
                rest
            }
        }
        .trim_start();
    }
    values
}

/// The JSON values in some output that have the wanted shape, as a log's lines may start with a bracket too.
/// If none has, it gives the last error, or `None` if nothing looks like JSON.
pub fn json<T: serde::de::DeserializeOwned>(text: &str) -> Option<Result<Vec<T>, BadOutput>> {
    let (good, mut bad): (Vec<_>, Vec<_>) = json_values(text)
        .into_iter()
        .map(|value| serde_json::from_value(value?).map_err(BadOutput::Json))
        .partition(Result::is_ok);
    match bad.pop() {
        _ if !good.is_empty() => Some(good.into_iter().collect()),
        last => last.and_then(Result::err).map(Err),
    }
}
