//! Builds a copy of a program, or reuses the one in the cache.

use crate::os::cache;
use crate::program::build::copy::plan::{BuildPlan, Changes};
use crate::program::build::copy::{BEFORE_RUNS, BuiltCopy, ORIGINALS, PIECE, flag_variables};
use crate::program::build::mirror::Mirror;
use crate::program::build::opened::{self, Opened};
use crate::program::build::stamp::Stamp;
use crate::program::build::wrapper::{self, Wrapper};
use crate::program::build::{git, libtool, snapshot, strays};
use crate::program::shell::{Shell, Tried};
use crate::toolchain::pieces;
use crate::{Doing, Error, Result};
use model::ids::PerBenchmark;
use model::sweep::diagnostic;
use model::sweep::habits::Writes;
use model::sweep::runs::Failure;
use model::sweep::variant::Status;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, io};
use walkdir::WalkDir;

const BUILD_SECONDS: f64 = 4.0 * 3600.0;

/// Every path that a build left. All but folders have their size and date.
type Manifest = BTreeMap<String, Option<(u64, SystemTime)>>;

impl BuiltCopy {
    /// Builds the copy unless it is cached, and runs its set-up unless `owner` was the last to do so.
    pub fn open(
        plan: &BuildPlan<'_>,
        changes: &Changes,
        owner: &str,
        shell: &Shell,
    ) -> Result<Tried<Self>> {
        let mut copy = Self::in_cache(plan.key(), PerBenchmark::new())?;
        let wrapper = copy.wrapper(plan, changes, shell);
        let tools = copy.folder.join("bin");
        if let Some((last_owner, setups)) = copy.load::<(String, _)>("owner.json")
            && last_owner == owner
        {
            copy.restore()?;
            copy.undo_run(&Writes::Anywhere)?;
            wrapper.install(&tools)?;
            return Ok(Ok(Self { setups, ..copy }));
        }
        let is_current = copy.load::<Stamp>("system.json").is_some_and(|stamp| stamp.still_holds());
        if is_current && copy.reset().unwrap_or(false) {
            wrapper.install(&tools)?;
        } else {
            cache::remove(&copy.folder)?;
            wrapper.install(&tools)?;
            compile_pieces(plan, &wrapper.pieces, shell)?;
            if let Some(failure) = copy.build(plan, changes, shell)? {
                return Ok(Err(failure));
            }
        }
        copy.set_up(plan.program, shell)?;
        let (from, to) = (&copy.tree, &copy.folder.join(BEFORE_RUNS));
        Mirror { from, to, spared: &copy.folder.join(ORIGINALS) }
            .apply(&Writes::Anywhere)
            .doing("copy a build in the cache")?;
        copy.store("owner.json", &(owner, &copy.setups))?;
        Ok(Ok(copy))
    }

    fn wrapper(&self, plan: &BuildPlan<'_>, changes: &Changes, shell: &Shell) -> Wrapper {
        let mut wrapper = Wrapper::new(plan.compiler, plan.recipe, self.records());
        for (name, _) in plan.pieces() {
            wrapper.pieces.push(format!("{}/{PIECE}{name}.o", self.folder.display()));
        }
        wrapper.mode = plan.mode;
        wrapper.file_flags = changes.file_flags.clone();
        wrapper.source = plan.program.source.as_ref().map(PathBuf::from);
        wrapper.is_source_covered = shell.covered().is_some();
        wrapper.optimises = plan.program.optimise;
        wrapper
    }

    fn build(
        &self,
        plan: &BuildPlan<'_>,
        changes: &Changes,
        shell: &Shell,
    ) -> Result<Option<Failure>> {
        snapshot::unpack(plan.snapshot, &self.tree, &shell.scratch_dir.cancel)?;
        // When revisions are compared, the output of the user's earlier builds must not be reused.
        let ignored = match plan.program.against {
            Some(_) => Some(git::Ignored::set_aside(&self.tree).doing("write in the cache")?),
            None => None,
        };
        for (name, text) in &plan.program.files {
            self.write_source(name, text.as_bytes())?;
        }
        for (name, text) in &changes.files {
            self.write_source(name, text)?;
        }
        let script = format!("exec 2>&1; {}", plan.program.build.as_deref().unwrap_or("true"));
        let script = opened::traced(&script, &self.records())?;
        let mut command = self.command(&script, BUILD_SECONDS);
        for (name, flags) in flag_variables::of(plan.recipe, &self.tree) {
            command.set(name, flags);
        }
        // Tools that a build makes and runs often leak, and that is no reason to fail it.
        command.set("ASAN_OPTIONS", "detect_leaks=0");
        command.set("SOURCE_DATE_EPOCH", wrapper::BUILD_DATE);
        self.records().begin().doing("write in the cache")?;
        let ended = shell.run(command)?;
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
        if let Some(ignored) = ignored {
            ignored.put_back().doing("write in the cache")?;
        }
        libtool::unwrap_programs(&self.tree).doing("write in the cache")?;
        self.store("usage.json", &ended.usage)?;
        self.store("system.json", &Stamp::of(opened, &self.records(), &shell.scratch_dir)?)?;
        self.store("manifest.json", &self.manifest().doing("list what was built")?)?;
        Ok(None)
    }

    fn write_source(&self, name: &str, text: &[u8]) -> Result<()> {
        let path = self.tree.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.tree))
            .and_then(|()| fs::write(&path, text))
            .doing(format!("write {name} in the copy of the source"))
    }

    fn manifest(&self) -> io::Result<Manifest> {
        let mut manifest = Manifest::new();
        for part in ["tree", "records"] {
            for entry in WalkDir::new(self.folder.join(part)) {
                let entry = entry?;
                let metadata = entry.metadata()?;
                let state = (!metadata.is_dir()).then_some((metadata.len(), metadata.modified()?));
                manifest.insert(entry.path().to_string_lossy().into_owned(), state);
            }
        }
        Ok(manifest)
    }

    /// Returns the copy to the state in which its build left it. False if that cannot be done.
    fn reset(&self) -> io::Result<bool> {
        let Some(built) = self.load::<Manifest>("manifest.json") else { return Ok(false) };
        let _ = fs::remove_file(self.folder.join("owner.json"));
        self.restore().map_err(io::Error::other)?;
        // In reverse, so that a folder is empty by the time it is removed.
        for (path, state) in self.manifest()?.iter().rev() {
            match state {
                _ if built.contains_key(path) => {}
                Some(_) => fs::remove_file(path)?,
                None => fs::remove_dir(path)?,
            }
        }
        Ok(self.manifest()? == built)
    }
}

fn compile_pieces(plan: &BuildPlan<'_>, outputs: &[String], shell: &Shell) -> Result<()> {
    for (piece, output) in plan.pieces().into_iter().zip(outputs) {
        let object = pieces::object(piece, plan.compiler, plan.recipe, &shell.scratch_dir)?
            .map_err(Error::failed)?;
        fs::copy(shell.scratch_dir.path(&object), output).doing("write in the cache")?;
    }
    Ok(())
}
