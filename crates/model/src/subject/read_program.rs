//! Reads the `[program]` table of a spec, or its list of them.

use crate::ids::PerBenchmark;
use crate::input::InputError;
use crate::input::document::{Data, Field};
use crate::input::fields::{choice, is_inside, name, required, title};
use crate::subject::program::{
    AskedTiming, Benchmark, Metric, ONE_RUN, Program, Server, is_sound_package, is_url, package_of,
};
use crate::subject::reader::Reader;
use crate::subject::suite::{PROGRAM, ProgramList};
use std::ops::RangeInclusive;

const NOTHING_TO_TIME: &str =
    "there is nothing to time; add a [[program.benchmark]] with a `name` and a `command`";

const MOST_BENCHMARKS: usize = 200;
const MOST_COMMANDS: usize = 100;

const MOST_PROGRAMS: usize = 100;

pub(crate) fn programs(field: &Field<'_>) -> Result<ProgramList, InputError> {
    if !matches!(field.node.data, Data::List(_)) && field.get("name").is_none() {
        return Ok(ProgramList(vec![program(field)?]));
    }
    let items = field.items();
    if !(1..=MOST_PROGRAMS).contains(&items.len()) {
        return Err(field.error(format!("list from 1 to {MOST_PROGRAMS} programs")));
    }
    let mut suite = ProgramList::default();
    for item in &items {
        let new = program_of_suite(item)?;
        if let Some(name) = suite.names().find(|name| Some(*name) == new.name.as_deref()) {
            return Err(item.error(format!("two programs are named `{name}`; rename one")));
        }
        suite.0.push(new);
    }
    Ok(suite)
}

fn program_of_suite(field: &Field<'_>) -> Result<Program, InputError> {
    let refusals = [
        ("seconds", "the programs of a suite share their time; move this to the top of the spec"),
        ("against", "a suite measures one revision of each program; remove this"),
        ("versus", "a suite is of programs that coalmine builds; remove this"),
    ];
    if let Some((key, why)) = refusals.iter().find_map(|(key, why)| Some((field.get(key)?, why))) {
        return Err(key.error(*why));
    }
    let program = program(field)?;
    required(field, "build", command)?;
    let mut readers = program.benchmark.iter().filter_map(|benchmark| benchmark.read.as_ref());
    if readers.any(|reader| reader.has_group(PROGRAM)) {
        let message =
            "in a suite `program` holds the program's name; give the regex's group another";
        return Err(field.error(message));
    }
    Ok(Program { name: Some(required(field, "name", title)?), ..program })
}

fn source(field: &Field<'_>) -> Result<String, InputError> {
    // The usual message would repeat the text, which may be a URL with a password.
    let source = name(field)
        .map_err(|_| field.error("`source` must be one line of 1 to 1,000 characters"))?;
    if !package_of(&source).is_none_or(is_sound_package) {
        return Err(field.expected("`deb:NAME` or `deb:NAME=VERSION`"));
    }
    Ok(source)
}

fn sha256(field: &Field<'_>) -> Result<String, InputError> {
    let digits = name(field)?.to_lowercase().trim_start_matches("sha256:").to_owned();
    Some(digits)
        .filter(|digits| digits.len() == 64 && digits.chars().all(|c| c.is_ascii_hexdigit()))
        .ok_or_else(|| field.expected("the 64 digits that `sha256sum` prints"))
}

fn program(field: &Field<'_>) -> Result<Program, InputError> {
    field.only(&[
        "name",
        "source",
        "sha256",
        "standalone",
        "build",
        "optimise",
        "against",
        "seconds",
        "files",
        "versus",
        "benchmark",
    ])?;
    let versus = field.read("versus", versus)?.unwrap_or_default();
    let is_versus = !versus.is_empty();
    if is_versus
        && let Some(other) = ["build", "optimise", "against", "files", "standalone"]
            .into_iter()
            .find_map(|key| field.get(key))
    {
        return Err(other
            .error("`versus` runs commands that are built already, where they are; remove this"));
    }
    let files = field.read("files", |files| files.entries(Field::text))?.unwrap_or_default();
    if let Some(path) = files.keys().find(|path| !is_inside(path)) {
        let message =
            format!("`{path}` is not inside the source; give a relative path without `..`");
        return Err(field.get("files").expect("it was read").error(message));
    }

    let source = field.read("source", source)?;
    let sha256 = field.read("sha256", sha256)?;
    if source.as_deref().is_some_and(is_url) && sha256.is_none() {
        let message = "an archive that is downloaded needs its checksum; add `sha256`";
        return Err(field.get("source").expect("it was read").error(message));
    }
    Ok(Program {
        name: None,
        source,
        sha256,
        build: field.read("build", command)?,
        optimise: field.read("optimise", Field::boolean)?.unwrap_or_default(),
        against: field.read("against", title)?,
        standalone: field.read("standalone", Field::boolean)?.unwrap_or_default(),
        seconds: field.read("seconds", |field| seconds(field, 1.0))?,
        files,
        versus,
        benchmark: field
            .read("benchmark", |field| benchmarks(field, is_versus))?
            .filter(|all| !all.is_empty())
            .or_else(|| is_versus.then(|| vec![one_run()]))
            .map(PerBenchmark::from)
            .ok_or_else(|| field.error(NOTHING_TO_TIME))?,
    })
}

fn versus(field: &Field<'_>) -> Result<Vec<String>, InputError> {
    let commands = field.items().iter().map(name).collect::<Result<Vec<_>, _>>()?;
    match commands.len() {
        2..=MOST_COMMANDS => Ok(commands),
        _ => Err(field.error(format!("give from 2 to {MOST_COMMANDS} commands to compare"))),
    }
}

/// What `versus` times when no benchmark says more. Different commands may well print different things.
fn one_run() -> Benchmark {
    Benchmark { name: ONE_RUN.to_owned(), check_output: false, ..Benchmark::default() }
}

fn benchmarks(field: &Field<'_>, is_versus: bool) -> Result<Vec<Benchmark>, InputError> {
    let items = field.items();
    let mut all = Vec::<Benchmark>::new();
    if items.len() > MOST_BENCHMARKS {
        return Err(field.error(format!(
            "a program takes at most {MOST_BENCHMARKS} benchmarks; split the spec"
        )));
    }
    for item in &items {
        let new = benchmark(item, is_versus)?;
        if all.iter().any(|earlier| earlier.name == new.name) {
            return Err(item.error(format!("two benchmarks are named `{}`; rename one", new.name)));
        }
        all.push(new);
    }
    Ok(all)
}

fn benchmark(field: &Field<'_>, is_versus: bool) -> Result<Benchmark, InputError> {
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
        "output_may_vary",
        "metric",
        "timing",
        "read",
        "server",
    ])?;
    let default = Benchmark::default();
    let read = field.read("read", Reader::read)?;
    let metric = field.read("metric", |field| choice(field, "metric"))?.unwrap_or(default.metric);
    if read.is_some() && metric != Metric::Time {
        return Err(field.error("`read` and `metric` both say what to compare; keep one"));
    }
    let own_command = match (is_versus, field.get("command")) {
        (false, _) => required(field, "command", command)?,
        (true, None) => String::new(),
        (true, Some(own)) => return Err(own.error("`versus` has the commands; remove this one")),
    };
    Ok(Benchmark {
        name: required(field, "name", title)?,
        command: own_command,
        setup: field.read("setup", command)?,
        prepare: field.read("prepare", command)?,
        stdin: field.read("stdin", name)?,
        warmup: field.read("warmup", |field| count(field, 0..=100))?.unwrap_or(default.warmup),
        timeout: field.read("timeout", |field| seconds(field, 0.1))?.unwrap_or(default.timeout),
        cpus: field.read("cpus", cores)?,
        check_output: field
            .read("check_output", Field::boolean)?
            .unwrap_or(read.is_none() && !is_versus),
        output_may_vary: field.read("output_may_vary", Field::boolean)?.unwrap_or_default(),
        metric,
        timing: field.read("timing", timing)?.unwrap_or(default.timing),
        read,
        server: field.read("server", server)?,
    })
}

pub(crate) fn cores(field: &Field<'_>) -> Result<usize, InputError> {
    Ok(count(field, 1..=1024)? as usize)
}

fn timing(field: &Field<'_>) -> Result<AskedTiming, InputError> {
    choice(field, "timing")
}

fn server(field: &Field<'_>) -> Result<Server, InputError> {
    if !matches!(field.node.data, Data::Table(_)) {
        return Ok(Server { command: command(field)?, port: None });
    }
    field.only(&["command", "port"])?;
    let port = field.read("port", |field| count(field, 1..=u16::MAX.into()))?;
    Ok(Server { command: required(field, "command", command)?, port: port.map(|port| port as u16) })
}

fn command(field: &Field<'_>) -> Result<String, InputError> {
    /// The kernel passes on no longer argument than 128 KiB.
    const LONGEST: usize = 100_000;
    let text = field.text()?;
    if text.trim().is_empty() || text.len() > LONGEST || text.contains('\0') {
        return Err(field.expected("a shell command of 1 to 100,000 characters"));
    }
    Ok(text)
}

fn count(field: &Field<'_>, range: RangeInclusive<u32>) -> Result<u32, InputError> {
    let count = u32::try_from(field.integer()?).ok().filter(|count| range.contains(count));
    count.ok_or_else(|| field.expected(&format!("from {} to {}", range.start(), range.end())))
}

pub(crate) fn seconds(field: &Field<'_>, least: f64) -> Result<f64, InputError> {
    let seconds = Some(field.number()?).filter(|seconds| (least..=86_400.0).contains(seconds));
    seconds.ok_or_else(|| field.expected(&format!("from {least} to 86400 seconds")))
}
