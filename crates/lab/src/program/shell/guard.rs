//! Keeps builds and benchmarks from changing the user's folder, by whatever name they reach it.

use crate::os::cache;
use crate::os::scratch_dir::ScratchDir;
use crate::{Doing, Result};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use walkdir::WalkDir;

/// The best way that the kernel allows. `runtime/stopwatch/confine.c` has the first three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    /// Each command sees its own copy in the folder's place.
    Covered,
    /// For a folder that holds the cache or the temporary files, which must stay in reach.
    ReadOnly,
    /// It stops all writing, but not a change of a file's mode or date.
    Landlock,
    /// A change can only be noticed.
    Watched,
}

pub struct Guard {
    folder: PathBuf,
    /// The folders in it that coalmine itself works in.
    working: Vec<PathBuf>,
    /// Its files, and the Slurm folder, have names that start so.
    database: PathBuf,
    way: Way,
    /// Empty where the kernel rules out any change.
    before: BTreeMap<PathBuf, State>,
}

#[derive(PartialEq)]
struct State {
    mode: u32,
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Guard {
    /// `folder` has no links in its path.
    pub fn new(
        folder: &Path,
        database: &Path,
        stopwatch: &Path,
        scratch_dir: &ScratchDir,
    ) -> Result<Self> {
        let mut working = vec![cache::root()?];
        working.extend(scratch_dir.folder().canonicalize());
        working.retain(|own| own.starts_with(folder));
        let by_mounts = if working.is_empty() { Way::Covered } else { Way::ReadOnly };
        let mut guard = Self {
            folder: folder.to_owned(),
            working,
            database: database.canonicalize().unwrap_or(database.to_owned()),
            way: by_mounts,
            before: BTreeMap::new(),
        };
        if !guard.works(stopwatch, scratch_dir)? {
            guard.way = Way::Landlock;
            if !guard.works(stopwatch, scratch_dir)? {
                guard.way = Way::Watched;
            }
            guard.before = guard.list();
        }
        Ok(guard)
    }

    fn works(&self, stopwatch: &Path, scratch_dir: &ScratchDir) -> Result<bool> {
        let mut argv = vec![OsString::from(stopwatch)];
        argv.extend(self.options());
        argv.extend(["1", "2", "/bin/sh", "-c", ":"].map(OsString::from));
        Ok(scratch_dir.run(&argv)?.is_ok())
    }

    /// For the stopwatch.
    pub fn options(&self) -> Vec<OsString> {
        let folder = self.folder.clone().into();
        let mut options = match self.way {
            // A copy's repository borrows the original's objects.
            Way::Covered => {
                vec!["-c".into(), folder, "-r".into(), self.folder.join(".git/objects").into()]
            }
            Way::ReadOnly => vec!["-r".into(), folder],
            Way::Landlock => vec!["-l".into(), folder],
            Way::Watched => return Vec::new(),
        };
        for own in &self.working {
            options.extend(["-k".into(), own.into()]);
        }
        options
    }

    /// The folder, if commands find their copy in its place.
    pub fn covered(&self) -> Option<&Path> {
        (self.way == Way::Covered).then_some(&self.folder)
    }

    /// Fails if something has changed that the kernel could not protect.
    pub fn check(&self) -> Result<()> {
        if matches!(self.way, Way::Covered | Way::ReadOnly) {
            return Ok(());
        }
        let now = self.list();
        for path in self.before.keys().chain(now.keys()) {
            let is_ours = match (self.before.get(path), now.get(path)) {
                (before, now) if before == now => false,
                // Under Landlock, only someone else can have made, removed or resized a file.
                (Some(before), Some(now)) if before.bytes == now.bytes => true,
                _ => self.way == Way::Watched,
            };
            if is_ours {
                let why = format!(
                    "{} changed while the build or the benchmark ran, and this system does not let coalmine prevent that; \
                     have them use relative paths, or resume if you changed it yourself",
                    path.display()
                );
                return Err(io::Error::other(why)).doing("go on");
            }
        }
        Ok(())
    }

    fn list(&self) -> BTreeMap<PathBuf, State> {
        let database = self.database.as_os_str().as_encoded_bytes();
        let entries = WalkDir::new(&self.folder).into_iter().filter_entry(|entry| {
            let path = entry.path();
            // Editors keep writing to the repository.
            entry.file_name() != ".git"
                && !self.working.iter().any(|own| own == path)
                && !path.as_os_str().as_encoded_bytes().starts_with(database)
        });
        let own_output: Vec<Metadata> =
            ["/dev/stdout", "/dev/stderr"].iter().flat_map(fs::metadata).collect();
        let mut states = BTreeMap::new();
        for entry in entries.flatten() {
            let Ok(about) = entry.metadata() else { continue };
            if own_output.iter().any(|own| (own.dev(), own.ino()) == (about.dev(), about.ino())) {
                continue;
            }
            // A folder's size and date follow its entries.
            let (bytes, modified) =
                if about.is_dir() { (0, None) } else { (about.len(), about.modified().ok()) };
            states.insert(entry.into_path(), State { mode: about.mode(), bytes, modified });
        }
        states
    }
}
