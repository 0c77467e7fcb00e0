//! Looks at what a program's commands do with files that git does not track, beside a revision.
//!
//! Such files are kept from the revision's build, and are there again for its benchmarks.

use crate::{Cancel, Result};
use lab::program::build::git;
use lab::program::edited::is_source;
use model::input::InputError;
use model::subject::program::Program;
use std::path::Path;

const BUILD_TOOLS: [&str; 13] = [
    "make", "gmake", "ninja", "cmake", "meson", "cc", "c++", "gcc", "g++", "clang", "clang++",
    "$CC", "$CXX",
];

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
        if !is_named && is_source(Path::new(&file)) {
            let message = format!(
                "a benchmark runs `{tool}`, which would build {file} into the revision too if it takes it in; `git add` the file if it is part of the change, or have git ignore it if it is an input"
            );
            return Err(InputError::field("program.against", message).into());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use lab::os::scratch_dir::ScratchDir;
    use model::subject::program::Benchmark;

    /// Checks a benchmark that runs `make`, in a repository with one untracked file.
    fn check_with_new_file(name: &str) -> Result<()> {
        let cancel = Cancel::default();
        let repository = ScratchDir::new(&cancel).unwrap();
        repository.run(&["git", "init", "--quiet"]).unwrap().unwrap();
        std::fs::write(repository.folder().join(name), "").unwrap();
        let benchmark = Benchmark { command: "make bench".to_owned(), ..Benchmark::default() };
        let program = Program {
            source: Some(repository.folder().display().to_string()),
            benchmark: vec![benchmark].into(),
            ..Program::default()
        };
        check_later_builds(&program, &[], &cancel)
    }

    #[test]
    fn a_benchmark_that_builds_is_refused_beside_any_untracked_source() {
        for name in ["new.c", "new.hxx", "new.inc"] {
            let refusal = check_with_new_file(name).unwrap_err().to_string();
            assert!(
                refusal.contains(&format!("would build {name} into the revision")),
                "{refusal}"
            );
        }
        check_with_new_file("input.txt").unwrap();
    }
}
