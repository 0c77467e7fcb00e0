//! Counts the calls of each function in one run of a benchmark, in a build apart from the timed ones.

use super::copy::{Blueprint, Copy};
use super::relink::Linker;
use super::run::Trial;
use super::{Session, Task, Tried};
use crate::chunk::Progress;
use crate::inspect::image::Image;
use crate::process::Cancel;
use crate::workshop::Workshop;
use crate::{Doing, Error, Result};
use model::attribution::Counted;
use model::variant::Frame;
use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// A function's binary, its name, and how many before it there have that name.
type Name = (String, String, usize);

/// The functions of one benchmark's binaries under a build, each beside its baseline's.
pub fn count(
    task: Task<'_>,
    build: usize,
    benchmark: usize,
    cancel: &Cancel,
    progress: &dyn Fn(Progress),
) -> Result<Vec<Counted>> {
    let session = Session::open(task, cancel, progress)?;
    let survey = task.sweep.survey.as_ref().expect("it has rows");
    let shell = &session.shell;
    let binaries = &survey.cells[build][benchmark].binaries;
    let mut frames: Vec<BTreeMap<Name, Frame>> = Vec::new();
    for copy in session.copies(&[task.sweep.builds[build].baseline, build], &|share| {
        progress(Progress::Working(0.5 * share))
    })? {
        let mut found = BTreeMap::new();
        each_image(&*sound(copy)?, binaries, &shell.workshop, |binary, image| {
            found
                .extend(named(binary, image).map(|(name, function)| (name, image.frame(function))));
            Ok(())
        })?;
        frames.push(found);
    }

    let blueprint = Blueprint { counts_calls: true, ..sound(session.blueprint(build))? };
    let copy = sound(Copy::open(&blueprint, task.owner, shell)?)?;
    sound(copy.setups[benchmark].clone().map_or(Ok(()), Err))?;
    progress(Progress::Working(0.8));
    let folder = shell.workshop.folder();
    let environment = vec![("COALMINE_COUNTS", folder.to_string_lossy().into_owned())];
    // Counting slows every call.
    let slower = model::program::Benchmark {
        timeout: 10.0 * session.program.benchmark[benchmark].timeout,
        ..session.program.benchmark[benchmark].clone()
    };
    sound(
        Trial { shell, copy: &copy, benchmark: &slower, environment, launch: &Default::default() }
            .run()?,
    )?;
    let mut calls = HashMap::new();
    each_image(&copy, binaries, &shell.workshop, |binary, image| {
        calls.extend(read_counts(binary, image, folder)?);
        Ok(())
    })?;
    let counted = |(name, frame): (&Name, &Frame)| Counted {
        name: name.1.clone(),
        calls: calls.get(name).copied().unwrap_or(0),
        frame: *frame,
        baseline: frames[0].get(name).copied(),
    };
    Ok(frames[1].iter().map(counted).collect())
}

fn sound<T>(tried: Tried<T>) -> Result<T> {
    tried.map_err(|failure| Error::Variant(format!("calls cannot be counted: {}", failure.detail)))
}

fn each_image(
    copy: &Copy,
    binaries: &[String],
    workshop: &Workshop,
    mut each: impl FnMut(&str, &Image<'_>) -> Result<()>,
) -> Result<()> {
    let linker = Linker::of(copy);
    for name in binaries {
        let link = linker.link_of(&copy.original(name));
        let output = workshop.path("binary");
        let link =
            link.ok_or_else(|| Error::Variant(format!("the build no longer makes {name}")))?;
        link.again(None, &output, workshop)?.map_err(Error::Variant)?;
        each(
            name,
            &Image::parse(&std::fs::read(&output).doing("read what was linked")?)
                .map_err(Error::Variant)?,
        )?;
    }
    Ok(())
}

fn named<'a, 'b>(
    binary: &'a str,
    image: &'a Image<'b>,
) -> impl Iterator<Item = (Name, &'a crate::inspect::image::Function<'b>)> {
    let mut seen = HashMap::<&str, usize>::new();
    image.own_functions().filter_map(move |function| {
        let name = function.name.filter(|name| !name.contains(".cold"))?;
        let earlier = seen.entry(name).and_modify(|count| *count += 1).or_default();
        Some(((binary.to_owned(), name.to_owned(), *earlier), function))
    })
}

/// `runtime/count.c` describes the file.
fn read_counts(binary: &str, image: &Image<'_>, folder: &Path) -> Result<Vec<(Name, u64)>> {
    let hook = image.functions.iter().find(|function| function.name == Some("__fentry__"));
    let base = image.base();
    let hook = hook.ok_or_else(|| Error::Variant(format!("{binary} has no counting code")))?;
    let table = std::fs::File::open(folder.join((hook.address - base).to_string()))
        .doing(format!("read the counts of {binary}"))?;
    let calls = |(name, function): (Name, &crate::inspect::image::Function<'_>)| {
        // The hook returns 5 to 10 bytes into a function, by how it is called and whether CET is on.
        let start = function.address - base + 5;
        let end = function.address - base + (function.bytes.len() as u64).min(10);
        let mut counters = vec![0; 8 * (end / 4 + 1).saturating_sub(start / 4) as usize];
        table.read_exact_at(&mut counters, start / 4 * 8).doing("read the counts")?;
        Ok((name, counters.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes)).sum()))
    };
    named(binary, image).map(calls).collect()
}
