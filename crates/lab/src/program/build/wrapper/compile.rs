//! Compiles sources under the profile, and records each object.

use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::records::{CompileCommand, ObjectCode, Record, Treatment, Unit};
use crate::program::build::wrapper::driver::Driver;
use crate::program::build::wrapper::invocation::{Argument, Goal, Invocation, Language, Source};
use crate::program::build::wrapper::overrides;
use crate::program::build::wrapper::profile::{self, Fitted};
use machine_code::x86;
use model::digest::digest;
use std::path::{Path, PathBuf};
use std::{fs, io};
use tempfile::NamedTempFile;

/// Handles a call that does not link. Returns the exit status.
pub fn without_linking(driver: &Driver<'_>, call: &Invocation) -> io::Result<i32> {
    // Each source needs its own file for the compiler's notes, and so a call of its own.
    if driver.wants_notes(call) && call.sources().nth(1).is_some() && call.output().is_none() {
        let mut worst = 0;
        for source in call.sources() {
            let mut single = call.without_files();
            single.0.push(Argument::Source(source.clone()));
            worst = without_linking(driver, &single)?.max(worst);
        }
        return Ok(worst);
    }
    let treatment = profile::treatment(call);
    let fitted = profile::fit(driver, call, treatment);
    let status = driver.compile(call, &fitted.args)?;
    if status != 0 || call.goal() == Goal::NoCode {
        return Ok(status);
    }
    for source in call.sources().filter(|source| !source.is_header) {
        let object = call.output().map_or_else(|| object_name(source), CompilerArg::path);
        let single = one_source(call, source);
        if call.goal() == Goal::Objects {
            record(driver, &single, &fitted, treatment, &object, false)?;
        } else {
            let assembly =
                call.output().map_or_else(|| object.with_extension("s"), CompilerArg::path);
            let assembled = assemble(driver, &fitted, &assembly)?;
            record(driver, &single, &fitted, treatment, assembled.path(), true)?;
        }
    }
    Ok(status)
}

/// Assembles the output of `-S`, so that its object can be recognised in a later link. The file
/// that is returned is empty if there is no such output.
fn assemble(driver: &Driver<'_>, fitted: &Fitted, assembly: &Path) -> io::Result<NamedTempFile> {
    let object = NamedTempFile::new_in(&driver.wrapper.records.0)?;
    if assembly.is_file() {
        let mut args = fitted.args.clone();
        args.retain(|arg| &**arg == x86::FLAG_32_BIT);
        args.extend(CompilerArg::all(["-c", "-x", "assembler"]));
        args.extend([
            CompilerArg::of(assembly),
            CompilerArg::of("-o"),
            CompilerArg::of(object.path()),
        ]);
        driver.quietly(driver.program(), &args)?;
    }
    Ok(object)
}

/// The name that a compiler gives a source's object when it is given none.
pub fn object_name(source: &Source) -> PathBuf {
    let mut name = source.path.path().file_stem().unwrap_or_default().to_owned();
    name.push(".o");
    name.into()
}

/// The call that compiles one of a call's sources, with no output named.
pub fn one_source(call: &Invocation, source: &Source) -> Invocation {
    let mut single = call.without_files();
    single
        .0
        .extend([Argument::Flag(CompilerArg::of("-c"), None), Argument::Source(source.clone())]);
    single
}

/// `single` comes from [`one_source`].
pub fn record(
    driver: &Driver<'_>,
    single: &Invocation,
    fitted: &Fitted,
    treatment: Treatment,
    object: &Path,
    stops_at_assembly: bool,
) -> io::Result<()> {
    let source = single.sources().next().expect("it has one");
    let bytes = if object.is_file() { Some(fs::read(object)?) } else { None };
    let code = bytes.as_deref().and_then(ObjectCode::of);
    let unit = Unit {
        source: source.path.clone(),
        code,
        stops_at_assembly,
        treatment: match treatment {
            _ if source.language == Language::Assembly => Treatment::Assembly,
            Treatment::Whole if profile::is_position_independent(single) => Treatment::AllButPie,
            other => other,
        },
        is_optimised: fitted.is_optimised,
        level: fitted.level,
        got_default_level: fitted.got_default_level,
        overruled: profile::overruled(driver, single),
        against_fhardened: profile::against_fhardened(driver, single),
        overrides: overrides::of(driver, single, treatment)?,
        again: CompileCommand {
            folder: CompilerArg::of(&driver.folder),
            is_cxx_driver: driver.is_cxx,
            arguments: single.args(),
            source_digest: source_digest(&driver.folder.join(source.path.path())),
        },
    };
    let filed_under = if stops_at_assembly { None } else { bytes.as_deref() };
    driver.wrapper.records.add(&Record::Compiled(unit), filed_under)
}

fn source_digest(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    Some(digest(&fs::read(path).ok()?))
}

/// Compiles an object's source again, if its link shows that it got more of the profile than it can take.
/// Returns whether `output` was written.
pub fn recompile(
    driver: &Driver<'_>,
    object: &[u8],
    treatment: Treatment,
    output: &Path,
) -> io::Result<bool> {
    let wrapper = driver.wrapper;
    // An object that is built for a PIE works in a library whenever one built with the default does.
    let matters = treatment == Treatment::LeftAlone
        || wrapper.recipe.cflags.iter().any(|flag| flag == "-fno-pie");
    let unit = wrapper.records.unit_of(object).filter(|unit| matters && unit.treatment < treatment);
    let Some(Unit { source, again, .. }) = unit else { return Ok(false) };
    let driver = Driver { wrapper, is_cxx: again.is_cxx_driver, folder: again.folder.path() };
    let now = source_digest(&driver.folder.join(source.path()));
    if now.is_none() || now != again.source_digest {
        return Ok(false);
    }
    let mut single = Invocation::read(again.arguments, again.is_cxx_driver);
    // The build's lists of dependencies stay as the first call wrote them.
    single.remove(|flag| flag.starts_with("-M") || flag.starts_with("-Wp,-M"));
    let fitted = profile::fit(&driver, &single, treatment);
    let is_made = driver.quietly(driver.program(), &fitted.with_output(output))?.status.success();
    if is_made {
        record(&driver, &single, &fitted, treatment, output, false)?;
    }
    Ok(is_made)
}
