//! A call that links: compiles its sources one by one, links, and records how.

use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::libtool;
use crate::program::build::records::{Identity, Link, Record, Treatment};
use crate::program::build::wrapper::driver::Driver;
use crate::program::build::wrapper::invocation::{Argument, Goal, Invocation, Source};
use crate::program::build::wrapper::side_files::Steps;
use crate::program::build::wrapper::{compile, profile, replay};
use object::read::archive::ArchiveFile;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Gives the exit status.
pub fn link(driver: &Driver<'_>, asked: &Invocation) -> io::Result<i32> {
    let records = &driver.wrapper.records;
    let treatment = profile::treatment(asked);
    let scratch = tempfile::tempdir_in(&records.0)?;
    let steps = asked.sources().next().map(|_| Steps::of(driver, &asked.words())).transpose()?;
    let mut linking = asked.clone();
    let mut worst = 0;
    for (index, argument) in linking.0.iter_mut().enumerate() {
        let folder = scratch.path().join(index.to_string());
        match (&*argument, &steps) {
            (Argument::Source(source), Some(steps)) if !source.is_header => {
                match compile_apart(driver, asked, source, steps, &folder)? {
                    Ok(object) => *argument = Argument::File(CompilerArg::of(object)),
                    // A compiler also goes on, to report the errors of the other sources.
                    Err(status) => worst = status.max(worst),
                }
            }
            (Argument::File(file), _) if treatment != Treatment::Whole => {
                if let Some(remade) = remake(driver, &file.path(), treatment, &folder)? {
                    *argument = Argument::File(CompilerArg::of(remade));
                }
            }
            _ => {}
        }
    }
    if worst != 0 {
        return Ok(worst);
    }
    complete(driver, &mut linking);
    let status = driver.run(&profile::fit(driver, &linking, treatment).words)?;
    let output = asked.output().cloned().unwrap_or(CompilerArg::of("a.out"));
    let is_binary = status == 0 && asked.goal() != Goal::Merge;
    if let Some(identity) = is_binary.then(|| Identity::of(&output.path())).flatten() {
        let link = Link {
            folder: CompilerArg::of(&driver.folder),
            compiler: driver.program().to_vec(),
            arguments: profile::fit(driver, &replay::lasting(&linking, records)?, treatment).words,
            output,
            identity,
            is_library: asked.goal() == Goal::Library,
            is_left_alone: treatment == Treatment::LeftAlone,
            overruled: profile::overruled(driver, asked),
            against_fhardened: profile::against_fhardened(driver, asked),
        };
        records.add(&Record::Linked(link), None)?;
    }
    Ok(status)
}

/// Adds what the build could not know that its link needs.
fn complete(driver: &Driver<'_>, linking: &mut Invocation) {
    if driver.is_cxx && driver.wrapper.cxx.is_none() {
        linking
            .0
            .extend(["-lstdc++", "-lm"].map(|flag| Argument::Flag(CompilerArg::of(flag), None)));
    }
    let files = linking.0.iter().filter_map(|argument| match argument {
        Argument::File(file) => Some(driver.folder.join(file.path())),
        _ => None,
    });
    let search = libtool::search_path(files);
    if !search.is_empty() {
        linking.0.insert(0, Argument::ForLinker(search));
    }
}

/// Gives the object, which lies in `folder`, or the compiler's exit status.
fn compile_apart(
    driver: &Driver<'_>,
    asked: &Invocation,
    source: &Source,
    steps: &Steps,
    folder: &Path,
) -> io::Result<Result<PathBuf, i32>> {
    fs::create_dir(folder)?;
    let name = compile::object_name(source);
    let object = folder.join(&name);
    let mut one = compile::one_source(asked, source);
    let output = if steps.direct(source, &mut one) {
        object.clone()
    } else {
        driver.folder.join(name).with_extension(format!("o{}", std::process::id()))
    };
    let treatment = profile::treatment(asked);
    let fitted = profile::fit(driver, &one, treatment);
    match driver.compile(
        &one,
        &[&fitted.words[..], &[CompilerArg::of("-o"), CompilerArg::of(&output)]].concat(),
    )? {
        0 if output == object => {}
        0 => fs::copy(&output, &object).and(fs::remove_file(&output))?,
        status => return Ok(Err(status)),
    }
    compile::record(driver, &one, &fitted, treatment, &object, false)?;
    Ok(Ok(object))
}

/// A copy in `folder` of an object or archive, compiled again with less of the profile, if it needs that.
fn remake(
    driver: &Driver<'_>,
    file: &Path,
    treatment: Treatment,
    folder: &Path,
) -> io::Result<Option<PathBuf>> {
    let (Ok(bytes), Some(name)) = (fs::read(file), file.file_name()) else { return Ok(None) };
    let copy = folder.join(name);
    fs::create_dir(folder)?;
    let Ok(archive) = ArchiveFile::parse(&*bytes) else {
        return Ok(compile::again(driver, &bytes, treatment, &copy)?.then_some(copy));
    };
    let mut members = Vec::new();
    let mut has_changed = false;
    for member in archive.members().flatten() {
        let name = Path::new(OsStr::from_bytes(member.name()));
        let contents = if member.is_thin() {
            fs::read(file.with_file_name(name))?
        } else {
            member.data(&*bytes).map_err(io::Error::other)?.to_vec()
        };
        // Two members may have one name.
        let own = folder.join(members.len().to_string());
        fs::create_dir(&own)?;
        let path = own.join(name.file_name().unwrap_or_default());
        if compile::again(driver, &contents, treatment, &path)? {
            has_changed = true;
        } else {
            fs::write(&path, contents)?;
        }
        members.push(CompilerArg::of(path));
    }
    let words = [vec![CompilerArg::of("qcs"), CompilerArg::of(&copy)], members].concat();
    let is_made = has_changed && driver.quietly(&["ar".to_owned()], &words)?.status.success();
    Ok(is_made.then_some(copy))
}
