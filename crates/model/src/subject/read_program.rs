//! Reads the `[program]` table of a spec.

use crate::input::document::{Data, Field};
use crate::input::fields::{name, title};
use crate::input::{InputError, unknown};
use crate::subject::program::{BENCHMARK, Benchmark, Direction, Metric, Program, Reader, Server};
use std::ops::RangeInclusive;
use std::path::{Component, Path};
use strum::VariantNames;

const MOST_BENCHMARKS: usize = 200;

pub(crate) fn program(field: &Field<'_>) -> Result<Program, InputError> {
    field.only(&["source", "standalone", "build", "seconds", "files", "benchmark"])?;
    let files = field.read("files", |files| files.entries(Field::text))?.unwrap_or_default();
    if let Some(path) = files.keys().find(|path| !is_inside(path)) {
        let message =
            format!("`{path}` is not inside the source; give a relative path without `..`");
        return Err(InputError::field("program.files", message));
    }
    let none = || {
        field.error(
            "there is nothing to time; add a [[program.benchmark]] with a `name` and a `command`",
        )
    };
    Ok(Program {
        source: field.read("source", name)?,
        build: field.read("build", command)?,
        standalone: field.read("standalone", Field::boolean)?.unwrap_or_default(),
        seconds: field.read("seconds", |field| seconds(field, 1.0))?,
        files,
        benchmark: field
            .read("benchmark", benchmarks)?
            .filter(|all| !all.is_empty())
            .ok_or_else(none)?,
    })
}

fn is_inside(path: &str) -> bool {
    let path = Path::new(path);
    path.file_name().is_some()
        && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn benchmarks(field: &Field<'_>) -> Result<Vec<Benchmark>, InputError> {
    let items = field.items();
    let mut all = Vec::<Benchmark>::new();
    if items.len() > MOST_BENCHMARKS {
        return Err(field.error(format!(
            "a program takes at most {MOST_BENCHMARKS} benchmarks; split the spec"
        )));
    }
    for item in &items {
        let new = benchmark(item)?;
        if all.iter().any(|earlier| earlier.name == new.name) {
            return Err(item.error(format!("two benchmarks are named `{}`; rename one", new.name)));
        }
        all.push(new);
    }
    Ok(all)
}

fn benchmark(field: &Field<'_>) -> Result<Benchmark, InputError> {
    field.only(&[
        "name",
        "command",
        "setup",
        "prepare",
        "stdin",
        "warmup",
        "timeout",
        "cpus",
        "check_output",
        "metric",
        "read",
        "server",
    ])?;
    let default = Benchmark::default();
    let read = field.read("read", reader)?;
    let metric = field.read("metric", |field| choice(field, "metric"))?.unwrap_or(default.metric);
    if read.is_some() && metric != Metric::Time {
        return Err(field.error("`read` and `metric` both say what to compare; keep one"));
    }
    Ok(Benchmark {
        name: required(field, "name", title)?,
        command: required(field, "command", command)?,
        setup: field.read("setup", command)?,
        prepare: field.read("prepare", command)?,
        stdin: field.read("stdin", name)?,
        warmup: field.read("warmup", |field| count(field, 0..=100))?.unwrap_or(default.warmup),
        timeout: field.read("timeout", |field| seconds(field, 0.1))?.unwrap_or(default.timeout),
        cpus: field
            .read("cpus", |field| count(field, 1..=1024))?
            .map_or(default.cpus, |cpus| cpus as usize),
        check_output: field.read("check_output", Field::boolean)?.unwrap_or(read.is_none()),
        metric,
        read,
        server: field.read("server", server)?,
    })
}

fn reader(field: &Field<'_>) -> Result<Reader, InputError> {
    if !matches!(field.node.data, Data::Table(_)) {
        return choice(field, "reader").map(Reader::Tool);
    }
    field.only(&["regex", "unit", "direction"])?;
    Ok(Reader::Pattern {
        regex: required(field, "regex", pattern)?,
        unit: required(field, "unit", name)?,
        direction: required(field, "direction", |field| choice::<Direction>(field, "direction"))?,
    })
}

fn pattern(field: &Field<'_>) -> Result<String, InputError> {
    let text = field.text()?;
    let regex = regex::Regex::new(&text).map_err(|error| field.error(error.to_string()))?;
    let groups = || regex.capture_names().skip(1);
    if groups().any(|name| name == Some(BENCHMARK)) {
        return Err(field
            .error(format!("`{BENCHMARK}` holds the benchmark's name; give the group another")));
    }
    match groups().any(|name| name.is_none_or(|name| name == "value")) {
        true => Ok(text),
        false => Err(field
            .error("the regex captures no figure; put brackets round the number, as in ([0-9.]+)")),
    }
}

fn server(field: &Field<'_>) -> Result<Server, InputError> {
    if !matches!(field.node.data, Data::Table(_)) {
        return Ok(Server { command: command(field)?, port: None });
    }
    field.only(&["command", "port"])?;
    let port = field.read("port", |field| count(field, 1..=u16::MAX.into()))?;
    Ok(Server { command: required(field, "command", command)?, port: port.map(|port| port as u16) })
}

fn required<T>(
    field: &Field<'_>,
    key: &str,
    reader: fn(&Field<'_>) -> Result<T, InputError>,
) -> Result<T, InputError> {
    field.read(key, reader)?.ok_or_else(|| field.error(format!("`{key}` is missing; add it")))
}

fn command(field: &Field<'_>) -> Result<String, InputError> {
    /// The kernel passes on no longer argument than 128 KiB.
    const LONGEST: usize = 100_000;
    let is_sound =
        |text: &String| !text.trim().is_empty() && text.len() <= LONGEST && !text.contains('\0');
    Some(field.text()?)
        .filter(is_sound)
        .ok_or_else(|| field.expected("a shell command of 1 to 100,000 characters"))
}

fn choice<T: std::str::FromStr + VariantNames>(
    field: &Field<'_>,
    kind: &str,
) -> Result<T, InputError> {
    let typed = name(field)?;
    typed
        .replace(['_', ' '], "-")
        .parse()
        .map_err(|_| field.error(unknown(kind, &typed, T::VARIANTS.iter().copied())))
}

fn count(field: &Field<'_>, range: RangeInclusive<u32>) -> Result<u32, InputError> {
    let count = u32::try_from(field.integer()?).ok().filter(|count| range.contains(count));
    count.ok_or_else(|| field.expected(&format!("from {} to {}", range.start(), range.end())))
}

fn seconds(field: &Field<'_>, least: f64) -> Result<f64, InputError> {
    let seconds = Some(field.number()?).filter(|seconds| (least..=86_400.0).contains(seconds));
    seconds.ok_or_else(|| field.expected(&format!("from {least} to 86400 seconds")))
}
