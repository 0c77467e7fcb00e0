//! Preprocesses a source of a finished build as it was compiled.

use crate::os::process;
use crate::os::scratch_dir::ScratchDir;
use crate::program::build::compiler_arg::{CommandLine, CompilerArg};
use crate::program::build::records::{Records, Unit};
use crate::program::build::wrapper::invocation::{Argument, Invocation};
use crate::program::build::wrapper::overrides::without_unwanted;
use crate::{Doing, Result};
use std::fs;
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(180);

/// The text, with its line markers and its macros' definitions. `None` if the build removed a file that is needed.
pub fn preprocess(
    unit: &Unit,
    records: &Records,
    scratch_dir: &ScratchDir,
) -> Result<Option<String>> {
    let folder = unit.again.folder.path();
    let source = folder.join(unit.source.path());
    if !folder.is_dir() || !source.is_file() {
        return Ok(None);
    }
    if unit.is_preprocessed() {
        return Ok(fs::read(source).ok().map(|text| String::from_utf8_lossy(&text).into_owned()));
    }
    let original = Invocation::read(unit.again.arguments.clone(), unit.again.is_cxx_driver);
    let mut call = without_unwanted(&original);
    call.remove(|flag| ["-C", "-CC", "-P"].contains(&flag));
    call.0.extend(original.sources().cloned().map(Argument::Source));
    let output = scratch_dir.name("preprocessed", ".i");
    let mut args = call.args();
    args.extend(CompilerArg::all(["-E", "-dD", "-w", "-o"]));
    args.push(CompilerArg::of(scratch_dir.path(&output)));

    // The wrapper adds the profile's flags, on which a source's conditions may depend.
    let name = if unit.again.is_cxx_driver { "c++" } else { "cc" };
    let wrapper = records.0.with_file_name("bin").join(name).to_string_lossy().into_owned();
    let line =
        CommandLine::new(&[wrapper], &args, scratch_dir.folder()).doing("write a response file")?;
    let finished = process::run(&line.argv, &folder, TIME_LIMIT, &scratch_dir.cancel)?;
    let text = scratch_dir.read(&output);
    scratch_dir.remove(&output);
    Ok(match (finished.failure, text) {
        (None, Ok(text)) => Some(String::from_utf8_lossy(&text).into_owned()),
        _ => None,
    })
}
