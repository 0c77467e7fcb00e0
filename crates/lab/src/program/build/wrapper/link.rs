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

/// Returns the exit status.
pub fn link(driver: &Driver<'_>, call: &Invocation) -> io::Result<i32> {
    let records = &driver.wrapper.records;
    let treatment = profile::treatment(call);
    let scratch = tempfile::tempdir_in(&records.0)?;
    let has_sources = call.sources().next().is_some();
    let steps = if has_sources { Some(Steps::of(driver, &call.args())?) } else { None };
    let mut linking = call.clone();
    let mut worst = 0;
    for (index, argument) in linking.0.iter_mut().enumerate() {
        let folder = scratch.path().join(index.to_string());
        match (&*argument, &steps) {
            (Argument::Source(source), Some(steps)) if !source.is_header => {
                match compile_separately(driver, call, source, steps, &folder)? {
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
    add_missing_options(driver, &mut linking);
    let status = driver.run(&profile::fit(driver, &linking, treatment).args)?;
    let output = call.output().cloned().unwrap_or(CompilerArg::of("a.out"));
    if status == 0
        && call.goal() != Goal::Merge
        && let Some(identity) = Identity::of(&output.path())
    {
        let link = Link {
            folder: CompilerArg::of(&driver.folder),
            compiler: driver.program().to_vec(),
            arguments: profile::fit(driver, &replay::repeatable(&linking, records)?, treatment)
                .args,
            output,
            identity,
            is_library: call.goal() == Goal::Library,
            is_left_alone: treatment == Treatment::LeftAlone,
            overruled: profile::overruled(driver, call),
            against_fhardened: profile::against_fhardened(driver, call),
        };
        records.add(&Record::Linked(link), None)?;
    }
    Ok(status)
}

/// Adds what the build could not know that its link needs.
fn add_missing_options(driver: &Driver<'_>, linking: &mut Invocation) {
    if driver.is_cxx && driver.wrapper.cxx.is_none() {
        linking.0.push(Argument::Flag(CompilerArg::of("-lstdc++"), None));
        linking.0.push(Argument::Flag(CompilerArg::of("-lm"), None));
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

/// Returns the object, which lies in `folder`, or the compiler's exit status.
fn compile_separately(
    driver: &Driver<'_>,
    call: &Invocation,
    source: &Source,
    steps: &Steps,
    folder: &Path,
) -> io::Result<Result<PathBuf, i32>> {
    fs::create_dir(folder)?;
    let name = compile::object_name(source);
    let object = folder.join(&name);
    let mut single = compile::one_source(call, source);
    let output = if steps.name_side_files(source, &mut single) {
        object.clone()
    } else {
        driver.folder.join(name).with_extension(format!("o{}", std::process::id()))
    };
    let treatment = profile::treatment(call);
    let fitted = profile::fit(driver, &single, treatment);
    match driver.compile(&single, &fitted.with_output(&output))? {
        0 if output == object => {}
        0 => fs::copy(&output, &object).and(fs::remove_file(&output))?,
        status => return Ok(Err(status)),
    }
    compile::record(driver, &single, &fitted, treatment, &object, false)?;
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
        return Ok(compile::recompile(driver, &bytes, treatment, &copy)?.then_some(copy));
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
        let member_folder = folder.join(members.len().to_string());
        fs::create_dir(&member_folder)?;
        let path = member_folder.join(name.file_name().unwrap_or_default());
        if compile::recompile(driver, &contents, treatment, &path)? {
            has_changed = true;
        } else {
            fs::write(&path, contents)?;
        }
        members.push(CompilerArg::of(path));
    }
    let args = [vec![CompilerArg::of("qcs"), CompilerArg::of(&copy)], members].concat();
    let is_made = has_changed && driver.quietly(&["ar".to_owned()], &args)?.status.success();
    Ok(is_made.then_some(copy))
}
