//! Makes a spec from a file or a preset, and the flags that override it.

use crate::args::{Global, Measuring, SpecArgs, Versus};
use crate::project;
use model::input::document::{Data, Document, Syntax};
use model::input::{self, InputError};
use model::limits;
use model::subject::generator::Generator;
use model::subject::param::Values;
use model::subject::program::{ONE_RUN, is_remote};
use model::subject::suite::ProgramList;
use model::sweep::preset::{PRESETS, Preset};
use model::sweep::spec::Spec;
use std::io::Read;
use std::path::{Path, PathBuf};

pub struct Source {
    /// With the C of a generator file inside it.
    pub spec: Spec,
    /// For finding the line of a field that turns out to be wrong.
    pub document: Document,
    /// Where the paths of its compilers start from.
    pub base: PathBuf,
}

/// The spec of the sweep whose id stands where a file or a preset would.
pub async fn stored(global: &Global, args: &SpecArgs) -> anyhow::Result<Option<Box<Spec>>> {
    let Some(id) = &args.spec else { return Ok(None) };
    let is_file_or_preset =
        Generator::is_path(id) || Path::new(id).is_file() || Preset::named(id).is_some();
    let has_database = global.database().is_ok_and(|database| database.exists());
    if is_file_or_preset || !has_database {
        return Ok(None);
    }
    match global.engine().await?.sweep(id).await {
        Err(engine::Error::NotFound { .. }) => Ok(None),
        found => Ok(Some(Box::new(found?.1.spec_to_repeat()?))),
    }
}

pub fn load(args: &SpecArgs) -> Result<Source, InputError> {
    let (mut document, folder) = match (&args.spec, &args.generator) {
        _ if !args.command.is_empty() => (
            project::document(args, &at_home(args.source.as_deref().unwrap_or(".")))?,
            PathBuf::new(),
        ),
        (Some(name), _) => match &args.stored {
            Some(spec) => (Document::of(spec), PathBuf::new()),
            None => open(name)?,
        },
        (None, Some(_)) => (Document::empty(), PathBuf::new()),
        (None, None) => open_preset("overview")?,
    };
    apply(args, &mut document)?;
    let mut spec = Spec::read(&document)?;

    if let Some(name) = spec
        .generator
        .as_ref()
        .filter(|name| Generator::is_path(name) && spec.generator_source.is_none())
    {
        let path = base_folder(&folder, args.generator.is_some()).join(name);
        let source = read(&path).map_err(|error| {
            document.locate(InputError { field: Some("generator".into()), ..error })
        })?;
        spec.generator_source = Some(source);
    }
    for program in &mut spec.program.0 {
        if program.is_versus() {
            program.source.get_or_insert_with(|| ".".to_owned());
        }
        if let Some(source) = program.source.as_mut().filter(|source| !is_remote(source)) {
            let path = base_folder(&folder, args.source.is_some()).join(at_home(source));
            *source = std::path::absolute(&path).unwrap_or(path).to_string_lossy().into_owned();
        }
    }
    choose(&mut spec.program, args)?;
    Ok(Source { spec, base: base_folder(&folder, !args.compilers.is_empty()), document })
}

/// Keeps the programs and the benchmarks that the flags name.
fn choose(all: &mut ProgramList, args: &SpecArgs) -> Result<(), InputError> {
    if !args.programs.is_empty() && !all.is_suite() {
        return Err(InputError::new("--programs is for a suite, such as the preset `suite`"));
    }
    check_known("program", &args.programs, all.names())?;
    all.0.retain(|program| is_chosen(&args.programs, program.name.as_deref().unwrap_or_default()));
    check_known("benchmark", &args.benchmarks, all.benchmarks().map(|benchmark| &*benchmark.name))?;
    all.0.retain_mut(|program| {
        program.benchmark.retain(|benchmark| is_chosen(&args.benchmarks, &benchmark.name));
        !program.benchmark.is_empty()
    });
    Ok(())
}

/// A path with the home folder in place of a leading `~`.
fn at_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// The spec that compares some commands in the current folder.
pub fn versus(args: &Versus) -> Result<Source, InputError> {
    let here =
        std::env::current_dir().ok().and_then(|here| here.into_os_string().into_string().ok());
    let here = here
        .ok_or_else(|| InputError::new("the current folder is gone, or its name is not UTF-8"))?;
    let mut document = Document::empty();
    let commands = args.commands.iter().map(|command| Data::Text(command.clone()).into());
    document.set(&["program", "versus"], Data::List(commands.collect()));
    document.set(&["program", "source"], Data::Text(here));
    document.set(&["program", "benchmark", "name"], Data::Text(ONE_RUN.to_owned()));
    apply_measuring(&args.measuring, &mut document);
    Ok(Source { spec: Spec::read(&document)?, document, base: PathBuf::new() })
}

fn open(name: &str) -> Result<(Document, PathBuf), InputError> {
    let path = Path::new(name);
    if !Generator::is_path(name) && !path.is_file() {
        return open_preset(name);
    }
    if path.extension().is_some_and(|extension| extension == "c") {
        return Err(InputError::new(format!(
            "{name} is a generator, not a spec; pass it as --generator {name}"
        )));
    }
    let text = match read(path) {
        // In a built tree of Lua, the file `lua` is the program and no spec.
        Err(_) if Preset::named(name).is_some() => return open_preset(name),
        text => text?,
    };
    Ok((
        Document::parse(name, &text, Syntax::of(&text))?,
        path.parent().map(Path::to_owned).unwrap_or_default(),
    ))
}

pub fn preset(name: &str) -> Result<Preset, InputError> {
    Preset::named(name).ok_or_else(|| {
        InputError::new(input::unknown("preset", name, PRESETS.iter().map(|preset| preset.name)))
    })
}

fn open_preset(name: &str) -> Result<(Document, PathBuf), InputError> {
    Ok((preset(name)?.document(), PathBuf::new()))
}

/// Reads no further than it takes to see that a file is past the limit.
fn read(path: &Path) -> Result<String, InputError> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(limits::SPEC.0 + 1).read_to_end(&mut bytes));
    read.map_err(|error| InputError::new(format!("cannot read {name}: {error}; check the path")))?;
    input::text(&name, &bytes)
}

fn apply(args: &SpecArgs, document: &mut Document) -> Result<(), InputError> {
    if args.generator.is_some() {
        document.remove("generator_source");
    }
    // A name that describes the spec's function, range or programs would mislabel others.
    let is_altered = match suite_size(document) {
        Some(_) => !args.programs.is_empty() || !args.benchmarks.is_empty(),
        None => (!args.params.is_empty() || !args.profiles.is_empty()) && args.source.is_none(),
    };
    if args.generator.is_some() || is_altered && Preset::is_source_of(document) {
        document.remove("name");
    }

    let flags = [
        ("generator", args.generator.clone()),
        ("profiles", comma_list(&args.profiles)),
        ("baseline", args.baseline.clone()),
        ("compilers", comma_list(&args.compilers)),
        ("opt", comma_list(&args.opt)),
        ("budget_pct", args.budget.clone()),
    ];
    for (key, text) in flags.into_iter().filter_map(|(key, text)| Some((key, text?))) {
        document.set(&[key], Data::Text(text));
    }
    let for_a_program = [
        ("source", &args.source),
        ("build", if args.command.is_empty() { &args.build } else { &None }),
        ("against", &args.against),
    ];
    let for_a_program: Vec<_> =
        for_a_program.into_iter().filter_map(|(key, text)| Some((key, text.clone()?))).collect();
    if document.root().get("program").is_none()
        && (!for_a_program.is_empty()
            || args.measuring.timing.is_some()
            || args.measuring.cpus.is_some()
            || !args.benchmarks.is_empty())
    {
        return Err(InputError::new(
            "--source, --build, --against, --benchmarks, --cpus and --timing are for a program; give its command after `--`, or name a spec with [program] or a preset such as `lua`",
        ));
    }
    if suite_size(document).is_some()
        && let Some((key, _)) = for_a_program.first()
    {
        return Err(InputError::new(format!(
            "--{key} is for one program, and this is a suite; edit its spec, which `--print-spec` prints"
        )));
    }
    for (key, text) in for_a_program {
        document.set(&["program", key], Data::Text(text));
    }
    apply_measuring(&args.measuring, document);
    let mut seen = Vec::new();
    for flag in &args.params {
        let (name, values) = assignment(flag)?;
        if seen.contains(&name) {
            return Err(InputError::new(format!(
                "--param {name} is given twice; list its values once, as {name}=1,2"
            )));
        }
        seen.push(name);
        document.set(&["params", name], Values::from_flag(values));
    }
    Ok(())
}

/// How many programs a document lists, if it is a suite.
fn suite_size(document: &Document) -> Option<usize> {
    let programs = document.root().get("program")?.items();
    programs.first()?.get("name").map(|_| programs.len())
}

fn apply_measuring(flags: &Measuring, document: &mut Document) {
    let suite_size = suite_size(document);
    let is_program = document.root().get("program").is_some() && suite_size.is_none();
    let values: [(&[&str], _); 6] = [
        (&["name"], flags.name.as_deref()),
        (&["effort"], flags.effort.as_deref()),
        (&["jobs"], flags.jobs.as_deref()),
        (&["seed"], flags.seed.as_deref()),
        (&["precision_pct"], flags.precision.as_deref()),
        (if is_program { &["program", "seconds"] } else { &["seconds"] }, flags.seconds.as_deref()),
    ];
    for (path, text) in values.into_iter().filter_map(|(path, text)| Some((path, text?))) {
        document.set(path, Data::Text(text.to_owned()));
    }
    for (key, text) in [("timing", &flags.timing), ("cpus", &flags.cpus)] {
        let Some(text) = text else { continue };
        document.set_in_each(&["program", "benchmark"], key, text);
        for place in 0..suite_size.unwrap_or(0) {
            document.set_in_each(&["program", &place.to_string(), "benchmark"], key, text);
        }
    }
}

/// Splits `name=value`.
pub fn assignment(flag: &str) -> Result<(&str, &str), InputError> {
    let (name, value) = flag
        .split_once('=')
        .ok_or_else(|| InputError::new(format!("`{flag}` has no `=`; write it as in n=100")))?;
    Ok((name.trim(), value.trim()))
}

/// Where a relative path starts: in the current folder if a flag gave it, and else beside the spec.
fn base_folder(spec_folder: &Path, is_from_flag: bool) -> PathBuf {
    if is_from_flag { PathBuf::new() } else { spec_folder.to_owned() }
}

/// An empty list chooses all.
fn is_chosen(wanted: &[String], name: &str) -> bool {
    wanted.is_empty() || wanted.iter().any(|one| one.trim() == name)
}

fn check_known<'a>(
    kind: &str,
    wanted: &[String],
    known: impl Iterator<Item = &'a str>,
) -> Result<(), InputError> {
    let known: Vec<_> = known.collect();
    match wanted.iter().find(|name| !known.contains(&name.trim())) {
        Some(name) => Err(InputError::new(input::unknown(kind, name, known.iter().copied()))),
        None => Ok(()),
    }
}

/// The values of a flag as one text. `None` if the flag was not given.
pub fn comma_list(items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| items.join(","))
}
