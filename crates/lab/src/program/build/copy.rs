//! One build of a program, in a folder of the cache. It is built and run in the same place, as
//! binaries and scripts often hold the paths of their libraries.

use crate::os::cache;
use crate::os::process::Cancel;
use crate::program::build::build_mode::BuildMode;
use crate::program::build::mirror::{Changed, Mirror};
use crate::program::build::opened::Opened;
use crate::program::build::records::{self, Records};
use crate::program::build::stamp::Stamp;
use crate::program::build::wrapper::{self, Wrapper};
use crate::program::build::{git, libtool, opened, relocate, snapshot, strays};
use crate::program::shell::{Shell, ShellCommand, Tried};
use crate::program::version::METHOD_VERSION;
use crate::runtime::Piece;
use crate::toolchain::pieces;
use crate::{Doing, Error, Result, x86};
use model::ids::{BuildId, PerBenchmark};
use model::subject::program::{Benchmark, Program};
use model::sweep::build::{Compiler, Recipe};
use model::sweep::diagnostic;
use model::sweep::habits::Writes;
use model::sweep::row::Timing;
use model::sweep::runs::{Failure, Usage};
use model::sweep::variant::Status;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};
use walkdir::WalkDir;

/// The folder that keeps a copy's files as its set-up left them.
const BEFORE_RUNS: &str = "before-runs";
const BUILD_SECONDS: f64 = 4.0 * 3600.0;
/// The names of the objects of coalmine's own in a link start so.
pub const PIECE: &str = "coalmine-piece-";

#[derive(Clone, Copy)]
pub struct BuildPlan<'a> {
    pub snapshot: &'a str,
    pub program: &'a Program,
    pub compiler: &'a Compiler,
    pub recipe: &'a Recipe,
    pub mode: BuildMode,
    /// The slot of the lease. Each slot has its own copy, as layouts and runs change it.
    pub slot: usize,
}

/// What is done to a source so that parts of it go without a protection. Paths start at its top.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Changes {
    pub files: BTreeMap<String, Vec<u8>>,
    pub file_flags: BTreeMap<String, Vec<String>>,
}

impl BuildPlan<'_> {
    /// The runtime pieces that it needs.
    fn pieces(&self) -> Vec<Piece> {
        let has_global_guard =
            self.recipe.cflags.iter().any(|flag| flag == "-mstack-protector-guard=global");
        let own = [
            has_global_guard.then_some(crate::toolchain::pieces::GLOBAL_GUARD),
            (self.mode == BuildMode::Counting).then_some(x86::CALL_COUNTER),
        ];
        own.into_iter().flatten().chain(pieces::of(self.recipe)).collect()
    }

    /// Whether the cache seems to have it.
    pub fn is_built(&self) -> bool {
        cache::entry(&self.key()).is_ok_and(|folder| folder.join("manifest.json").exists())
    }

    /// Changes with anything that could change what is built.
    pub fn key(&self) -> String {
        let Self { snapshot, program, compiler, recipe, .. } = self;
        let tools =
            (&compiler.command, &compiler.version, &compiler.digest, std::env::var_os("PATH"));
        let key = cache::key(format!(
            "{:?}",
            (
                METHOD_VERSION,
                snapshot,
                &program.build,
                (program.optimise, program.against.is_some()),
                &program.files,
                tools,
                &recipe.cflags,
                &recipe.ldflags,
                (&recipe.exempt, self.mode),
                self.pieces()
            )
        ));
        if self.slot == 0 { key } else { cache::key(format!("{key} in slot {}", self.slot)) }
    }
}

pub struct BuiltCopy {
    pub key: String,
    folder: PathBuf,
    pub tree: PathBuf,
    /// For each benchmark, how its set-up failed.
    pub setups: PerBenchmark<Option<Failure>>,
}

/// Everything that a build left, with the size and date of what is not a folder.
type Manifest = BTreeMap<String, Option<(u64, SystemTime)>>;

impl BuiltCopy {
    /// Builds it unless it is cached, and sets it up unless `owner` did so last.
    pub fn open(
        plan: &BuildPlan<'_>,
        changes: &Changes,
        owner: &str,
        shell: &Shell,
    ) -> Result<Tried<Self>> {
        let key = plan.key();
        let folder = cache::entry(&key)?;
        let mut copy = Self { key, tree: folder.join("tree"), folder, setups: PerBenchmark::new() };
        let mut wrapper = Wrapper::new(plan.compiler, plan.recipe, copy.records());
        let tools = copy.folder.join("bin");
        wrapper.pieces = plan
            .pieces()
            .iter()
            .map(|(name, _)| format!("{}/{PIECE}{name}.o", copy.folder.display()))
            .collect();
        wrapper.mode = plan.mode;
        wrapper.file_flags = changes.file_flags.clone();
        wrapper.source = plan.program.source.as_ref().map(PathBuf::from);
        wrapper.is_source_covered = shell.covered().is_some();
        wrapper.optimises = plan.program.optimise;
        if let Some((_, setups)) =
            copy.load::<(String, _)>("owner.json").filter(|(last, _)| last == owner)
        {
            copy.restore()?;
            copy.undo_run(&Writes::Anywhere)?;
            return wrapper.install(&tools).map(|()| Ok(Self { setups, ..copy }));
        }
        let is_current = match copy.load::<Stamp>("system.json") {
            Some(stamp) => stamp.still_holds(),
            None => false,
        };
        let is_cached = is_current && copy.reset().unwrap_or(false);
        if !is_cached {
            cache::remove(&copy.folder)?;
        }
        wrapper.install(&tools)?;
        if !is_cached {
            for (piece, place) in plan.pieces().into_iter().zip(&wrapper.pieces) {
                let object = pieces::object(piece, plan.compiler, plan.recipe, &shell.scratch_dir)?
                    .map_err(Error::failed)?;
                fs::copy(shell.scratch_dir.path(&object), place).doing("write in the cache")?;
            }
            if let Some(failure) = copy.build(plan, changes, shell)? {
                return Ok(Err(failure));
            }
        }
        copy.set_up(plan.program, shell)?;
        let (from, to) = (&copy.tree, &copy.folder.join(BEFORE_RUNS));
        Mirror { from, to, spared: &copy.folder.join("originals") }
            .apply(&Writes::Anywhere)
            .doing("copy a build in the cache")?;
        copy.store("owner.json", &(owner, &copy.setups))?;
        Ok(Ok(copy))
    }

    /// The user's own folder, where `versus` runs its commands. coalmine writes nothing there.
    pub fn users_own(tree: &Path, program: &Program, shell: &Shell) -> Self {
        let folder = shell.scratch_dir.folder().to_owned();
        let setups = vec![None; program.benchmark.len()].into();
        Self { key: String::new(), folder, tree: tree.to_owned(), setups }
    }

    pub fn is_users_own(&self) -> bool {
        self.key.is_empty()
    }

    /// A copy of this one as it is now, for a rival that runs at the same moment, such as the
    /// control. Where a file or link holds this folder's path, the twin's holds its own.
    pub fn twin(&self, number: usize, owner: &str, cancel: &Cancel) -> Result<Self> {
        let key = cache::key(format!("{} {number}", self.key));
        let folder = cache::entry(&key)?;
        let twin = Self { key, tree: folder.join("tree"), folder, setups: self.setups.clone() };
        if twin.load::<String>("twin.json").is_none_or(|last| last != owner) {
            cache::remove(&twin.folder)?;
            relocate::copy(&self.folder, &twin.folder, [&self.key, &twin.key], cancel)?;
            twin.store("twin.json", &owner)?;
        }
        twin.restore().map(|()| twin)
    }

    pub fn set_up(&mut self, program: &Program, shell: &Shell) -> Result<()> {
        let failure = |benchmark: &Benchmark| {
            let Some(setup) = &benchmark.setup else { return Ok(None) };
            Ok(shell.run(self.order(setup, benchmark.timeout.max(600.0)))?.failure("the set-up"))
        };
        self.setups = program.benchmark.iter().map(failure).collect::<Result<_>>()?;
        shell.check_guarded()
    }

    /// Puts back what a run has changed, so that the next starts from the same files.
    pub fn undo_run(&self, within: &Writes) -> Result<Changed> {
        if self.is_users_own() {
            return Ok(Changed::new());
        }
        let (from, spared) = (&self.folder.join(BEFORE_RUNS), &self.folder.join("originals"));
        Mirror { from, to: &self.tree, spared }.apply(within).doing("undo a run in the cache")
    }

    /// A command in the copy, with the wrapper in place of every compiler.
    pub fn order<'a>(&'a self, command: &'a str, seconds: f64) -> ShellCommand<'a> {
        let mut order = ShellCommand {
            command,
            folder: &self.tree,
            environment: Vec::new(),
            seconds,
            cpus: None,
            stdin: None,
            launch: Default::default(),
            is_held: false,
        };
        if self.is_users_own() {
            // These commands are to run as they do when their user types them.
            order.environment.push(("LC_ALL".into(), "".into()));
            order
                .environment
                .extend(std::env::vars_os().filter(|(name, _)| name != "COALMINE_TOKEN"));
            return order;
        }
        let path = std::env::var("PATH").unwrap_or_default();
        order.set("PATH", format!("{}:{path}", self.folder.join("bin").display()));
        order.set("CC", "cc");
        order.set("CXX", "c++");
        // The cache may lie inside a repository, which is not the program's.
        order.set("GIT_CEILING_DIRECTORIES", &self.folder);
        // A ccache that a build puts before the wrapper would not see the profile's flags.
        order.set("CCACHE_DISABLE", "1");
        order
    }

    fn build(
        &self,
        plan: &BuildPlan<'_>,
        changes: &Changes,
        shell: &Shell,
    ) -> Result<Option<Failure>> {
        snapshot::unpack(plan.snapshot, &self.tree, &shell.scratch_dir.cancel)?;
        // Beside a revision, what the user's own builds left must not stand in for what this one makes.
        let ignored = plan.program.against.as_ref().map(|_| git::Ignored::set_aside(&self.tree));
        let ignored = ignored.transpose().doing("write in the cache")?;
        let added = plan.program.files.iter().map(|(name, text)| (name, text.as_bytes()));
        for (name, text) in added.chain(changes.files.iter().map(|(name, text)| (name, &text[..])))
        {
            let path = self.tree.join(name);
            let written = fs::create_dir_all(path.parent().unwrap_or(&self.tree))
                .and_then(|()| fs::write(&path, text));
            written.doing(format!("write {name} in the copy of the source"))?;
        }
        let script = format!("exec 2>&1; {}", plan.program.build.as_deref().unwrap_or("true"));
        let script = opened::traced(&script, &self.records())?;
        let mut order = self.order(&script, BUILD_SECONDS);
        for (name, flags) in self.flag_variables(plan.recipe) {
            order.set(name, flags);
        }
        // Tools that a build makes and runs often leak, and that is no reason to fail it.
        order.set("ASAN_OPTIONS", "detect_leaks=0");
        order.set("SOURCE_DATE_EPOCH", wrapper::BUILD_DATE);
        self.records().begin().doing("write in the cache")?;
        let ended = shell.run(order)?;
        shell.check_guarded()?;
        if let Some(failure) = ended.failure("the build") {
            let reason = failure.detail.lines().next().unwrap_or_default();
            let detail = format!("{reason}\n{}", diagnostic::of_build(&ended.stdout.text));
            return Ok(Some(Failure::new(Status::BuildFailed, detail.trim_end())));
        }
        let opened = Opened::of(&self.records());
        if let Some(opened) = &opened
            && let Some(why) = strays::find(opened, plan.program, shell)?
        {
            return Ok(Some(Failure::new(Status::Unsupported, why)));
        }
        ignored.map(git::Ignored::put_back).transpose().doing("write in the cache")?;
        libtool::unwrap_programs(&self.tree).doing("write in the cache")?;
        self.store("usage.json", &ended.usage)?;
        self.store("system.json", &Stamp::of(opened, &self.records(), &shell.scratch_dir)?)?;
        self.store("manifest.json", &self.manifest().doing("list what was built")?).map(|()| None)
    }

    /// The wrapper applies every flag anyway. These are for builds that act on what they see.
    fn flag_variables(&self, recipe: &Recipe) -> Vec<(&'static str, String)> {
        let plain = |flags: &[String]| {
            let flags = flags
                .iter()
                .filter(|flag| !recipe.c_only.contains(flag) && !recipe.cxx_only.contains(flag))
                .map(String::as_str);
            flags.filter(|flag| wrapper::is_passed_in_variables(flag)).collect::<Vec<_>>().join(" ")
        };
        let keeps_own_level = !recipe.cflags.iter().any(|flag| flag.starts_with("-O"))
            && has_default_flags(&self.tree);
        let compiling = ["CFLAGS", "CXXFLAGS"]
            .into_iter()
            .filter(|_| !keeps_own_level)
            .map(|name| (name, plain(&recipe.cflags)));
        compiling.chain([("LDFLAGS", plain(&recipe.ldflags))]).collect()
    }

    fn manifest(&self) -> io::Result<Manifest> {
        let entries =
            ["tree", "records"].into_iter().flat_map(|part| WalkDir::new(self.folder.join(part)));
        entries
            .map(|entry| {
                let (about, path) =
                    entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path())))?;
                Ok((
                    path.to_string_lossy().into_owned(),
                    (!about.is_dir()).then_some((about.len(), about.modified()?)),
                ))
            })
            .collect()
    }

    /// Takes it back to how its build left it. False if that cannot be done.
    fn reset(&self) -> io::Result<bool> {
        let Some(built) = self.load::<Manifest>("manifest.json") else { return Ok(false) };
        let _ = fs::remove_file(self.folder.join("owner.json"));
        self.restore().map_err(io::Error::other)?;
        for (path, stamp) in
            self.manifest()?.iter().rev().filter(|(path, _)| !built.contains_key(*path))
        {
            if stamp.is_some() { fs::remove_file(path) } else { fs::remove_dir(path) }?;
        }
        Ok(self.manifest()? == built)
    }

    /// A file as it was before any layout took its place.
    pub fn original(&self, binary: &str) -> PathBuf {
        Some(self.folder.join("originals").join(binary))
            .filter(|path| path.exists())
            .unwrap_or(self.tree.join(binary))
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

    /// Has `make` write another layout of a binary, at the path of the one that was there.
    pub fn place(&self, binary: &str, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let place = || {
            let path = self.tree.join(binary);
            let original = self.folder.join("originals").join(binary);
            if !original.exists() {
                fs::create_dir_all(original.parent().expect("it is in a folder"))?;
                fs::rename(&path, original)?;
            }
            let _ = fs::remove_file(&path);
            make(&path)
        };
        place().doing(format!("replace {binary} in the copy of the source"))
    }

    /// Puts back every binary that a layout has replaced. A linker cannot read a moved library.
    pub fn restore(&self) -> Result<()> {
        let originals = self.folder.join("originals");
        let files = WalkDir::new(&originals).into_iter().flatten();
        files.filter(|entry| entry.file_type().is_file()).try_for_each(|original| {
            let inner = original.path().strip_prefix(&originals).expect("found in it");
            fs::rename(original.path(), self.tree.join(inner)).doing("write in the cache")
        })
    }

    /// A hash of some of its files, less its `binaries`, that is the same in any copy with their like.
    pub fn digest_of(
        &self,
        files: impl IntoIterator<Item = PathBuf>,
        binaries: &[String],
    ) -> String {
        let own_name = regex::bytes::Regex::new(&self.key).expect("a key is hexadecimal");
        let describe = |file: PathBuf| {
            let name = file
                .strip_prefix(&self.tree)
                .ok()
                .filter(|name| binaries.iter().all(|binary| *name != Path::new(binary)))?;
            let bytes = fs::read(Some(&file).filter(|file| file.is_file())?).ok()?;
            Some(format!("{name:?} {}", records::digest(&own_name.replace_all(&bytes, b""))))
        };
        cache::key(files.into_iter().filter_map(describe).collect::<String>())
    }

    /// What its build took.
    pub fn usage(&self) -> Usage {
        self.load("usage.json").unwrap_or_default()
    }

    pub fn records(&self) -> Records {
        Records(self.folder.join("records"))
    }

    /// The path in the tree of each compiled file of one kind.
    pub fn compiled(&self, kind: snapshot::Compiled) -> Vec<String> {
        if self.is_users_own() {
            return Vec::new();
        }
        let files = WalkDir::new(&self.tree)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let files = files.filter(|file| snapshot::compiled(file.path()).as_ref() == Some(&kind));
        files
            .filter_map(|file| {
                Some(file.path().strip_prefix(&self.tree).ok()?.to_str()?.to_owned())
            })
            .collect()
    }

    pub fn load<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.folder.join(name)).ok()?).ok()
    }

    pub fn store(&self, name: &str, value: &impl serde::Serialize) -> Result<()> {
        fs::write(self.folder.join(name), serde_json::to_vec(value).doing("write in the cache")?)
            .doing("write in the cache")
    }
}

/// Whether a project has flags that it uses only while `CFLAGS` is unset, as autoconf's `-O2` is.
fn has_default_flags(tree: &Path) -> bool {
    let default = regex::Regex::new(r"C(XX)?FLAGS\s*\?=|ifndef\s+CFLAGS|\$\{C(XX)?FLAGS:?[-=]")
        .expect("tested to parse");
    WalkDir::new(tree).max_depth(3).into_iter().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_script = name.contains("makefile") || name.ends_with(".mk") || name.ends_with(".sh");
        ["configure", "configure.ac"].contains(&name.as_str())
            || is_script
                && fs::read(entry.path())
                    .is_ok_and(|text| default.is_match(&String::from_utf8_lossy(&text)))
    })
}
