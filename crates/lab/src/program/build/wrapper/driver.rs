//! The wrapper's settings, its scripts, and the real compiler behind them.

use crate::inspect::dwarf::name_in;
use crate::os::executable;
use crate::program::build::build_mode::BuildMode;
use crate::program::build::compiler_arg::{CommandLine, CompilerArg};
use crate::program::build::notes::{self, Notes};
use crate::program::build::records::Records;
use crate::program::build::wrapper::invocation::{Goal, Invocation, Language, Source};
use crate::toolchain::compiler;
use crate::{Doing, Result, x86};
use model::sweep::build::{Compiler, Recipe};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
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

    /// Rewrites paths into the user's folder as the paths of the copy that lies in its place. What
    /// is recorded is used again later, when that folder is the user's own once more.
    pub(super) fn in_copy(&self, word: CompilerArg) -> CompilerArg {
        let (Some(source), true) = (&self.source, self.is_source_covered) else { return word };
        let tree = self.records.0.with_file_name("tree");
        word.with_folder_replaced(&CompilerArg::of(source), &CompilerArg::of(tree))
    }

    /// Fills a folder with a script for each name that a build may call a compiler by, and with
    /// the tools that a build looks for beside its compiler.
    pub(crate) fn install(&self, folder: &Path) -> Result<()> {
        let coalmine = executable::lasting_path()?;
        let install = || {
            let settings = folder.join("wrapper.json");
            fs::create_dir_all(folder)?;
            fs::write(&settings, serde_json::to_vec(self)?)?;
            let start = format!(
                "{} {ARGUMENT} {}",
                shell_words::quote(&coalmine.to_string_lossy()),
                shell_words::quote(&settings.to_string_lossy())
            );
            let names = ["cc", "gcc", "clang"]
                .map(String::from)
                .into_iter()
                .chain(compiler::installed_names());
            let script = |name: &str, command: String| {
                fs::write(folder.join(name), format!("#!/bin/sh\nexec {command} \"$@\"\n"))?;
                fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))
            };
            for name in names.flat_map(|name| [format!("{}{name}", x86::COMPILER_PREFIX), name]) {
                script(&compiler::cxx_name(&name).unwrap_or_default(), format!("{start} c++"))?;
                script(&name, format!("{start} c"))?;
            }
            if compiler::module_scanner(&self.compiler).is_some() {
                let version = self.compiler.major_version().unwrap_or_default();
                for name in [SCANNER.to_owned(), format!("{SCANNER}-{version}")] {
                    script(&name, format!("{start} {SCANNER}"))?;
                }
            }
            for (name, command) in compiler::own_tools(&self.compiler) {
                script(
                    &name,
                    shell_words::join(command.iter().map(|word| word.to_string_lossy())),
                )?;
            }
            io::Result::Ok(())
        };
        install().doing(format!("write the compiler wrapper in {}", folder.display()))
    }
}

/// The real compiler, as one call of the wrapper runs it.
pub struct Driver<'a> {
    pub wrapper: &'a Wrapper,
    pub is_cxx: bool,
    pub folder: PathBuf,
}

impl Driver<'_> {
    pub fn program(&self) -> &[String] {
        self.wrapper.cxx.as_ref().filter(|_| self.is_cxx).unwrap_or(&self.wrapper.compiler.command)
    }

    /// Gives the exit status. What the compiler prints goes to the build.
    pub fn run(&self, words: &[CompilerArg]) -> io::Result<i32> {
        self.run_tool(self.program(), words)
    }

    /// The same for another program.
    pub fn run_tool(&self, program: &[String], words: &[CompilerArg]) -> io::Result<i32> {
        self.start(program, words, |command| Ok(command.status()?.code().unwrap_or(1)))
    }

    /// The same for a call that compiles at most one source, with the compiler's notes on it if those are wanted.
    pub fn compile(&self, asked: &Invocation, words: &[CompilerArg]) -> io::Result<i32> {
        let wrapper = self.wrapper;
        let is_described = wrapper.mode == BuildMode::Describing && asked.goal() != Goal::NoCode;
        let source = asked.sources().find(|source| {
            is_described && !source.is_header && source.language != Language::Assembly
        });
        let Some(source) = source else { return self.run(words) };
        let family = wrapper.compiler.family;
        let folder = tempfile::tempdir_in(&wrapper.records.0)?;
        let file = folder.path().join("notes");
        // A cache of objects would give back the object without the notes.
        let status = self.start(
            self.program(),
            &[words, &notes::flags(family, &file)].concat(),
            |command| Ok(command.env("CCACHE_DISABLE", "1").status()?.code().unwrap_or(1)),
        )?;
        let said = fs::read(file).unwrap_or_default();
        Notes::read(self.name_of(source), family, words, &String::from_utf8_lossy(&said))
            .keep(&wrapper.records)?;
        Ok(status)
    }

    /// A source's path in the copy.
    pub fn name_of(&self, source: &Source) -> String {
        name_in(&self.copy().join("tree"), &self.folder.join(source.path.path()))
    }

    /// Runs a tool unseen by the build.
    pub fn quietly(
        &self,
        program: &[String],
        words: &[CompilerArg],
    ) -> io::Result<process::Output> {
        self.start(program, words, |command| command.output())
    }

    /// Runs the compiler unseen by the build, and without some of the build's variables.
    pub fn quietly_without(
        &self,
        unset: &[CompilerArg],
        words: &[CompilerArg],
    ) -> io::Result<process::Output> {
        self.start(self.program(), words, |command| {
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
        words: &[CompilerArg],
        finish: impl FnOnce(&mut process::Command) -> io::Result<T>,
    ) -> io::Result<T> {
        let line = CommandLine::new(program, words, &self.wrapper.records.0)?;
        let mut command = process::Command::new(&line.argv[0]);
        command.args(&line.argv[1..]).current_dir(&self.folder);
        finish(command.env("PATH", self.wrapper.path.path()).env_remove("CCACHE_DISABLE"))
    }

    /// Refuses a call that would write to the user's own folder, as a build with absolute paths may make.
    pub fn check_place(&self, asked: &Invocation) -> io::Result<()> {
        let output = self.folder.join(asked.output().map(CompilerArg::path).unwrap_or_default());
        let is_ours = output.starts_with(self.copy()) || output.starts_with(std::env::temp_dir());
        match self.wrapper.source.as_ref().filter(|source| output.starts_with(source) && !is_ours) {
            Some(source) if asked.goal() != Goal::NoCode => Err(io::Error::other(format!(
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
