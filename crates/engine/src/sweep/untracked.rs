//! Looks at what a program's commands do with files that git does not track, beside a revision.
//!
//! Such files are kept from the revision's build, and are there again for its benchmarks.

use crate::{Cancel, Result};
use lab::program::build::git;
use model::input::InputError;
use model::subject::program::Program;
use std::path::Path;

const BUILD_TOOLS: [&str; 13] = [
    "make", "gmake", "ninja", "cmake", "meson", "cc", "c++", "gcc", "g++", "clang", "clang++",
    "$CC", "$CXX",
];
const SOURCE_ENDINGS: [&str; 9] = [".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".s", ".S"];

fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split(|c: char| c.is_whitespace() || ";&|()<>='\"".contains(c))
}

fn folder(program: &Program) -> &Path {
    Path::new(program.source.as_deref().unwrap_or_default())
}

/// The files that the build command names. One that git does not track is the user's harness, such
/// as the `bench.c` of `cc bench.c lib.c`, and no side can be built without it.
pub fn named_by_build(program: &Program) -> Vec<String> {
    words(program.build.as_deref().unwrap_or_default())
        .map(|word| word.trim_start_matches("./"))
        .filter(|name| !name.starts_with('/') && folder(program).join(name).is_file())
        .map(str::to_owned)
        .collect()
}

/// Refuses a benchmark that builds, where that could take a new source file into the revision.
pub fn check_later_builds(program: &Program, shared: &[String], cancel: &Cancel) -> Result<()> {
    let commands = program.benchmark.iter().flat_map(|benchmark| {
        benchmark.setup.iter().chain(&benchmark.prepare).chain([&benchmark.command])
    });
    let later: Vec<&str> = commands.flat_map(|command| words(command)).collect();
    let Some(tool) = later.iter().find(|word| BUILD_TOOLS.contains(word)) else { return Ok(()) };
    for file in git::new_files(folder(program), cancel)? {
        let is_named = shared.contains(&file)
            || later.iter().any(|word| word.trim_start_matches("./") == file);
        if !is_named && SOURCE_ENDINGS.iter().any(|ending| file.ends_with(ending)) {
            let message = format!(
                "a benchmark runs `{tool}`, which would build {file} into the revision too if it takes it in; `git add` the file if it is part of the change, or have git ignore it if it is an input"
            );
            return Err(InputError::field("program.against", message).into());
        }
    }
    Ok(())
}
