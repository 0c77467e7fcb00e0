//! Compiles sources under the profile, and records each object.

use crate::program::build::build_mode::BuildMode;
use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::records::{ObjectCode, Record, Repeat, Treatment, Unit, digest};
use crate::program::build::wrapper::driver::Driver;
use crate::program::build::wrapper::invocation::{Argument, Goal, Invocation, Language, Source};
use crate::program::build::wrapper::overrides;
use crate::program::build::wrapper::profile::{self, Fitted};
use crate::x86;
use std::path::{Path, PathBuf};
use std::{fs, io};
use tempfile::NamedTempFile;

/// Does what a call that links nothing asks for. Gives the exit status.
pub fn as_asked(driver: &Driver<'_>, asked: &Invocation) -> io::Result<i32> {
    // Each source then needs flags of its own.
    let is_described = driver.wrapper.mode == BuildMode::Describing && asked.goal() != Goal::NoCode;
    if is_described && asked.sources().nth(1).is_some() && asked.output().is_none() {
        return asked.sources().try_fold(0, |worst, source| {
            let mut one = asked.without_files();
            one.0.push(Argument::Source(source.clone()));
            Ok(as_asked(driver, &one)?.max(worst))
        });
    }
    let treatment = profile::treatment(asked);
    let fitted = profile::fit(driver, asked, treatment);
    let status = driver.compile(asked, &fitted.words)?;
    let made = asked.sources().filter(|source| !source.is_header && asked.goal() != Goal::NoCode);
    for source in made.filter(|_| status == 0) {
        let object = asked.output().map_or_else(|| object_name(source), CompilerArg::path);
        let one = one_source(asked, source);
        match asked.goal() {
            Goal::Objects => record(driver, &one, &fitted, treatment, &object, false)?,
            _ => {
                let assembly =
                    asked.output().map_or_else(|| object.with_extension("s"), CompilerArg::path);
                record(
                    driver,
                    &one,
                    &fitted,
                    treatment,
                    assemble(driver, &fitted, &assembly)?.path(),
                    true,
                )?;
            }
        }
    }
    Ok(status)
}

/// Gives the object that some assembly will become, by which it is known later. It is empty if there is none.
fn assemble(driver: &Driver<'_>, fitted: &Fitted, assembly: &Path) -> io::Result<NamedTempFile> {
    let object = NamedTempFile::new_in(&driver.wrapper.records.0)?;
    if assembly.is_file() {
        let width = fitted.words.iter().filter(|word| &***word == x86::FLAG_32_BIT).cloned();
        let files =
            [CompilerArg::of(assembly), CompilerArg::of("-o"), CompilerArg::of(object.path())];
        let words: Vec<_> =
            width.chain(CompilerArg::all(["-c", "-x", "assembler"])).chain(files).collect();
        driver.quietly(driver.program(), &words)?;
    }
    Ok(object)
}

/// The name that a compiler gives a source's object when it is given none.
pub fn object_name(source: &Source) -> PathBuf {
    let mut name = source.path.path().file_stem().unwrap_or_default().to_owned();
    name.push(".o");
    name.into()
}

/// The call that compiles one of a call's sources, with no word of its output.
pub fn one_source(asked: &Invocation, source: &Source) -> Invocation {
    let mut one = asked.without_files();
    one.0.extend([Argument::Flag(CompilerArg::of("-c"), None), Argument::Source(source.clone())]);
    one
}

/// `one` comes from [`one_source`].
pub fn record(
    driver: &Driver<'_>,
    one: &Invocation,
    fitted: &Fitted,
    treatment: Treatment,
    object: &Path,
    stops_at_assembly: bool,
) -> io::Result<()> {
    let source = one.sources().next().expect("it has one");
    let bytes = Some(object).filter(|path| path.is_file()).map(fs::read).transpose()?;
    let code = bytes.as_deref().and_then(ObjectCode::of);
    let unit = Unit {
        source: source.path.clone(),
        code,
        stops_at_assembly,
        treatment: match treatment {
            _ if source.language == Language::Assembly => Treatment::Assembly,
            Treatment::Whole if profile::is_position_independent(one) => Treatment::AllButPie,
            other => other,
        },
        is_optimised: fitted.is_optimised,
        level: fitted.level,
        got_default_level: fitted.got_default_level,
        overruled: profile::overruled(driver, one),
        against_fhardened: profile::against_fhardened(driver, one),
        overrides: overrides::of(driver, one, treatment)?,
        again: Repeat {
            folder: CompilerArg::of(&driver.folder),
            is_cxx_driver: driver.is_cxx,
            arguments: one.words(),
            source_digest: source_digest(&driver.folder.join(source.path.path())),
        },
    };
    driver
        .wrapper
        .records
        .add(&Record::Compiled(unit), bytes.as_deref().filter(|_| !stops_at_assembly))
}

fn source_digest(path: &Path) -> Option<String> {
    Some(digest(&fs::read(Some(path).filter(|path| path.is_file())?).ok()?))
}

/// Compiles an object's source again, if its link shows that it got more of the profile than it can take.
/// Gives whether `output` was written.
pub fn again(
    driver: &Driver<'_>,
    object: &[u8],
    treatment: Treatment,
    output: &Path,
) -> io::Result<bool> {
    let wrapper = driver.wrapper;
    // Objects that are built for a PIE do in a library wherever the compiler's default does.
    let matters = treatment == Treatment::LeftAlone
        || wrapper.recipe.cflags.iter().any(|flag| flag == "-fno-pie");
    let unit = wrapper.records.unit_of(object).filter(|unit| matters && unit.treatment < treatment);
    let Some(Unit { source, again, .. }) = unit else { return Ok(false) };
    let driver = Driver { wrapper, is_cxx: again.is_cxx_driver, folder: again.folder.path() };
    let now = source_digest(&driver.folder.join(source.path()));
    if now.is_none() || now != again.source_digest {
        return Ok(false);
    }
    let mut one = Invocation::read(again.arguments, again.is_cxx_driver);
    // The build's lists of dependencies stay as the first call wrote them.
    one.remove(|flag| flag.starts_with("-M") || flag.starts_with("-Wp,-M"));
    let fitted = profile::fit(&driver, &one, treatment);
    let words = [&fitted.words[..], &[CompilerArg::of("-o"), CompilerArg::of(output)]].concat();
    let is_made = driver.quietly(driver.program(), &words)?.status.success();
    if is_made {
        record(&driver, &one, &fitted, treatment, output, false)?;
    }
    Ok(is_made)
}
