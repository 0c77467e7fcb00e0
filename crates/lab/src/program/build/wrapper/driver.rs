//! The wrapper's settings, its scripts, and the real compiler behind them.

use crate::os::executable;
use crate::program::build::build_mode::BuildMode;
use crate::program::build::compiler_arg::{CommandLine, CompilerArg};
use crate::program::build::notes::{self, Notes};
use crate::program::build::records::Records;
use crate::program::build::wrapper::invocation::{Goal, Invocation, Language, Source};
use crate::toolchain::compiler;
use crate::{Doing, Result};
use machine_code::inspect::dwarf::name_in;
use machine_code::x86;
use model::sweep::build::{Compiler, Recipe};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io, process};

/// As coalmine's first argument, this makes it the wrapper.
pub const ARGUMENT: &str = "__compiler";

/// The tool that finds the C++ modules which a source needs.
pub const SCANNER: &str = "clang-scan-deps";

#[derive(Serialize, Deserialize)]
pub struct Wrapper {
    pub(super) compiler: Compiler,
    pub(super) cxx: Option<Vec<String>>,
    pub(super) recipe: Recipe,
    /// The `PATH` on which the real compiler's helpers, and not the wrapper, are found.
    path: CompilerArg,
    pub(super) records: Records,
    /// Objects of our own that go into every link.
    pub(crate) pieces: Vec<String>,
    pub(crate) mode: BuildMode,
    /// What single files get after the profile, by their paths in the copy.
    pub(crate) file_flags: BTreeMap<String, Vec<String>>,
    /// Whether a source for which the build names no level is optimised all the same.
    pub(crate) optimises: bool,
    /// The user's own folder, in which nothing may be built.
    pub(crate) source: Option<PathBuf>,
    /// Whether the build finds its copy in that folder's place.
    pub(crate) is_source_covered: bool,
}

impl Wrapper {
    pub(crate) fn new(compiler: &Compiler, recipe: &Recipe, records: Records) -> Self {
        Self {
            compiler: compiler.clone(),
            cxx: compiler::cxx_command(&compiler.command),
            recipe: recipe.clone(),
            path: CompilerArg::of(std::env::var_os("PATH").unwrap_or_default()),
            records,
            pieces: Vec::new(),
            mode: BuildMode::Timing,
            file_flags: BTreeMap::new(),
            optimises: false,
            source: None,
            is_source_covered: false,
        }
    }

    /// Rewrites paths into the user's folder as paths into the copy that is mounted over it.
    /// Recorded calls are repeated later, without that mount.
    pub(super) fn in_copy(&self, arg: CompilerArg) -> CompilerArg {
        match &self.source {
            Some(source) if self.is_source_covered => {
                let tree = self.records.0.with_file_name("tree");
                arg.with_folder_replaced(&CompilerArg::of(source), &CompilerArg::of(tree))
            }
            _ => arg,
        }
    }

    /// Fills a folder with a script for each name that a build may call a compiler by, and with
    /// the tools that a build looks for beside its compiler.
    pub(crate) fn install(&self, folder: &Path) -> Result<()> {
        let coalmine = executable::lasting_path()?;
        self.write_scripts(folder, &coalmine)
            .doing(format!("write the compiler wrapper in {}", folder.display()))
    }

    fn write_scripts(&self, folder: &Path, coalmine: &Path) -> io::Result<()> {
        let settings = folder.join("wrapper.json");
        fs::create_dir_all(folder)?;
        fs::write(&settings, serde_json::to_vec(self)?)?;
        let start = format!(
            "{} {ARGUMENT} {}",
            shell_words::quote(&coalmine.to_string_lossy()),
            shell_words::quote(&settings.to_string_lossy())
        );
        let mut names = vec!["cc".to_owned(), "gcc".to_owned(), "clang".to_owned()];
        names.extend(compiler::installed_names());
        for name in names {
            for name in [format!("{}{name}", x86::COMPILER_PREFIX), name] {
                let cxx_name = compiler::cxx_name(&name).unwrap_or_default();
                write_script(&folder.join(cxx_name), &format!("{start} c++"))?;
                write_script(&folder.join(name), &format!("{start} c"))?;
            }
        }
        if compiler::module_scanner(&self.compiler).is_some() {
            let version = self.compiler.major_version().unwrap_or_default();
            for name in [SCANNER.to_owned(), format!("{SCANNER}-{version}")] {
                write_script(&folder.join(name), &format!("{start} {SCANNER}"))?;
            }
        }
        for (name, command) in compiler::own_tools(&self.compiler) {
            let line = shell_words::join(command.iter().map(|arg| arg.to_string_lossy()));
            write_script(&folder.join(name), &line)?;
        }
        Ok(())
    }
}

/// Writes a script that runs `command` with the script's own arguments.
fn write_script(path: &Path, command: &str) -> io::Result<()> {
    executable::write(path, format!("#!/bin/sh\nexec {command} \"$@\"\n").as_bytes())
}

/// The real compiler, as one call of the wrapper runs it.
pub struct Driver<'a> {
    pub wrapper: &'a Wrapper,
    pub is_cxx: bool,
    pub folder: PathBuf,
}

impl Driver<'_> {
    pub fn program(&self) -> &[String] {
        match &self.wrapper.cxx {
            Some(cxx) if self.is_cxx => cxx,
            _ => &self.wrapper.compiler.command,
        }
    }

    /// Whether the compiler's notes on this call are to be saved.
    pub fn wants_notes(&self, call: &Invocation) -> bool {
        self.wrapper.mode == BuildMode::Describing && call.goal() != Goal::NoCode
    }

    /// Runs the compiler and returns its exit status. What the compiler prints goes to the build.
    pub fn run(&self, args: &[CompilerArg]) -> io::Result<i32> {
        self.run_tool(self.program(), args)
    }

    /// Like [`Self::run`], for another program.
    pub fn run_tool(&self, program: &[String], args: &[CompilerArg]) -> io::Result<i32> {
        self.start(program, args, |command| Ok(command.status()?.code().unwrap_or(1)))
    }

    /// Like [`Self::run`], and saves the compiler's notes if they are wanted. The call must then have at most one source.
    pub fn compile(&self, call: &Invocation, args: &[CompilerArg]) -> io::Result<i32> {
        let wrapper = self.wrapper;
        if !self.wants_notes(call) {
            return self.run(args);
        }
        let source = call
            .sources()
            .find(|source| !source.is_header && source.language != Language::Assembly);
        let Some(source) = source else { return self.run(args) };
        let family = wrapper.compiler.family;
        let folder = tempfile::tempdir_in(&wrapper.records.0)?;
        let file = folder.path().join("notes");
        // A cache of objects would give back the object without the notes.
        let status = self.start(
            self.program(),
            &[args, &notes::flags(family, &file)].concat(),
            |command| Ok(command.env("CCACHE_DISABLE", "1").status()?.code().unwrap_or(1)),
        )?;
        let output = fs::read(file).unwrap_or_default();
        Notes::read(self.name_of(source), family, args, &String::from_utf8_lossy(&output))
            .save(&wrapper.records)?;
        Ok(status)
    }

    /// A source's path in the copy.
    pub fn name_of(&self, source: &Source) -> String {
        name_in(&self.copy().join("tree"), &self.folder.join(source.path.path()))
    }

    /// Runs a tool and captures its output, so that the build does not see it.
    pub fn quietly(&self, program: &[String], args: &[CompilerArg]) -> io::Result<process::Output> {
        self.start(program, args, |command| command.output())
    }

    /// Runs the compiler quietly, with some of the build's variables unset.
    pub fn quietly_without(
        &self,
        unset: &[CompilerArg],
        args: &[CompilerArg],
    ) -> io::Result<process::Output> {
        self.start(self.program(), args, |command| {
            for name in unset {
                command.env_remove(name.path());
            }
            command.output()
        })
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "it runs inside a build, and under the build's limits"
    )]
    fn start<T>(
        &self,
        program: &[String],
        args: &[CompilerArg],
        finish: impl FnOnce(&mut process::Command) -> io::Result<T>,
    ) -> io::Result<T> {
        let line = CommandLine::new(program, args, &self.wrapper.records.0)?;
        let mut command = process::Command::new(&line.argv[0]);
        command.args(&line.argv[1..]).current_dir(&self.folder);
        finish(command.env("PATH", self.wrapper.path.path()).env_remove("CCACHE_DISABLE"))
    }

    /// Refuses a call that would write to the user's own folder, as a build with absolute paths may make.
    pub fn check_place(&self, call: &Invocation) -> io::Result<()> {
        let output = self.folder.join(call.output().map(CompilerArg::path).unwrap_or_default());
        let is_ours = output.starts_with(self.copy()) || output.starts_with(std::env::temp_dir());
        match self.wrapper.source.as_ref().filter(|source| output.starts_with(source) && !is_ours) {
            Some(source) if call.goal() != Goal::NoCode => Err(io::Error::other(format!(
                "the build writes to {}, and not to its copy; have it use relative paths",
                source.display()
            ))),
            _ => Ok(()),
        }
    }

    fn copy(&self) -> &Path {
        self.wrapper.records.0.parent().unwrap_or(Path::new("/"))
    }
}
