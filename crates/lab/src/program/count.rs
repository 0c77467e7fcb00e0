//! Counts the calls of each function in one run of a benchmark, in a build apart from the timed ones.

use crate::inspect::functions::Function;
use crate::inspect::image::Image;
use crate::os::process::Cancel;
use crate::os::workshop::Workshop;
use crate::program::build::copy::{BuildPlan, BuiltCopy};
use crate::program::build::relink::Linker;
use crate::program::session::{ProgramSweep, Session};
use crate::program::shell::Tried;
use crate::program::time::run::BenchmarkRun;
use crate::{Doing, Error, Progress, Result, x86};
use model::jobs::attribution::CountedFunction;
use model::sweep::runs::Failure;
use model::sweep::variant::Frame;
use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::FileExt;
use std::path::Path;

#[derive(Debug, thiserror::Error)]
enum CountError {
    #[error("calls cannot be counted: {}", .0.detail)]
    Run(Failure),
    #[error("the build no longer makes {0}")]
    BinaryGone(String),
    #[error("{0} has no counting code")]
    NoHook(String),
    #[error(
        "calls cannot be counted, as {0} is built with LTO; measure it with `no-lto` in the profile and its baseline"
    )]
    Lto(String),
}

/// The first of these flags under which calls cannot be counted.
pub fn flag_against_counting(flags: &str) -> Option<&'static str> {
    let is_given = |flag: &&str| flags.split(' ').any(|word| word.starts_with(flag));
    [x86::FLAG_32_BIT, "-flto", "-pg"].into_iter().find(is_given)
}

/// A function's binary, its name, and how many before it there have that name.
type Name = (String, String, usize);

/// The functions of one benchmark's binaries under a build, each beside its baseline's.
pub fn count(
    task: ProgramSweep<'_>,
    build: usize,
    benchmark: usize,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Vec<CountedFunction>> {
    let session = Session::open(task, cancel, progress)?;
    let survey = task.sweep.survey.as_ref().expect("it has rows");
    let shell = &session.shell;
    let binaries = &survey.cells[build][benchmark].binaries;
    let mut frames: Vec<BTreeMap<Name, Frame>> = Vec::new();
    for copy in session.copies(&[task.sweep.builds[build].baseline, build], &|share| {
        progress(Progress::Working(0.5 * share))
    })? {
        let mut found = BTreeMap::new();
        each_image(&*required(copy)?, binaries, &shell.workshop, |binary, image| {
            found
                .extend(named(binary, image).map(|(name, function)| (name, image.frame(function))));
            Ok(())
        })?;
        frames.push(found);
    }

    let plan = BuildPlan { counts_calls: true, ..required(session.plan(build))? };
    let copy = required(BuiltCopy::open(&plan, task.owner, shell)?)?;
    required(copy.setups[benchmark].clone().map_or(Ok(()), Err))?;
    progress(Progress::Working(0.8));
    let folder = shell.workshop.folder();
    let environment = vec![("COALMINE_COUNTS", folder.into())];
    // Counting slows every call.
    let slower = model::subject::program::Benchmark {
        timeout: 10.0 * session.program.benchmark[benchmark].timeout,
        ..session.program.benchmark[benchmark].clone()
    };
    required(
        BenchmarkRun {
            shell,
            copy: &copy,
            benchmark: &slower,
            command: &slower.command,
            environment,
            launch: &Default::default(),
        }
        .run()?,
    )?;
    let mut calls = HashMap::new();
    each_image(&copy, binaries, &shell.workshop, |binary, image| {
        calls.extend(read_counts(binary, image, folder)?);
        Ok(())
    })?;
    let counted = |(name, frame): (&Name, &Frame)| CountedFunction {
        name: name.1.clone(),
        calls: calls.get(name).copied().unwrap_or(0),
        frame: *frame,
        baseline: frames[0].get(name).copied(),
    };
    Ok(frames[1].iter().map(counted).collect())
}

fn required<T>(tried: Tried<T>) -> Result<T> {
    tried.map_err(|failure| Error::failed(CountError::Run(failure)))
}

fn each_image(
    copy: &BuiltCopy,
    binaries: &[String],
    workshop: &Workshop,
    mut each: impl FnMut(&str, &Image<'_>) -> Result<()>,
) -> Result<()> {
    let linker = Linker::of(copy);
    for name in binaries {
        let link = linker.link_of(&copy.original(name));
        let output = workshop.path("binary");
        let link = link.ok_or_else(|| Error::failed(CountError::BinaryGone(name.clone())))?;
        if link.has_lto() {
            return Err(Error::failed(CountError::Lto(name.clone())));
        }
        link.again(&output, workshop)?.map_err(Error::failed)?;
        each(
            name,
            &Image::parse(&std::fs::read(&output).doing("read what was linked")?)
                .map_err(Error::failed)?,
        )?;
    }
    Ok(())
}

fn named<'a, 'b>(
    binary: &'a str,
    image: &'a Image<'b>,
) -> impl Iterator<Item = (Name, &'a Function<'b>)> {
    let mut seen = HashMap::<&str, usize>::new();
    image.own_functions().filter_map(move |function| {
        let name = function.name.filter(|name| !name.contains(".cold"))?;
        let earlier = seen.entry(name).and_modify(|count| *count += 1).or_default();
        Some(((binary.to_owned(), name.to_owned(), *earlier), function))
    })
}

/// `runtime/x86/count.c` describes the file.
fn read_counts(binary: &str, image: &Image<'_>, folder: &Path) -> Result<Vec<(Name, u64)>> {
    let hook = image.functions.iter().find(|function| function.name == Some(x86::ENTRY_HOOK));
    let base = image.base();
    let hook = hook.ok_or_else(|| Error::failed(CountError::NoHook(binary.to_owned())))?;
    let table = std::fs::File::open(folder.join((hook.address - base).to_string()))
        .doing(format!("read the counts of {binary}"))?;
    let calls = |(name, function): (Name, &Function<'_>)| {
        let start = function.address - base + x86::ENTRY_HOOK_RETURNS.start();
        let end = function.address - base
            + (function.bytes.len() as u64).min(*x86::ENTRY_HOOK_RETURNS.end());
        let mut counters = vec![0; 8 * (end / 4 + 1).saturating_sub(start / 4) as usize];
        table.read_exact_at(&mut counters, start / 4 * 8).doing("read the counts")?;
        Ok((name, counters.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)).sum()))
    };
    named(binary, image).map(calls).collect()
}
