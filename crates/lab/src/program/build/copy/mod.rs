//! One build of a program, in a folder of the cache. It is built and run in the same place, as
//! binaries and scripts often hold the paths of their libraries.

mod flag_variables;
mod open;
mod plan;

pub use plan::{BuildPlan, Changes};

use crate::os::cache;
use crate::os::process::Cancel;
use crate::program::build::file_kind::Compiled;
use crate::program::build::mirror::{Changed, Mirror};
use crate::program::build::records::Records;
use crate::program::build::{file_kind, relocate};
use crate::program::shell::{Shell, ShellCommand};
use crate::{Doing, Result};
use model::ids::{BuildId, PerBenchmark};
use model::subject::program::{Benchmark, Program};
use model::sweep::habits::Writes;
use model::sweep::row::Timing;
use model::sweep::runs::{Failure, Usage};
use std::path::{Path, PathBuf};
use std::{fs, io};
use walkdir::WalkDir;

/// The folder that keeps a copy's files as its set-up left them.
const BEFORE_RUNS: &str = "before-runs";
/// The folder that keeps the binaries which layouts have replaced.
const ORIGINALS: &str = "originals";
/// The prefix of the names of the objects that coalmine adds to a link.
pub const PIECE: &str = "coalmine-piece-";

pub struct BuiltCopy {
    pub key: String,
    folder: PathBuf,
    pub tree: PathBuf,
    /// For each benchmark, how its set-up failed.
    pub setups: PerBenchmark<Option<Failure>>,
}

impl BuiltCopy {
    fn in_cache(key: String, setups: PerBenchmark<Option<Failure>>) -> Result<Self> {
        let folder = cache::entry(&key)?;
        Ok(Self { key, tree: folder.join("tree"), folder, setups })
    }

    /// The user's own folder, where `versus` runs its commands. coalmine writes nothing there.
    pub fn in_user_folder(tree: &Path, program: &Program, shell: &Shell) -> Self {
        let folder = shell.scratch_dir.folder().to_owned();
        let setups = vec![None; program.benchmark.len()].into();
        Self { key: String::new(), folder, tree: tree.to_owned(), setups }
    }

    pub fn is_user_folder(&self) -> bool {
        self.key.is_empty()
    }

    /// A copy of this one in its present state, for a rival that runs at the same moment, such as
    /// the control. Files and links that hold this folder's path get the new folder's.
    pub fn replica(&self, number: usize, owner: &str, cancel: &Cancel) -> Result<Self> {
        let key = cache::key(format!("{} {number}", self.key));
        let replica = Self::in_cache(key, self.setups.clone())?;
        if replica
            .load::<String>(relocate::REPLICA_MARK)
            .is_none_or(|last_owner| last_owner != owner)
        {
            cache::remove(&replica.folder)?;
            relocate::copy(&self.folder, &replica.folder, &self.key, &replica.key, cancel)?;
            replica.store(relocate::REPLICA_MARK, &owner)?;
        }
        replica.restore()?;
        Ok(replica)
    }

    /// Runs each benchmark's set-up command, and notes which failed.
    pub fn set_up(&mut self, program: &Program, shell: &Shell) -> Result<()> {
        let outcomes = program.benchmark.iter().map(|benchmark| self.run_setup(benchmark, shell));
        self.setups = outcomes.collect::<Result<_>>()?;
        shell.check_guarded()
    }

    fn run_setup(&self, benchmark: &Benchmark, shell: &Shell) -> Result<Option<Failure>> {
        let Some(setup) = &benchmark.setup else { return Ok(None) };
        Ok(shell.run(self.command(setup, benchmark.timeout.max(600.0)))?.failure("the set-up"))
    }

    /// Puts back what a run has changed, so that the next starts from the same files.
    pub fn undo_run(&self, within: &Writes) -> Result<Changed> {
        if self.is_user_folder() {
            return Ok(Changed::new());
        }
        let (from, spared) = (&self.folder.join(BEFORE_RUNS), &self.folder.join(ORIGINALS));
        Mirror { from, to: &self.tree, spared }.apply(within).doing("undo a run in the cache")
    }

    /// A command in the copy, with the wrapper in place of every compiler.
    pub fn command<'a>(&'a self, line: &'a str, seconds: f64) -> ShellCommand<'a> {
        let mut command = ShellCommand {
            command: line,
            folder: &self.tree,
            environment: Vec::new(),
            seconds,
            cores: None,
            stdin: None,
            launch: Default::default(),
            is_held: false,
            gives_way: false,
            clock: None,
        };
        if self.is_user_folder() {
            // These commands are to run as they do when their user types them.
            command.environment.push(("LC_ALL".into(), "".into()));
            let inherited = std::env::vars_os().filter(|(name, _)| name != "COALMINE_TOKEN");
            command.environment.extend(inherited);
            return command;
        }
        let path = std::env::var("PATH").unwrap_or_default();
        command.set("PATH", format!("{}:{path}", self.folder.join("bin").display()));
        command.set("CC", "cc");
        command.set("CXX", "c++");
        // The cache may lie inside a repository, which is not the program's.
        command.set("GIT_CEILING_DIRECTORIES", &self.folder);
        // A ccache that a build puts before the wrapper would not see the profile's flags.
        command.set("CCACHE_DISABLE", "1");
        command
    }

    /// The path of a binary as it was built, before any layout replaced it.
    pub fn original(&self, binary: &str) -> PathBuf {
        let saved = self.folder.join(ORIGINALS).join(binary);
        if saved.exists() { saved } else { self.tree.join(binary) }
    }

    /// The folder for one build's links under one timing. It is emptied unless it was last used
    /// under this `label`.
    pub fn links(&self, build: BuildId, timing: Timing, label: &str) -> Result<PathBuf> {
        let all = self.folder.join("links").join(format!("{}-{timing}", build.index()));
        let folder = all.join(cache::key(label));
        if !folder.exists() {
            cache::remove(&all)?;
            fs::create_dir_all(&folder).doing("write in the cache")?;
        }
        Ok(folder)
    }

    /// Replaces a binary with another layout of it, which `write` puts at the path that it is given.
    pub fn place(&self, binary: &str, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        self.clear_path(binary)
            .and_then(|path| write(&path))
            .doing(format!("replace {binary} in the copy of the source"))
    }

    /// Removes a binary from the tree, after saving its original. Returns the path that is now free.
    fn clear_path(&self, binary: &str) -> io::Result<PathBuf> {
        let path = self.tree.join(binary);
        let original = self.folder.join(ORIGINALS).join(binary);
        if !original.exists() {
            fs::create_dir_all(original.parent().expect("it is in a folder"))?;
            fs::rename(&path, original)?;
        }
        let _ = fs::remove_file(&path);
        Ok(path)
    }

    /// Puts back every binary that a layout has replaced. A linker cannot read a moved library.
    pub fn restore(&self) -> Result<()> {
        let originals = self.folder.join(ORIGINALS);
        for entry in WalkDir::new(&originals).into_iter().flatten() {
            if entry.file_type().is_file() {
                let relative = entry.path().strip_prefix(&originals).expect("found in it");
                fs::rename(entry.path(), self.tree.join(relative)).doing("write in the cache")?;
            }
        }
        Ok(())
    }

    /// A hash of `files`, leaving out `binaries`. It ignores the path of the copy, so that copies can be compared.
    pub fn digest_of(
        &self,
        files: impl IntoIterator<Item = PathBuf>,
        binaries: &[String],
    ) -> String {
        let key = regex::bytes::Regex::new(&self.key).expect("a key is hexadecimal");
        let mut listing = String::new();
        for file in files {
            if let Ok(name) = file.strip_prefix(&self.tree)
                && binaries.iter().all(|binary| name != Path::new(binary))
                && file.is_file()
                && let Ok(bytes) = fs::read(&file)
            {
                listing +=
                    &format!("{name:?} {}", model::digest::digest(&key.replace_all(&bytes, b"")));
            }
        }
        cache::key(listing)
    }

    /// What a replica of it takes on the disk.
    pub fn bytes(&self) -> u64 {
        let copied = relocate::entries(&self.folder);
        copied.flatten().filter_map(|entry| entry.metadata().ok()).map(|about| about.len()).sum()
    }

    /// The time and memory that the build took.
    pub fn usage(&self) -> Usage {
        self.load("usage.json").unwrap_or_default()
    }

    pub fn records(&self) -> Records {
        Records(self.folder.join("records"))
    }

    /// The path in the tree of each compiled file of one kind.
    pub fn compiled(&self, kind: Compiled) -> Vec<String> {
        if self.is_user_folder() {
            return Vec::new();
        }
        let mut names = Vec::new();
        for entry in WalkDir::new(&self.tree).sort_by_file_name().into_iter().flatten() {
            if entry.file_type().is_file() && file_kind::compiled(entry.path()) == Some(kind) {
                let relative = entry.path().strip_prefix(&self.tree).expect("found in it");
                names.extend(relative.to_str().map(str::to_owned));
            }
        }
        names
    }

    pub fn load<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(name)).ok()?).ok()
    }

    pub fn store(&self, name: &str, value: &impl serde::Serialize) -> Result<()> {
        let json = serde_json::to_vec(value).doing("write in the cache")?;
        fs::write(self.folder.join(name), json).doing("write in the cache")
    }
}
